#include "convert/caffe/caffemodel.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "io/file.h"
#include "io/proto_binary.h"

namespace singa::caffe {
namespace {

template <class Sizes>
std::vector<int64_t> WithoutLeadingOnes(const Sizes& sizes) {
  return {std::ranges::find_if(sizes, [](auto size) { return size != 1; }), sizes.end()};
}

template <class T>
Tensor TensorOf(const google::protobuf::RepeatedField<T>& values, const Shape& shape) {
  Require(std::cmp_equal(values.size(), Product(shape)),
          "the caffemodel is corrupt: a blob of shape {} has {} values", shape, values.size());
  Tensor tensor(shape, kDataTypeOf<T>);
  tensor.CopyDataFromHostPtr(values.data(), values.size());
  return tensor;
}

}  // namespace

Caffemodel::Caffemodel(const std::string& path) {
  const std::string bytes = ReadFile(path, {kMaxProtoBytes, "a caffemodel"});
  Require(!bytes.starts_with("\x89HDF"),
          "{}: this is HDF5; have Caffe save it as a binary caffemodel", path);
  Weights weights;
  Require(At(path, [&] { return ParseProtoBytes(bytes, &weights); }),
          "{}: the file is cut short, corrupt or not a caffemodel", path);
  const auto take = [&](auto& layers) {
    for (auto& layer : layers) {
      for (const Blob& blob : layer.blobs()) {
        if (!blob.double_data().empty()) data_type_ = kFloat64;
      }
      if (!layer.blobs().empty()) blobs_[layer.name()].Swap(layer.mutable_blobs());
    }
  };
  take(*weights.mutable_layers());
  take(*weights.mutable_layer());
  Require(weights.layers_size() + weights.layer_size() > 0,
          "{}: there are no layers; the file is cut short or not a caffemodel", path);
}

std::vector<Tensor> Caffemodel::Blobs(const std::string& layer,
                                      const std::vector<Shape>& shapes) const {
  const auto found = blobs_.find(layer);
  Require(found != blobs_.end(),
          "the caffemodel has no weights under this name; it is cut short, or another net's");
  Require(std::cmp_equal(found->second.size(), shapes.size()),
          "expected {} blob(s), but the caffemodel has {}", shapes.size(), found->second.size());
  std::vector<Tensor> tensors;
  tensors.reserve(shapes.size());
  for (const Blob& blob : found->second) {
    const Shape& shape = shapes[tensors.size()];
    std::vector<int64_t> stored(blob.shape().dim().begin(), blob.shape().dim().end());
    if (blob.has_num()) stored = {blob.num(), blob.channels(), blob.height(), blob.width()};
    Require(WithoutLeadingOnes(stored) == WithoutLeadingOnes(shape),
            "expected a blob of shape {}, but the caffemodel's is [{}]", shape,
            fmt::format("{}", fmt::join(stored, ", ")));
    tensors.push_back(blob.double_data().empty() ? TensorOf(blob.data(), shape)
                                                 : TensorOf(blob.double_data(), shape));
  }
  return tensors;
}

}  // namespace singa::caffe
