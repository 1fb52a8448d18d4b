#include "singa-like/model/layer/token_pooling.h"

#include <array>
#include <cmath>

#include "core/tensor/dispatch.h"
#include "core/tensor/integers.h"
#include "core/tensor/token_ops.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/sequences.h"
#include "model/settings.h"

namespace singa {
namespace {

template <class T>
std::string_view PoolOf(const LayerConf& conf, const Sequences<T>& given) {
  static constexpr auto kPools = std::to_array<TypeName>({{"mean"}, {"max"}, {"first"}, {"last"}});
  Require(!given.memory, "takes one sequence and perhaps its mask, got two sequences");
  return FindType(kPools, conf.token_pooling_conf().pool(), "pool").name;
}

}  // namespace

std::optional<Shape> TokenPooling::OutputShape(const std::vector<Shape>& in) const {
  const Sequences<Shape> given = SortSequences(in);
  PoolOf(conf(), given);
  return Shape{given.x[1]};
}

std::vector<Tensor> TokenPooling::Compute(const std::vector<Tensor>& inputs) {
  const Sequences<Tensor> given = SortSequences(inputs);
  const std::string_view pool = PoolOf(conf(), given);
  const Tensor& x = given.x;
  Require(x.shape(1) > 0, "the sequences have no tokens");
  if (!given.mask) {
    if (pool == "mean" || pool == "max") return {pool == "mean" ? Mean(x, 1) : Max(x, 1)};
    return {Contiguous(Index(x, {Range{}, pool == "first" ? 0 : -1}))};
  }

  const Tensor mask = ValidMask(*given.mask, x);
  Require(mask.Size() == 0 || !CanRead(mask) || RangeOf(mask).second <= 1,
          "it gives one vector for each row, so a row cannot hold several packed texts");
  const Tensor real = Unsqueeze(mask, 2).AsType(x.data_type());
  const Tensor count = Sum(real, 1, kKeepAxes);
  if (pool == "max") return {Where(Squeeze(count, 1), Max(Where(real, x, -HUGE_VAL), 1), 0)};
  if (pool == "mean") return {Sum(Where(real, x, 0), 1) / Maximum(Squeeze(count, 1), 1)};
  const Tensor rank = CumSum(real, 1);
  return {Sum(Where(real * (pool == "first" ? rank == 1 : rank == count), x, 0), 1)};
}

LayerTraits TokenPooling::traits() const { return TraitsWithMask(this); }

}  // namespace singa
