// These tests run in every process of a launch. None may leave a test early, as ASSERT does, while
// the others go on to a collective.
#pragma once

#include <string>
#include <vector>

#include "singa-like/core/group.h"
#include "support/models.h"

namespace singa::test {

class Launched : public testing::Test {
 protected:
  void SetUp() override;

  static Group& world() { return *Group::World(); }
  static size_t rank() { return world().rank(); }
  static size_t processes() { return world().size(); }
  static size_t last() { return processes() - 1; }

  /// float64 values from [−1, 1). Each call gives others, and every process the same.
  Tensor Random(const Shape& shape);
  static Tensor Labels(size_t count, size_t classes = 3);
  static Tensor Part(const Tensor& whole, const Share& share);
  /// Collective: whether this process has the bits that the first one has.
  static testing::AssertionResult SameInAll(const std::vector<Tensor>& tensors);
  static void ExpectNear(const Metrics& actual, const Metrics& expected, double tolerance = 1e-12);

 private:
  unsigned calls_ = 0;
};

/// Compares a net in the group with one that each process trains by itself on whole batches.
class Twins : public Launched {
 protected:
  struct Recipe {
    std::string net;
    std::string optimizer = "type: 'sgd' learning_rate: 0.05 momentum: 0.5 weight_decay: 0.01";
    std::string loss = {};  // NOLINT(readability-redundant-member-init): recipes may omit it
    DataType type = kFloat64;
    bool fuse = true;
  };
  struct Pair {
    Net alone, joined;
    double tolerance;
  };

  static Net Build(const Recipe& recipe, uint64_t seed = 0);
  static Pair PairOf(const Recipe& recipe, bool local_batchnorm = false);
  /// This process's parts of a run of batches: nearly equal ones, a short batch, a batch of one,
  /// and batches of which the first process, or all but the last, get nothing.
  static std::vector<Share> Shares();
  static void ExpectAlike(const Pair& pair);
  /// Trains both on a random batch for each of Shares(), and compares them after each step.
  void ExpectSameTraining(const Recipe& recipe);
};

}  // namespace singa::test
