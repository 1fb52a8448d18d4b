// cuBLAS's product, column-major. It rounds the operands as far as the compute type allows.
#include <cublas_v2.h>

#include <optional>
#include <vector>

#include "gpu_memory.h"
#include "numbers.h"
#include "stream.h"

using namespace singa::standin;

struct cublasContext : Resource {
  Stream* stream = nullptr;
  bool has_workspace = false;
};

namespace {

template <class Body>
cublasStatus_t BlasCall(const Body& body) {
  return Call(CUBLAS_STATUS_EXECUTION_FAILED, CUBLAS_STATUS_ALLOC_FAILED, body);
}

std::optional<Format> OperandFormat(cudaDataType type, cublasComputeType_t compute) {
  if (type == CUDA_R_64F && compute == CUBLAS_COMPUTE_64F) return Format::kFloat64;
  if (type != CUDA_R_32F) return std::nullopt;
  if (compute == CUBLAS_COMPUTE_32F) return Format::kFloat32;
  if (compute == CUBLAS_COMPUTE_32F_FAST_TF32) return Format::kTf32;
  if (compute == CUBLAS_COMPUTE_32F_FAST_16BF) return Format::kBfloat16;
  return std::nullopt;
}

struct StoredMatrix {
  bool IsValid() const {
    return rows > 0 && columns > 0 && leading >= rows &&
           IsOnGpu(values, ((columns - 1) * leading + rows) * BytesOf(format));
  }
  /// Its values row after row, or else column after column.
  std::vector<double> Lines(bool by_rows, Format rounding) const {
    std::vector<double> lines(rows * columns);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < rows; ++row) {
        lines[by_rows ? row * columns + column : column * rows + row] =
            Rounded(Read(values, format, column * leading + row), rounding);
      }
    }
    return lines;
  }

  const void* values;
  Format format;
  int64_t rows, columns, leading;
};

__attribute__((no_sanitize("address", "undefined"))) double Dot(const double* x, const double* y,
                                                                int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += x[i] * y[i];
  return sum;
}

}  // namespace

const char* cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_EXECUTION_FAILED ? "the GPU's work failed" : "an invalid call";
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return BlasCall([&] {
    if (Stream::SpoilCapture()) return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = new cublasContext;
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  Destroy(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return BlasCall([&] {
    handle->stream = Stream::Of(stream);
    handle->has_workspace = false;
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  return BlasCall([&] {
    if (reinterpret_cast<uintptr_t>(workspace) % 256 != 0 || !IsOnGpu(workspace, bytes)) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
    handle->has_workspace = true;
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasGemmEx_64(cublasHandle_t handle, cublasOperation_t op_a,
                               cublasOperation_t op_b, int64_t m, int64_t n, int64_t k,
                               const void* alpha, const void* a, cudaDataType a_type, int64_t lda,
                               const void* b, cudaDataType b_type, int64_t ldb, const void* beta,
                               void* c, cudaDataType c_type, int64_t ldc,
                               cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  return BlasCall([&] {
    const std::optional<Format> rounding = OperandFormat(c_type, compute);
    if (!rounding || a_type != c_type || b_type != c_type) return CUBLAS_STATUS_NOT_SUPPORTED;
    const Format format = c_type == CUDA_R_64F ? Format::kFloat64 : Format::kFloat32;
    const bool plain_a = op_a == CUBLAS_OP_N;
    const bool plain_b = op_b == CUBLAS_OP_N;
    const StoredMatrix left = {a, format, plain_a ? m : k, plain_a ? k : m, lda};
    const StoredMatrix right = {b, format, plain_b ? k : n, plain_b ? n : k, ldb};
    if (!left.IsValid() || !right.IsValid() || !StoredMatrix{c, format, m, n, ldc}.IsValid()) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
    if (handle->stream == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!handle->has_workspace) Stream::SpoilCapture();  // It would allocate one.

    ++machine.counts.launches;
    const cudaError_t queued =
        handle->stream->Add([=, times = Read(alpha, format, 0), keep = Read(beta, format, 0)] {
          const std::vector<double> rows = left.Lines(plain_a, *rounding);
          const std::vector<double> columns = right.Lines(!plain_b, *rounding);
          for (int64_t j = 0; j < n; ++j) {
            for (int64_t i = 0; i < m; ++i)
              Blend(times, Dot(&rows[i * k], &columns[j * k], k), keep, c, format, j * ldc + i);
          }
        });
    return queued == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
  });
}
