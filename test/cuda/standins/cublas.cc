// The products of cuBLAS and cublasLt, column-major.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <cstring>
#include <map>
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
  const bool rounds = machine.settings.rounds;
  if (compute == CUBLAS_COMPUTE_32F_FAST_TF32) return rounds ? Format::kTf32 : Format::kFloat32;
  if (compute == CUBLAS_COMPUTE_32F_FAST_16BF) return rounds ? Format::kBfloat16 : Format::kFloat32;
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

struct Product {
  StoredMatrix a, b, c;
  cublasOperation_t op_a, op_b;
  std::optional<Format> rounding;
  const void *alpha, *beta, *bias;
};

cublasStatus_t Queue(Stream& stream, const Product& p) {
  const bool plain_a = p.op_a == CUBLAS_OP_N;
  const bool plain_b = p.op_b == CUBLAS_OP_N;
  const int64_t m = p.c.rows, n = p.c.columns, k = plain_a ? p.a.columns : p.a.rows;
  const Format format = p.c.format;
  if (!p.rounding || p.a.format != format || p.b.format != format)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  if (!p.a.IsValid() || !p.b.IsValid() || !p.c.IsValid() ||
      (plain_a ? p.a.rows : p.a.columns) != m || (plain_b ? p.b.rows : p.b.columns) != k ||
      (plain_b ? p.b.columns : p.b.rows) != n ||
      (p.bias != nullptr && !IsOnGpu(p.bias, m * BytesOf(format)))) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  ++machine.counts.launches;
  const cudaError_t queued =
      stream.Add([=, times = Read(p.alpha, format, 0), keep = Read(p.beta, format, 0)] {
        const std::vector<double> rows = p.a.Lines(plain_a, *p.rounding);
        const std::vector<double> columns = p.b.Lines(!plain_b, *p.rounding);
        for (int64_t j = 0; j < n; ++j) {
          for (int64_t i = 0; i < m; ++i) {
            const double offset = p.bias != nullptr ? Read(p.bias, format, i) : 0;
            Blend(1, times * Dot(&rows[i * k], &columns[j * k], k) + offset, keep,
                  const_cast<void*>(p.c.values), format, j * p.c.leading + i);
          }
        }
      });
  return queued == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

Format FormatOf(cudaDataType type) {
  return type == CUDA_R_64F ? Format::kFloat64 : Format::kFloat32;
}

/// What cublasLt's descriptors point to.
struct Description : Resource {
  static Description& Of(const void* handle) {
    return *static_cast<Description*>(const_cast<void*>(handle));
  }
  template <class Handle>
  static cublasStatus_t Create(Handle* handle, const auto& fill) {
    return BlasCall([&] {
      auto* const made = new Description;
      fill(*made);
      *handle = reinterpret_cast<Handle>(made);
      return CUBLAS_STATUS_SUCCESS;
    });
  }
  cublasStatus_t Set(int attribute, const void* value, size_t bytes, size_t expected_bytes) {
    return BlasCall([&] {
      if (bytes != expected_bytes) return CUBLAS_STATUS_INVALID_VALUE;
      std::memcpy(&(attributes[attribute] = 0), value, bytes);
      return CUBLAS_STATUS_SUCCESS;
    });
  }
  cublasStatus_t Release() {
    Destroy(this);
    return CUBLAS_STATUS_SUCCESS;
  }

  std::map<int, uint64_t> attributes;
  std::optional<Format> rounding;
  StoredMatrix matrix = {};
};

// An algorithm holds the alignments that it assumes of A, B, C, D and the bias, and its workspace.
constexpr std::array kAlignments = {
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
enum { kBiasAlignment = kAlignments.size(), kWorkspaceNeeded };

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
    if (handle->stream == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!handle->has_workspace) Stream::SpoilCapture();  // It would allocate one.
    const bool plain_a = op_a == CUBLAS_OP_N;
    const bool plain_b = op_b == CUBLAS_OP_N;
    return Queue(*handle->stream, {{a, FormatOf(a_type), plain_a ? m : k, plain_a ? k : m, lda},
                                   {b, FormatOf(b_type), plain_b ? k : n, plain_b ? n : k, ldb},
                                   {c, FormatOf(c_type), m, n, ldc},
                                   op_a,
                                   op_b,
                                   OperandFormat(c_type, compute),
                                   alpha,
                                   beta,
                                   nullptr});
  });
}

