#include "core/device/cuda/biased_product.h"

namespace singa::cuda {

void Check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) FailForMemory(call);
  if (status != CUBLAS_STATUS_SUCCESS) Fail(call, cublasGetStatusString(status));
}

BiasedProduct::BiasedProduct(cublasLtHandle_t handle, const ProductForm& form,
                             size_t workspace_bytes)
    : workspace_bytes_(workspace_bytes) {
  SINGA_CHECKED(cublasLtMatmulDescCreate, Into(product_), form.compute, form.type);
  const auto describe = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    SINGA_CHECKED(cublasLtMatmulDescSetAttribute, product_.get(), attribute, &value, sizeof value);
  };
  describe(CUBLASLT_MATMUL_DESC_TRANSA, form.op_a);
  describe(CUBLASLT_MATMUL_DESC_TRANSB, form.op_b);
  describe(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  // The heuristic takes the bias's alignment from its address, and reads nothing there.
  describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, uintptr_t{form.alignment});

  const auto lay_out = [&](Layout& layout, cublasOperation_t op, int64_t rows, int64_t columns,
                           int64_t leading) {
    const bool plain = op == CUBLAS_OP_N;
    SINGA_CHECKED(cublasLtMatrixLayoutCreate, Into(layout), form.type, plain ? rows : columns,
                  plain ? columns : rows, leading);
  };
  lay_out(a_, form.op_a, form.m, form.k, form.lda);
  lay_out(b_, form.op_b, form.k, form.n, form.ldb);
  lay_out(c_, CUBLAS_OP_N, form.m, form.n, form.ldc);

  Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference;
  SINGA_CHECKED(cublasLtMatmulPreferenceCreate, Into(preference));
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    SINGA_CHECKED(cublasLtMatmulPreferenceSetAttribute, preference.get(), attribute, &value,
                  sizeof value);
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{workspace_bytes});
  for (const auto attribute :  // It would assume 256 bytes.
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    prefer(attribute, form.alignment);
  }
  cublasLtMatmulHeuristicResult_t best = {};
  int count = 0;
  const cublasStatus_t status =
      cublasLtMatmulAlgoGetHeuristic(handle, product_.get(), a_.get(), b_.get(), c_.get(), c_.get(),
                                     preference.get(), 1, &best, &count);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return;
  Check(status, "cublasLtMatmulAlgoGetHeuristic");
  if (count > 0 && best.state == CUBLAS_STATUS_SUCCESS) algorithm_ = best.algo;
}

bool BiasedProduct::Run(cublasLtHandle_t handle, const Operands& operands,
                        cudaStream_t stream) const {
  if (!algorithm_) return false;
  SINGA_CHECKED(cublasLtMatmulDescSetAttribute, product_.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                static_cast<const void*>(&operands.bias), sizeof operands.bias);
  const cublasStatus_t status =
      cublasLtMatmul(handle, product_.get(), operands.alpha, operands.a, a_.get(), operands.b,
                     b_.get(), operands.beta, operands.c, c_.get(), operands.c, c_.get(),
                     &*algorithm_, operands.workspace, workspace_bytes_, stream);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  Check(status, "cublasLtMatmul");
  return true;
}

}  // namespace singa::cuda
