#include "model/loss/compute.h"

#include <cmath>

#include "model/loss/targets.h"
#include "singa-like/core/tensor_index.h"

namespace singa {
namespace {

/// For a target of the rows' shape and type.
Tensor ComputeOnRows(const LossRequest& request, const Tensor& rows, Tensor target,
                     Tensor* gradient) {
  if (request.smoothing > 0) {
    const double classes = request.type.is_binary() ? 2 : rows.shape(1);
    target = target * (1 - request.smoothing) + request.smoothing / classes;
  }
  if (request.type.formula == nullptr) return ComputeLoss(request.spec, rows, target, gradient);
  const LossTerms terms = request.type.formula(request.conf, rows, target);
  if (gradient != nullptr) *gradient = terms.slopes * request.spec.gradient_scale;
  return Sum(terms.values, 1);
}

/// As the kernel has it: an ignored label gives 0, and any other that is no class gives NaN.
Tensor ComputeOnLabels(const LossRequest& request, const Tensor& rows, const Tensor& labels,
                       Tensor* gradient) {
  const Tensor marks = RowsOfLabels(labels, rows.shape(1), rows.data_type());
  Tensor losses = Where(Sum(marks, 1), ComputeOnRows(request, rows, marks, gradient), NAN);
  if (!request.spec.ignore_label) return losses;
  const Tensor counts = labels.AsType(kFloat64) != *request.spec.ignore_label;
  if (gradient != nullptr) *gradient = Where(Unsqueeze(counts, 1), *gradient, 0);
  return Where(counts, losses, 0);
}

}  // namespace

Tensor ComputeBuiltIn(const LossRequest& request, const Tensor& rows, const Tensor& target,
                      Tensor* gradient) {
  if (target.data_type() == kInt) {
    return request.type.formula == nullptr && request.smoothing == 0
               ? ComputeLoss(request.spec, rows, target, gradient)
               : ComputeOnLabels(request, rows, target, gradient);
  }
  if (!request.spec.ignore_label) return ComputeOnRows(request, rows, target, gradient);
  // A single output's label has become its value.
  const Tensor counts = target != *request.spec.ignore_label;
  const Tensor losses = ComputeOnRows(request, rows, target * counts, gradient);
  if (gradient != nullptr) *gradient *= counts;
  return losses * Reshape(counts, losses.shape());
}

}  // namespace singa
