#pragma once

#include <memory>
#include <vector>

#include "data/libsvm/rows.h"
#include "data/sample_source.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// The widest input that an index may imply. A mistyped one would else take all memory for weights.
inline constexpr uint64_t kMaxImpliedWidth = uint64_t{1} << 24U;

/// LIBSVM rows as the samples of some inputs. After For(net), an input that only diff_dense layers
/// read gets SparseRows.
class LibsvmSource final : public SampleSource {
 public:
  /// With no `inputs` there is one, as wide as its range or else as the largest index needs.
  /// It rejects settings that do not suit the inputs, and indices that have no place.
  LibsvmSource(std::shared_ptr<const LibsvmRows> rows, const LibsvmConf& conf,
               const std::vector<InputConf>& inputs);

  size_t size() const override { return rows_->size(); }
  Shape sample_shape() const override;
  std::vector<Tensor> Read(Rows rows) const override;
  std::shared_ptr<const SampleSource> For(const Net& net) const override;
  size_t NumberOf(size_t row) const override { return rows_->lines[row]; }
  uint32_t Checksum() const override;

  /// Lines for the user: where the columns go, and how many values no range takes.
  std::vector<std::string> Describe() const;

 private:
  /// Indices [first, first + width) are an input's values.
  struct Feed {
    bool Takes(uint64_t index) const { return index >= first && index - first < width; }

    std::string input;
    Shape shape;
    uint64_t first;
    uint64_t width;
    bool sparse = false;
  };

  void PlaceInputs(const std::vector<InputConf>& inputs);
  Feed FeedByRange(const InputConf& input) const;
  void RequirePlaces() const;
  void RequireFloat32() const;
  /// Calls take(place in the input, value) for each feature of a row that `feed` takes.
  template <class Take>
  void ForEachFeature(size_t row, const Feed& feed, const Take& take) const;
  Tensor ReadSparse(Rows rows, const Feed& feed) const;
  /// The values of these feeds one after another.
  Tensor ReadDense(Rows rows, std::span<const Feed> feeds, const Shape& sample) const;

  std::shared_ptr<const LibsvmRows> rows_;
  LibsvmConf conf_;
  std::vector<Feed> feeds_;
  // Both are set by For: whether Read gives a batch for each input, and the type of dense ones.
  bool by_input_ = false;
  DataType type_ = kFloat64;
};

/// The inputs of a net, as a LibsvmSource takes them.
std::vector<InputConf> InputConfs(const Net& net);

}  // namespace singa
