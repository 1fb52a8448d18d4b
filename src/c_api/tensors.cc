#include <bit>

#include "c_api/calls.h"
#include "core/tensor/access.h"

using singa::Tensor;
using namespace singa::c_api;

static_assert(int{SINGA_FLOAT32} == singa::kFloat32 && int{SINGA_FLOAT64} == singa::kFloat64 &&
              int{SINGA_INT32} == singa::kInt && int{SINGA_UINT8} == singa::kUChar &&
              int{SINGA_INT64} == singa::kInt64 && int{SINGA_BOOL} == singa::kBool);

singa_tensor::singa_tensor(const Tensor& tensor) : values(tensor.ToHost().Contiguous()) {
  if (values.data_type() > singa::kBool) values = values.AsType(singa::kFloat32);
  if (values.Size() > 0)
    bytes = singa::TensorAccess::Reinterpret(values, singa::kUChar).data<uint8_t>();
}

singa_status singa_tensor_create(singa_type type, const size_t* shape, size_t rank,
                                 const void* values, singa_tensor** tensor) {
  return Give(tensor, [&] {
    const auto code = std::bit_cast<uint32_t>(type);  // C lets it be any number.
    singa::Require(code <= SINGA_BOOL, "{} is no singa_type", code);
    singa::Require(0 < rank && rank <= singa::kMaxRank, "rank must be from 1 to {}, got {}",
                   singa::kMaxRank, rank);
    const auto sizes = ArrayOf(shape, rank, "shape");
    const auto wanted = static_cast<singa::DataType>(code);
    Tensor made = Tensor::Uninitialized({sizes.begin(), sizes.end()}, nullptr, wanted);
    if (made.Size() == 0) return made;
    // A mask's bytes are read as numbers, so that any but 0 is true.
    made.CopyData(Tensor::Wrap(const_cast<void*>(NotNull(values, "values")), made.shape(),
                               made.stride(), wanted == singa::kBool ? singa::kUChar : wanted,
                               nullptr));
    return made;
  });
}

void singa_tensor_free(singa_tensor* tensor) { delete tensor; }

singa_type singa_tensor_type(const singa_tensor* tensor) {
  return tensor != nullptr ? static_cast<singa_type>(tensor->values.data_type()) : SINGA_FLOAT32;
}

size_t singa_tensor_rank(const singa_tensor* tensor) {
  return tensor != nullptr ? tensor->values.nDim() : 0;
}

size_t singa_tensor_size(const singa_tensor* tensor) {
  return tensor != nullptr ? tensor->values.Size() : 0;
}

const size_t* singa_tensor_shape(const singa_tensor* tensor) {
  return tensor != nullptr ? tensor->values.shape().data() : nullptr;
}

const void* singa_tensor_values(const singa_tensor* tensor) {
  return tensor != nullptr ? tensor->bytes : nullptr;
}
