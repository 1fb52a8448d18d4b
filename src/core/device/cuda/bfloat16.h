// bfloat16 copies of dense float32 tensors, as bytes in the same order.
#pragma once

#include "core/device/cuda/backend.h"

namespace singa::cuda {

Tensor NewBfloat16(const Tensor& like);
Tensor ToBfloat16(const CudaBackend& gpu, const Tensor& x);
void FromBfloat16(const CudaBackend& gpu, const Tensor& narrow, Tensor& out);

}  // namespace singa::cuda
