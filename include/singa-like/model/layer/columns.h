#pragma once

#include <optional>
#include <vector>

#include "singa-like/model/module.h"

namespace singa {

/// The first layer of a net for a table: a row [values] gives [features]. These are the row's
/// values other than ids, then a learnt piecewise-linear function of each number, then a learnt
/// vector for each embedded category and each text.
class Columns : public Module {
 public:
  Columns() : Module("columns") {}
  LayerTraits traits() const override;
  double flops() const override;

  /// Moves each number's bins so that they hold equal shares of these rows, [N, values]. A job or a
  /// fit does this before the first step. Until then they divide the range from −3 to 3 evenly.
  void FitBins(const Tensor& rows);
  /// \internal Whether the bins are still those even ones.
  bool has_even_bins() const;

 protected:
  using Module::Build;
  using Module::Compute;
  void Build(const Shape& in) override;
  std::optional<Shape> OutputShape(const std::vector<Shape>& in) const override;
  Tensor Compute(const Tensor& x) override;
  void OnParamsMoved() override;

 private:
  /// Sorts the row's positions by what they hold.
  void FindPositions(size_t width);
  /// [numbers, N, bins]: how far each number fills each of its bins, from 0 to 1.
  Tensor FilledBins(const Tensor& x) const;
  /// The ids as integers, and 1 for each that counts and is not dropped. `within` is 1 for
  /// those that are not too large.
  std::pair<Tensor, Tensor> Known(const Tensor& ids, const Tensor& within);

  std::vector<int32_t> kept_, numbers_, categories_;
  // The same on the layer's device, and where each category's vectors start in their one table.
  Tensor kept_at_, numbers_at_, categories_at_, category_starts_, category_sizes_;
  size_t features_ = 0;
};

}  // namespace singa
