#include "io/snapshot_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "io/elements.h"
#include "io/proto_binary.h"
#include "io/text.h"
#include "singa-like/proto/snapshot.pb.h"

namespace singa {
namespace {

using snapshot_format::Array;

constexpr std::string_view kRecordStart = {"sg\1\0", 4};
constexpr size_t kRecordLengthBytes = 8;
enum ArrayType : uint8_t { kArrayOfFloats = 0, kArrayOfInts = 2, kArrayOfDoubles = 4 };

bool PathExists(const std::string& path) {
  std::error_code left_to_the_reader;
  return std::filesystem::exists(path, left_to_the_reader);
}

class RecordReader {
 public:
  explicit RecordReader(ByteSource file) : file_(std::move(file)) {}

  bool done() const { return at_ == file_.size(); }
  uint64_t position() const { return at_; }

  std::string Take(uint64_t count) {
    Require(count <= file_.size() - at_, "the file is cut short: it ends at byte {}", file_.size());
    return file_.Read(std::exchange(at_, at_ + count), count);
  }
  std::string TakeSized(uint64_t limit, const char* what) {
    const uint64_t count = DecodeUnsigned(Take(kRecordLengthBytes));
    Require(count <= limit, "{} claims {} bytes, but the limit is {}", what, count, limit);
    return Take(count);
  }

