// What a Net does beside its own work when each of several processes has a share of the batch.
#pragma once

#include <vector>

#include "model/loss/objective.h"
#include "model/net/graph.h"
#include "model/net/plan.h"
#include "singa-like/core/group.h"
#include "singa-like/model/net.h"

namespace singa {

/// Sums the parameters' gradients over the processes while the backward pass goes on. A gradient
/// that is final joins a bucket, and a bucket that is full sets off as one tensor. Every process
/// fills the same buckets, since they go by the plan and the parameters' sizes.
class GradientBuckets {
 public:
  /// `gradients` follow the graph's parameters.
  GradientBuckets(Group& group, const Graph& graph, std::vector<Tensor>* gradients);

  /// After each stage, with the parameters to which no later one adds.
  void Take(const std::vector<size_t>& params);
  /// Afterwards the gradients are the sums. One that a layer did not give counts as 0.
  void Finish();

 private:
  void Send();

  Group& group_;
  std::vector<Tensor> values_;
  std::vector<Tensor>& gradients_;
  size_t capacity_;  // In elements, as is the next.
  size_t filled_ = 0;
  std::vector<size_t> bucket_;
};

/// Makes what training Forwards left the same in every process: each gain the largest, and each
/// statistic of one share the mean over all.
void JoinPending(const Share& share, Pending* pending);

/// Makes the losses, the hits and the count one number each, which after the group's FinishSums is
/// that of the whole batch.
void StartSumOfScores(Group& group, Score* score);

/// Gives every process's net the first one's values, training state, steps and seed. Nets that are
/// not built alike are refused.
void CopyFromFirstProcess(Group& group, Net* net, uint64_t* seed);

}  // namespace singa
