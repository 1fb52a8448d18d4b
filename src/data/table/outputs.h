// A table's targets and sample weights, of whichever kind its layout says.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/formats.h"
#include "data/table/table.h"

namespace singa {

/// The columns of one table that hold no inputs. The table and the model's info must outlive it.
class OutputColumns {
 public:
  /// Finds them. Only a training file must have the weights. Warnings start with `path`.
  OutputColumns(Table& table, const ModelInfo& info, bool classifies, std::string path);

  /// Those whose cells are read as numbers.
  std::vector<size_t> Numeric() const;
  void DropRowsWithoutTarget();
  /// Takes the units that the layout names off the targets' cells.
  void RemoveUnits();

  /// `numbered` is as ReadClasses takes it.
  Tensor ReadTargets(char decimal_mark, bool numbered) const;
  /// `data`, with the weights if there are any.
  Dataset Weighted(const Dataset& data, char decimal_mark) const;

 private:
  Table& table_;
  const ModelInfo& info_;
  bool classifies_;
  std::string path_;
  std::vector<size_t> targets_;
  std::optional<size_t> weights_;
};

}  // namespace singa