cublasStatus_t cublasGemmStridedBatchedEx_64(
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int64_t m, int64_t n,
    int64_t k, const void* alpha, const void* a, cudaDataType a_type, int64_t lda, long long a_step,
    const void* b, cudaDataType b_type, int64_t ldb, long long b_step, const void* beta, void* c,
    cudaDataType c_type, int64_t ldc, long long c_step, int64_t count, cublasComputeType_t compute,
    cublasGemmAlgo_t algorithm) {
  if (count > 1 && c_step < ((n - 1) * ldc) + m) return CUBLAS_STATUS_INVALID_VALUE;
  const auto size = static_cast<int64_t>(BytesOf(FormatOf(c_type)));
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  for (int64_t i = 0; i < count && status == CUBLAS_STATUS_SUCCESS; ++i) {
    status = cublasGemmEx_64(
        handle, op_a, op_b, m, n, k, alpha, static_cast<const char*>(a) + i * a_step * size, a_type,
        lda, static_cast<const char*>(b) + i * b_step * size, b_type, ldb, beta,
        static_cast<char*>(c) + i * c_step * size, c_type, ldc, compute, algorithm);
  }
  return status;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t compute,
                                        cudaDataType_t scalars) {
  return Description::Create(product,
                             [&](Description& d) { d.rounding = OperandFormat(scalars, compute); });
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  return Description::Create(layout, [&](Description& d) {
    d.matrix = {nullptr, FormatOf(type), static_cast<int64_t>(rows), static_cast<int64_t>(columns),
                leading};
  });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return Description::Create(preference, [](Description& d) {
    for (const auto alignment : kAlignments) d.attributes[alignment] = 256;
  });
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  return Description::Of(product).Set(attribute, value, bytes,
                                      attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER ? 8 : 4);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void* value, size_t bytes) {
  return Description::Of(preference)
      .Set(attribute, value, bytes, attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES ? 8 : 4);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) {
  return Description::Of(product).Release();
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return Description::Of(layout).Release();
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return Description::Of(preference).Release();
}

// It has no algorithm for some shapes, and says so in either of its two ways.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t product, cublasLtMatrixLayout_t /*a*/,
    cublasLtMatrixLayout_t /*b*/, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t /*d*/,
    cublasLtMatmulPreference_t preference, int /*room*/, cublasLtMatmulHeuristicResult_t* results,
    int* count) {
  return BlasCall([&] {
    const StoredMatrix& result = Description::Of(c).matrix;
    if (result.rows == 1) return CUBLAS_STATUS_NOT_SUPPORTED;
    *count = result.columns == 1 ? 0 : 1;
    if (*count == 0) return CUBLAS_STATUS_SUCCESS;
    auto& wishes = Description::Of(preference).attributes;
    uint64_t* const assumed = (*results = {}).algo.data;
    for (size_t i = 0; i < kAlignments.size(); ++i) assumed[i] = wishes[kAlignments[i]];
    const uint64_t bias =
        Description::Of(product).attributes[CUBLASLT_MATMUL_DESC_BIAS_POINTER] | 256;
    assumed[kBiasAlignment] = bias & -bias;
    assumed[kWorkspaceNeeded] = wishes[CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES];
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t product,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_form,
                              const void* b, cublasLtMatrixLayout_t b_form, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_form, void* d,
                              cublasLtMatrixLayout_t d_form, const cublasLtMatmulAlgo_t* algorithm,
                              void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  return BlasCall([&] {
    auto& attributes = Description::Of(product).attributes;
    const auto* const bias =
        reinterpret_cast<const void*>(attributes[CUBLASLT_MATMUL_DESC_BIAS_POINTER]);
    const std::array<const void*, 5> addresses = {a, b, c, d, bias};
    for (size_t i = 0; i < addresses.size(); ++i) {
      if (reinterpret_cast<uintptr_t>(addresses[i]) % algorithm->data[i] != 0)
        return CUBLAS_STATUS_EXECUTION_FAILED;
    }
    if (c != d || c_form != d_form || bias == nullptr ||
        attributes[CUBLASLT_MATMUL_DESC_EPILOGUE] != CUBLASLT_EPILOGUE_BIAS ||
        workspace_bytes < algorithm->data[kWorkspaceNeeded] ||
        !IsOnGpu(workspace, workspace_bytes)) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
    const auto at = [](const void* values, cublasLtMatrixLayout_t layout) {
      StoredMatrix matrix = Description::Of(layout).matrix;
      matrix.values = values;
      return matrix;
    };
    return Queue(*Stream::Of(stream),
                 {at(a, a_form), at(b, b_form), at(c, c_form),
                  static_cast<cublasOperation_t>(attributes[CUBLASLT_MATMUL_DESC_TRANSA]),
                  static_cast<cublasOperation_t>(attributes[CUBLASLT_MATMUL_DESC_TRANSB]),
                  Description::Of(product).rounding, alpha, beta, bias});
  });
}
