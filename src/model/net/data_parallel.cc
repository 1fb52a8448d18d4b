#include "model/net/data_parallel.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include "core/tensor/layout.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

/// One new tensor with room for those of `like`, and a view of it that is laid out as each.
std::pair<Tensor, std::vector<Tensor>> NewBucket(const std::vector<Tensor>& like) {
  size_t size = 0;
  for (const Tensor& x : like) size += x.Size();
  const Tensor bucket = Tensor::Uninitialized({size}, like[0].device(), like[0].data_type());
  std::vector<Tensor> views;
  views.reserve(like.size());
  for (size_t offset = 0; const Tensor& x : like) {
    views.push_back(bucket.View(x.shape(), DenseStrides(x), offset));
    offset += x.Size();
  }
  return {bucket, views};
}

// Only the last bucket cannot hide behind the backward pass, so there should be several. Below the
// lower bound a sum's time is mostly latency.
size_t BucketCapacity(const Graph& graph, const std::vector<Tensor>& values) {
  size_t total = 0;
  for (size_t i = 0; i < values.size(); ++i)
    total += graph.params()[i].learns ? values[i].Size() : 0;
  return std::clamp<size_t>(total / 8, size_t{1} << 16U, size_t{1} << 22U);
}

}  // namespace

GradientBuckets::GradientBuckets(Group& group, const Graph& graph, std::vector<Tensor>* gradients)
    : group_(group),
      values_(graph.ParamValues()),
      gradients_(*gradients),
      capacity_(BucketCapacity(graph, values_)) {}

void GradientBuckets::Take(const std::vector<size_t>& params) {
  for (const size_t param : params) {
    bucket_.push_back(param);
    filled_ += values_[param].Size();
  }
  if (filled_ >= capacity_) Send();
  group_.Poll();
}

void GradientBuckets::Send() {
  std::vector<Tensor> like;
  like.reserve(bucket_.size());
  for (const size_t param : bucket_) like.push_back(values_[param]);
  auto [bucket, views] = NewBucket(like);
  for (size_t i = 0; i < views.size(); ++i) {
    Tensor& gradient = gradients_[bucket_[i]];
    gradient.empty() ? views[i].SetValue(0) : views[i].CopyData(gradient);
    gradient = views[i];
  }
  group_.StartSum(bucket);
  bucket_.clear();
  filled_ = 0;
}

void GradientBuckets::Finish() {
  if (!bucket_.empty()) Send();
  group_.FinishSums();
}

void JoinPending(const Share& share, Pending* pending) {
  std::vector<Tensor> gains;
  for (const auto& [param, gain] : pending->gains) gains.push_back(gain);
  if (!gains.empty()) {
    auto [mine, views] = NewBucket(gains);
    for (size_t i = 0; i < gains.size(); ++i) views[i].CopyData(gains[i]);
    const Tensor largest = Max(share.group->Gather(mine), 0);
    for (size_t i = 0; auto& [param, gain] : pending->gains)
      gain = largest.View(gain.shape(), gain.stride(), i++);
  }

  std::vector<StatisticUpdate*> local;
  std::vector<Tensor> statistics;
  for (StatisticUpdate& update : pending->statistics) {
    if (update.of_whole_batch) continue;
    local.push_back(&update);
    statistics.push_back(update.batch);
  }
  if (local.empty()) return;
  auto [means, views] = NewBucket(statistics);
  for (size_t i = 0; i < local.size(); ++i) {
    if (share.fraction() == 0) {  // A mean of no samples may be NaN.
      views[i].SetValue(0);
    } else {
      MapInto(&views[i], MapOp::kMultiply, statistics[i], share.fraction() * local[i]->scale);
    }
    local[i]->batch = views[i];
    local[i]->scale = 1;
  }
  share.group->Sum(&means);
}

void StartSumOfScores(Group& group, Score* score) {
  const Tensor sums({3}, score->losses.device(), kFloat64);
  const auto add_up = [&](size_t entry, Tensor* values) {
    Tensor sum = SliceRows(sums, entry, entry + 1);
    if (values->empty()) return;
    sum.CopyData(Reduce(ReduceOp::kSum, values->AsType(kFloat64)));
    *values = sum;
  };
  if (score->counted.empty()) {
    score->counted = SliceRows(sums, 0, 1);
    score->counted.SetValue(static_cast<double>(score->losses.Size()));
  } else {
    add_up(0, &score->counted);
  }
  add_up(1, &score->losses);
  add_up(2, &score->hits);
  group.StartSum(sums);
}

void CopyFromFirstProcess(Group& group, Net* net, uint64_t* seed) {
  group.Together([&] {
    std::vector<Tensor> values;
    std::ostringstream design;
    design << net->conf().SerializeAsString() << ' ' << Name(net->data_type()) << ' '
           << net->accumulate();
    if (net->loss()) design << ' ' << net->loss()->conf().SerializeAsString();
    if (net->optimizer()) design << ' ' << net->optimizer()->conf().SerializeAsString();
    const auto add = [&](const std::string& name, const Tensor& value) {
      design << ' ' << name << ToString(value.shape());
      values.push_back(value);
    };
    for (const NetParam& param : net->params()) add(param.name, param.value);
    for (const auto& [name, value] : net->TrainingState()) add(name, value);
    Require(group.Broadcast(design.str()) == design.str(),
            "its net, loss or optimizer differs from that of process 0; all must build the same");

    for (Tensor& value : values) group.Broadcast(&value);
    const auto copied = [&](uint64_t number) {
      return std::stoull(group.Broadcast(std::to_string(number)));
    };
    *seed = copied(*seed);
    net->set_steps(copied(net->steps()));
    if (net->optimizer()) net->optimizer()->set_steps(copied(net->optimizer()->steps()));
  });
}

}  // namespace singa
