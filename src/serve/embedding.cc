// One vector for each sample.
#include <algorithm>
#include <numeric>

#include "data/text/texts.h"
#include "hub/pretrained_model.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/io/model.h"

namespace singa {
namespace {

std::string EmbeddingLayerOf(const Model& model) {
  if (model.info().has_embedding_layer()) return model.info().embedding_layer();
  const NetConf conf = model.net().conf();
  return conf.layer(FeatureLayerCount(conf) - 1).name();
}

/// For ids that are padded with -1.
Tensor EmbedBatch(const Model& model, const Tensor& ids, const std::string& layer) {
  // A language model takes no padding, but no token of it sees a later one.
  const Tensor y =
      model.net().Predict(model.info().text().whole_texts() ? ids : Maximum(ids, 0), layer);
  if (y.nDim() != 3) return FlattenAxes(y, 1);
  const Tensor real = Unsqueeze(ids != -1, 2).To(y.device()).AsType(y.data_type());
  return Sum(y * real, 1) / Maximum(Sum(real, 1), 1);
}

/// Texts of about one length go together, in batches whose values stay in the caches.
Tensor EmbedTexts(const Model& model, const Tensor& ids, const std::string& layer) {
  const size_t most_tokens = model.net().device()->is_host() ? 1024 : 16384;
  const std::vector<size_t> lengths = LengthsOf(ids);
  std::vector<int32_t> order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int32_t row) { return lengths[row]; });
  const Tensor rows = Tensor::From({order.size()}, order);
  std::vector<Tensor> parts;
  for (size_t done = 0; done < order.size(); done += parts.back().shape(0)) {
    const size_t width = std::max<size_t>(lengths[order[done]], 1);
    const size_t count = std::clamp<size_t>(most_tokens / width, 1, order.size() - done);
    const Tensor batch = IndexSelect(ids, 0, SliceRows(rows, done, done + count));
    parts.push_back(EmbedBatch(model, SliceOn(batch, 0, width, 1), layer).ToHost());
  }
  const Tensor sorted = Concatenate(parts);
  return IndexAdd(FullLike(sorted, 0), 0, rows, sorted);
}

}  // namespace

Tensor Model::Embed(const std::vector<std::string>& texts) const {
  return Embed(SamplesFromTexts(texts));
}

Tensor Model::Embed(const Tensor& samples) const {
  Require(samples.Size() > 0, "there is nothing to embed");
  const std::string layer = EmbeddingLayerOf(*this);
  Tensor y = info().has_text() && samples.nDim() == 2 ? EmbedTexts(*this, samples.ToHost(), layer)
                                                      : Predict(samples, layer);
  y = y.nDim() == 3 ? Mean(y, 1) : FlattenAxes(y, 1);
  return Contiguous(info().unit_embeddings() ? y / Maximum(Sqrt(Sum(y * y, 1, kKeepAxes)), 1e-12)
                                             : y);
}

}  // namespace singa