 private:
  ByteSource file_;
  uint64_t at_ = 0;
};

Strides StridesOfArray(const Array& array, const Shape& shape) {
  const auto& given = array.stride();
  if (given.size() > 1) {
    Require(std::ranges::min(given) >= 0, "it has a negative stride");
    Require(std::cmp_equal(given.size(), shape.size()), "it has {} strides for the shape {}",
            given.size(), shape);
    return {given.begin(), given.end()};
  }
  if (given.empty() || given[0] == 0 || shape.size() < 2) return RowMajorStrides(shape);
  Require(given[0] == 1 && shape.size() == 2, "it has one stride for the shape {}", shape);
  return {1, shape[0]};
}

template <class T>
Tensor TensorOfArray(const Array& array, const google::protobuf::RepeatedField<T>& values) {
  Require(std::cmp_less_equal(array.shape_size(), kMaxRank), "it has {} axes, but the limit is {}",
          array.shape_size(), kMaxRank);
  const Shape shape(array.shape().begin(), array.shape().end());
  if (shape.empty() && values.empty()) return {};
  const size_t count = values.size();
  Require(Product(shape) == count, "it has {} values for the shape {}", count, shape);
  Tensor stored = Tensor::Uninitialized({count}, nullptr, kDataTypeOf<T>);
  stored.CopyDataFromHostPtr(values.data(), count);
  return Contiguous(stored.View(shape, StridesOfArray(array, shape)));
}

Tensor DecodeArray(const std::string& bytes) {
  Array array;
  Require(ParseProtoBytes(bytes, &array), "it is damaged");
  if (array.type() == kArrayOfFloats) return TensorOfArray(array, array.floats());
  if (array.type() == kArrayOfInts) return TensorOfArray(array, array.ints());
  Require(array.type() == kArrayOfDoubles,
          "its data type is {}, but a snapshot holds only float32, float64 and int32",
          array.type());
  return TensorOfArray(array, array.doubles());
}

template <class T>
void FillArray(const Tensor& tensor, google::protobuf::RepeatedField<T>* values) {
  values->Resize(static_cast<int>(tensor.Size()), 0);
  tensor.GetValue(values->mutable_data(), tensor.Size());
}

Array EncodeArray(const Tensor& tensor) {
  Require(tensor.Size() > 0, "it has no values");
  Require(tensor.MemSize() < kMaxProtoBytes, "it takes 2 GB or more, which the format cannot hold");
  Array array;
  const Shape shape = tensor.nDim() > 0 ? tensor.shape() : Shape{1};  // SINGA has no scalars.
  for (const size_t size : shape) array.add_shape(size);
  for (const size_t stride : RowMajorStrides(shape)) array.add_stride(static_cast<int>(stride));
  if (tensor.data_type() == kFloat32) {
    array.set_type(kArrayOfFloats);
    FillArray(tensor, array.mutable_floats());
  } else if (tensor.data_type() == kFloat64) {
    array.set_type(kArrayOfDoubles);
    FillArray(tensor, array.mutable_doubles());
  } else {
    Require(
        tensor.data_type() == kInt,
        "it is {}, but a snapshot holds only float32, float64 and int32; convert it with AsType",
        Name(tensor.data_type()));
    array.set_type(kArrayOfInts);
    FillArray(tensor, array.mutable_ints());
  }
  Require(array.ByteSizeLong() <= kMaxProtoBytes,
          "it takes 2 GB or more, which the format cannot hold");
  return array;
}

}  // namespace

std::string SnapshotFileOfPrefix(const std::string& prefix) {
  const bool old = !PathExists(prefix + ".bin") && PathExists(prefix + ".model");
  return prefix + (old ? ".model" : ".bin");
}

std::string FindSnapshotFile(const std::string& path) {
  constexpr std::string_view kDescription = ".desc";
  if (path.ends_with(kDescription))
    return SnapshotFileOfPrefix(path.substr(0, path.size() - kDescription.size()));
  const std::string file = SnapshotFileOfPrefix(path);
  return !PathExists(path) && PathExists(file) ? file : path;
}

bool LooksLikeSnapshot(const std::string& path) {
  const std::string file = FindSnapshotFile(path);
  std::error_code left_to_the_reader;
  if (!std::filesystem::is_regular_file(file, left_to_the_reader)) return false;
  const ByteSource bytes = At(file, [&] { return ByteSource::Open(file); });
  return bytes.size() >= kRecordStart.size() && bytes.Read(0, kRecordStart.size()) == kRecordStart;
}

std::map<std::string, Tensor> ReadSnapshotFile(const std::string& path, const SizeLimit& limit) {
  return At(path, [&] {
    RecordReader reader(ByteSource::Open(path, limit));
    std::map<std::string, Tensor> tensors;
    while (!reader.done()) {
      const uint64_t start = reader.position();
      Require(reader.Take(kRecordStart.size()) == kRecordStart,
              "it is not one of SINGA's snapshots, or is damaged: no tensor starts at byte {}",
              start);
      const std::string name = reader.TakeSized(kMaxSnapshotNameBytes, "a name");
      At("tensor " + InQuotes(name), [&] {
        Require(!tensors.contains(name), "the file has it twice");
        Require(tensors.size() < kMaxSnapshotTensors, "the limit is {} tensors",
                kMaxSnapshotTensors);
        const std::string bytes = reader.TakeSized(kMaxProtoBytes, "it");
        if (name != "SINGA_VERSION") tensors[name] = DecodeArray(bytes);  // That may be text.
      });
    }
    return tensors;
  });
}

SnapshotEntry EncodeSnapshotEntry(const std::string& name, const Tensor& tensor) {
  Require(!name.empty() && name.size() <= kMaxSnapshotNameBytes,
          "a tensor's name must have from 1 to {} bytes, got {}", kMaxSnapshotNameBytes,
          name.size());
  const Array array = At("tensor " + InQuotes(name), [&] { return EncodeArray(tensor.Detach()); });
  std::string record(kRecordStart);
  record += EncodeLittleEndian(name.size(), kRecordLengthBytes) + name;
  record += EncodeLittleEndian(array.ByteSizeLong(), kRecordLengthBytes);
  array.AppendToString(&record);
  return {std::move(record),
          fmt::format("parameter name: {}\tdata type: {}\tdim: {}\tshape: {}\n", name, array.type(),
                      array.shape_size(), fmt::join(array.shape(), " "))};
}

}  // namespace singa
