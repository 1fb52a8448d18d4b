// Matrix products, by cuBLAS.
#include <cublas_v2.h>

#include <bit>

#include "core/device/cuda/backend.h"
#include "core/device/cuda/biased_product.h"
#include "core/device/cuda/plan_cache.h"

namespace singa::cuda {
namespace {

// cuBLAS is column-major, so it sees a row-major matrix transposed. It computes Cᵀ = Bᵀ·Aᵀ.
struct BlasOperand {
  /// The matrix is m's last two axes.
  explicit BlasOperand(const Tensor& m) {
    const size_t row_stride = m.stride()[m.nDim() - 2];
    const size_t column_stride = m.stride().back();
    const bool row_major = column_stride == 1 && row_stride >= m.shape().back();
    operation = row_major ? CUBLAS_OP_N : CUBLAS_OP_T;
    leading = static_cast<int64_t>(row_major ? row_stride : column_stride);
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

ProductForm FormOf(const Tensor& a, const Tensor& b, const Tensor& c, Precision precision) {
  const BlasOperand left(b);
  const BlasOperand right(a);
  const auto length = [](size_t size) { return static_cast<int64_t>(size); };
  return {left.operation,
          right.operation,
          length(c.shape().back()),
          length(c.shape(c.nDim() - 2)),
          length(a.shape().back()),
          left.leading,
          right.leading,
          length(c.stride()[c.nDim() - 2]),
          c.data_type() == kFloat64 ? CUDA_R_64F : CUDA_R_32F,
          ComputeType(c.data_type(), precision)};
}

}  // namespace

/// A handle with a workspace of ours: cuBLAS's own could be allocated while a step is recorded.
class Blas {
 public:
  explicit Blas(cudaStream_t stream) {
    SINGA_CHECKED(cudaMalloc, Into(workspace_), kWorkspaceBytes);
    SINGA_CHECKED(cublasCreate, Into(handle_));
    SINGA_CHECKED(cublasSetStream, handle(), stream);  // This resets the workspace, so it is first.
    SINGA_CHECKED(cublasSetWorkspace, handle(), workspace_.get(), kWorkspaceBytes);
  }
  cublasHandle_t handle() const { return handle_.get(); }

  /// Returns false, with nothing done, if cublasLt has no algorithm for it.
  bool MultiplyWithBias(ProductForm form, BiasedProduct::Operands operands, cudaStream_t stream) {
    uintptr_t addresses = 16;  // No algorithm gains from more.
    for (const void* address :
         {operands.a, operands.b, operands.bias, static_cast<const void*>(operands.c)})
      addresses |= reinterpret_cast<uintptr_t>(address);
    form.alignment = uint32_t{1} << std::countr_zero(addresses);
    operands.workspace = workspace_.get();
    auto* const light = reinterpret_cast<cublasLtHandle_t>(handle());  // cuBLAS's manual allows it.
    return plans_
        .Get(form, [&] { return std::make_shared<BiasedProduct>(light, form, kWorkspaceBytes); })
        ->Run(light, operands, stream);
  }

 private:
  static constexpr size_t kWorkspaceBytes = size_t{32} << 20;

  Owned<void*, cudaFree> workspace_;
  Owned<cublasHandle_t, cublasDestroy> handle_;
  PlanCache<ProductForm, BiasedProduct> plans_;
};

Blas& CudaBackend::blas() {
  if (!blas_) blas_ = std::make_shared<Blas>(stream());
  return *blas_;
}

void CudaBackend::MatMul(double alpha, const Tensor& a, const Tensor& b, const Tensor& bias,
                         double beta, Tensor& c) {
  const ProductForm f = FormOf(a, b, c, options_.precision);
  VisitFloating(c.data_type(), [&]<class T>(T) {
    const auto times = static_cast<T>(alpha);
    auto keep = static_cast<T>(beta);
    if (!bias.empty()) {
      const BiasedProduct::Operands operands = {
          &times, b.address(), a.address(), bias.address(), &keep, c.mutable_address(), nullptr};
      if (blas().MultiplyWithBias(f, operands, stream())) return;
      Copy(Broadcast(bias, c.shape()), c);
      keep = 1;
    }
    SINGA_CHECKED(cublasGemmEx_64, blas().handle(), f.op_a, f.op_b, f.m, f.n, f.k, &times,
                  b.address(), f.type, f.lda, a.address(), f.type, f.ldb, &keep,
                  c.mutable_address(), f.type, f.ldc, f.compute, CUBLAS_GEMM_DEFAULT);
  });
}

void CudaBackend::MatMulBatch(const Tensor& a, const Tensor& b, Tensor& c) {
  const ProductForm f = FormOf(a, b, c, options_.precision);
  VisitFloating(c.data_type(), [&]<class T>(T zero) {
    const T one = 1;
    SINGA_CHECKED(cublasGemmStridedBatchedEx_64, blas().handle(), f.op_a, f.op_b, f.m, f.n, f.k,
                  &one, b.address(), f.type, f.lda, b.stride()[0], a.address(), f.type, f.ldb,
                  a.stride()[0], &zero, c.mutable_address(), f.type, f.ldc, c.stride()[0],
                  c.shape(0), f.compute, CUBLAS_GEMM_DEFAULT);
  });
}

}  // namespace singa::cuda
