// Matrix products, by cuBLAS.
#include <cublas_v2.h>

#include "core/device/cuda/backend.h"

namespace singa::cuda {
namespace {

using cuda::Check;

void Check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) FailForMemory(call);
  if (status != CUBLAS_STATUS_SUCCESS) Fail(call, cublasGetStatusString(status));
}

// cuBLAS is column-major, so it sees a row-major matrix transposed. It computes Cᵀ = Bᵀ·Aᵀ.
struct BlasOperand {
  explicit BlasOperand(const Tensor& m) {
    const bool row_major = m.stride()[1] == 1 && m.stride()[0] >= m.shape(1);
    operation = row_major ? CUBLAS_OP_N : CUBLAS_OP_T;
    leading = static_cast<int64_t>(m.stride()[row_major ? 0 : 1]);
  }
  cublasOperation_t operation;
  int64_t leading;
};

cublasComputeType_t ComputeType(DataType type, Precision precision) {
  if (type == kFloat64) return CUBLAS_COMPUTE_64F;
  if (precision == Precision::kStrict) return CUBLAS_COMPUTE_32F;
  return precision == Precision::kTf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                       : CUBLAS_COMPUTE_32F_FAST_16BF;
}

}  // namespace

/// A handle with a workspace of ours: cuBLAS's own could be allocated while a step is recorded.
class Blas {
 public:
  explicit Blas(cudaStream_t stream) {
    constexpr size_t kWorkspaceBytes = size_t{32} << 20;
    SINGA_CHECKED(cudaMalloc, Into(workspace_), kWorkspaceBytes);
    SINGA_CHECKED(cublasCreate, Into(handle_));
    SINGA_CHECKED(cublasSetStream, handle(), stream);  // This resets the workspace, so it is first.
    SINGA_CHECKED(cublasSetWorkspace, handle(), workspace_.get(), kWorkspaceBytes);
  }
  cublasHandle_t handle() const { return handle_.get(); }

 private:
  Owned<void*, cudaFree> workspace_;
  Owned<cublasHandle_t, cublasDestroy> handle_;
};

Blas& CudaBackend::blas() {
  if (!blas_) blas_ = std::make_shared<Blas>(stream());
  return *blas_;
}

void CudaBackend::MatMul(double alpha, const Tensor& a, const Tensor& b, const Tensor& bias,
                         double beta, Tensor& c) {
  if (!bias.empty()) Copy(Broadcast(bias, c.shape()), c);
  const BlasOperand left(b);
  const BlasOperand right(a);
  const cudaDataType type = c.data_type() == kFloat64 ? CUDA_R_64F : CUDA_R_32F;
  VisitFloating(c.data_type(), [&]<class T>(T) {
    const auto typed_alpha = static_cast<T>(alpha);
    const auto typed_beta = static_cast<T>(bias.empty() ? beta : 1);
    SINGA_CHECKED(cublasGemmEx_64, blas().handle(), left.operation, right.operation, c.shape(1),
                  c.shape(0), a.shape(1), &typed_alpha, b.address(), type, left.leading,
                  a.address(), type, right.leading, &typed_beta, c.mutable_address(), type,
                  c.stride()[0], ComputeType(c.data_type(), precision_), CUBLAS_GEMM_DEFAULT);
  });
}

}  // namespace singa::cuda
