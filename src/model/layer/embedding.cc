#include "singa-like/model/layer/embedding.h"

#include "core/tensor/dispatch.h"
#include "core/tensor/gather.h"
#include "core/tensor/integers.h"
#include "core/tensor/token_ops.h"
#include "model/gradient_sink.h"
#include "model/key_value_cache.h"
#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/compact.h"
#include "singa-like/model/filler.h"

namespace singa {
namespace {

void RequirePositions(size_t tokens, size_t positions) {
  Require(tokens <= positions,
          "a text has {} tokens, but there are only {} positions; cut the text, or raise "
          "embedding_conf.positions",
          tokens, positions);
}

/// The mask of ids whose rows may end in -1.
Tensor MaskOfPadded(const Tensor& ids) {
  Require(ids.nDim() == 2, "padding needs a batch of ids [N, tokens], got {}", ids.shape());
  if (CanRead(ids)) {
    const std::vector<double> all = ids.ToVector<double>();
    for (size_t i = 1; i < all.size(); ++i) {
      Require(all[i - 1] != -1 || all[i] == -1 || i % ids.shape(1) == 0,
              "row {} has an id after the padding -1; pad a row at its end",
              (i / ids.shape(1)) + 1);
    }
  }
  return (ids != -1).AsType(kInt);
}

}  // namespace

Embedding::Embedding(size_t vocabulary, size_t width, size_t positions) : Embedding() {
  Require(std::max({vocabulary, width, positions}) <= UINT32_MAX, "the embedding is too large");
  EmbeddingConf& conf = *preset().mutable_embedding_conf();
  conf.set_vocabulary(vocabulary);
  conf.set_num_output(width);
  conf.set_positions(positions);
}

void Embedding::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  const EmbeddingConf& own = conf.embedding_conf();
  Require(own.vocabulary() > 0, "needs embedding_conf.vocabulary, the number of ids");
  Require(own.num_output() > 0, "needs embedding_conf.num_output, the length of a vector");
  const FillerConf filler = own.has_weight_filler() ? own.weight_filler() : GaussianFiller(0.02);
  out_sample_shape_.push_back(own.num_output());
  AddParam({.role = "weight", .compactable = true}, {own.vocabulary(), own.num_output()}, filler);
  Require(in_sample.size() == 1 || (own.positions() == 0 && !own.padding()),
          "positions and padding need samples that are one row of ids, got {}", in_sample);
  if (own.positions() > 0) AddParam({"positions"}, {own.positions(), own.num_output()}, filler);
  if (own.types() > 0) AddParam({"types"}, {own.types(), own.num_output()}, filler);
  AddWeightScale();
}

const Shape Embedding::GetOutputSampleShape(int k) {
  return k == 0 ? out_sample_shape_ : in_sample_shape();
}

const Tensor& Embedding::positions() const {
  return param(conf().embedding_conf().positions() > 0 ? 1 : SIZE_MAX);
}

void Embedding::Setup(const std::vector<Shape>& in_samples, const LayerConf& conf) {
  Require(in_samples.size() == 1 || (in_samples.size() == 2 && in_samples[0] == in_samples[1]),
          "takes ids, and perhaps a mask of the same shape");
  Require(in_samples.size() == 1 || !conf.embedding_conf().padding(),
          "with `padding` it makes its own mask, and takes none");
  Setup(in_samples[0], conf);
  if (in_samples.size() == 1 && !positions().empty() && !Varies(in_samples[0]))
    RequirePositions(in_samples[0][0], positions().shape(0));
}

Tensor Embedding::PositionsOf(const Tensor& ids, const Tensor& mask) const {
  Require(ids.nDim() == 2, "positions needs a batch of ids [N, tokens], got {}", ids.shape());
  if (mask.empty()) {
    const KeyValueCache* cache = KeyValueCache::Active();
    const size_t first = cache != nullptr ? cache->length() : 0;
    RequirePositions(first + ids.shape(1), positions().shape(0));
    const Tensor all = Arange(first + ids.shape(1), ids.device());
    return SliceRows(all, first, all.Size());
  }
  Tensor places = PositionsIn(ValidMask(mask, ids));
  if (places.Size() > 0 && CanRead(places))
    RequirePositions(static_cast<size_t>(RangeOf(places).second) + 1, positions().shape(0));
  return places;
}

const std::vector<Tensor> Embedding::Forward(int flag, const std::vector<Tensor>& inputs) {
  Require(inputs.size() == 1 || inputs.size() == 2, "takes ids and perhaps a mask, got {} inputs",
          inputs.size());
  const EmbeddingConf& own = conf().embedding_conf();
  const Tensor mask = own.padding() ? MaskOfPadded(inputs[0]) : Tensor();
  const Tensor ids = ValidIds(own.padding() ? Where(mask, inputs[0], 0) : inputs[0], weight());
  Tensor y = TakeAlong(weight(), 0, ids);
  if (IsCompact(y)) {
    RequirePrediction(flag, ids, weight());
    y = y.AsType(kFloat32);
    if (conf().has_int8()) y = y * TakeAlong(Unsqueeze(weight_scale(), 1), 0, ids);
  }
  Tensor places;
  if (!positions().empty()) {
    places = PositionsOf(ids, inputs.size() == 2 ? inputs[1] : Tensor());
    y = y + TakeAlong(positions(), 0, places);
  }
  if (own.types() > 0) y = y + SliceRows(param("types"), 0, 1);
  if (flag == kTrain) {
    Save(ids);
    Save(places);
    SaveShape({inputs.size()});
  }
  if (own.padding()) return {y, mask};
  return {y};
}

// A tied layer has left a whole matrix, to which only these rows need be added.
Tensor Embedding::GradientOfTable(size_t table, const Tensor& rows, const Tensor& dy) const {
  Tensor sum = context().sink != nullptr ? context().sink->take_sum(table) : Tensor();
  if (sum.empty()) sum = Full(param(table).shape(), 0, dy.device(), dy.data_type());
  if (!sum.is_contiguous()) sum = Contiguous(sum);
  if (!TensorAccess::IsPrivate(sum)) sum = sum.Clone();
  AddToRows(Broadcast(rows, {dy.shape().begin(), dy.shape().end() - 1}), dy, &sum);
  return sum;
}

const MultiGradients Embedding::Backward(int /*flag*/, const std::vector<Tensor>& grads) {
  RequireCount(grads, output_count(), "gradient");
  const Tensor& dy = grads[0];
  const size_t inputs = Restore().Size();
  const Tensor places = Restore();
  const Tensor ids = Restore();
  Shape shape = ids.shape();
  shape.push_back(weight().shape(1));
  RequireGradientShape(dy, shape);

  MultiGradients result = {{}, std::vector<Tensor>(param_values().size())};
  if (context().input_gradient)
    result.first.assign(inputs, Full(ids.shape(), 0, dy.device(), dy.data_type()));
  if (!context().param_gradients) return result;
  result.second[0] = GradientOfTable(0, ids, dy);
  if (!places.empty()) result.second[1] = GradientOfTable(1, places, dy);
  if (conf().embedding_conf().types() > 0) {
    result.second.back() = GradientOfTable(result.second.size() - 1, Arange(1, dy.device()),
                                           Sum(FlattenAxes(dy, 0, -2), 0, kKeepAxes));
  }
  return result;
}

LayerTraits Embedding::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.one_input = false;
  traits.takes_integers = traits.takes_ids = traits.by_token = true;
  if (conf().embedding_conf().padding()) traits.output_types = {std::nullopt, kInt};
  return traits;
}

}  // namespace singa
