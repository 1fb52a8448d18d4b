#pragma once

#include <cublasLt.h>

#include <cstdint>
#include <optional>

#include "core/device/cuda/status.h"

namespace singa::cuda {

void Check(cublasStatus_t status, const char* call);

/// A product of column-major matrices, C[m, n] = op(A)·op(B), as cuBLAS is told of it.
struct ProductForm {
  cublasOperation_t op_a, op_b;
  int64_t m, n, k, lda, ldb, ldc;
  cudaDataType type;
  cublasComputeType_t compute;
  uint32_t alignment = 0;  ///< In bytes, of every operand's address.

  auto operator<=>(const ProductForm&) const = default;
};

/// cublasLt's plan for a product that adds a bias to each column of C as it writes it.
class BiasedProduct {
 public:
  BiasedProduct(cublasLtHandle_t handle, const ProductForm& form, size_t workspace_bytes);

  struct Operands {
    const void *alpha, *a, *b, *bias, *beta;
    void *c, *workspace;
  };
  /// Returns false, with nothing done, if cublasLt has no algorithm for it.
  bool Run(cublasLtHandle_t handle, const Operands& operands, cudaStream_t stream) const;

 private:
  using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> product_;
  Layout a_, b_, c_;
  size_t workspace_bytes_;
  std::optional<cublasLtMatmulAlgo_t> algorithm_;
};

}  // namespace singa::cuda
