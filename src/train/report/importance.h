#pragma once

#include <vector>

#include "data/dataset.h"
#include "singa-like/io/model.h"

namespace singa {

/// How much worse a model of a table does when one column's values are shuffled among the rows.
struct Importance {
  struct Column {
    /// Its place in the table's layout.
    size_t index;
    Metrics shuffled;
  };

  /// How many of the set's rows were judged.
  size_t rows = 0;
  Metrics intact = {};
  /// The one with the highest loss first.
  std::vector<Column> columns = {};
};

/// It takes as many rows as about two seconds allow, by an estimate and never by the clock. There
/// are no columns if that leaves too few rows, or if the model is not of a table.
Importance MeasureImportance(const Model& model, const Dataset& set);

}  // namespace singa
