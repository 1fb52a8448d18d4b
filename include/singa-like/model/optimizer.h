#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "singa-like/core/tensor.h"
#include "singa-like/proto/layer.pb.h"

namespace singa {

class PowerIteration;

/// Where training stands, for the learning rate.
struct Progress {
  int epoch = 0;
  double rate_multiplier = 1;  ///< A Schedule's value.
};

namespace internal {
struct ParamGradient {
  std::string name;
  Tensor value;
  Tensor gradient;
};
}  // namespace internal

/// Changes parameters by their gradients. To write one, override the first Apply.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  virtual void Setup(const OptimizerConf& conf);
  const OptimizerConf& conf() const { return conf_; }

  /// Gives the parameter `name` its settings. A Net does this for its parameters.
  virtual void Register(const std::string& name, const ParamSpec& spec);

  /// The learning rate as a function of the epoch, in place of the one in the settings.
  void SetLearningRateGenerator(std::function<double(int)> generator);
  double GetLearningRate(int epoch) const;

  /// One step for one parameter, whose state is kept under `name`.
  virtual void Apply(int epoch, float lr, const std::string& name, Tensor& grad, Tensor& value,
                     int step = -1) = 0;
  /// The same at the rate that GetLearningRate gives.
  void Apply(int epoch, const std::string& name, Tensor& grad, Tensor& value, int step = -1);

  /// One step for all those of the leaves that have a grad(), which it leaves as it is. Each one's
  /// state and count of steps are kept under its KeyOf.
  void Step(const std::vector<Tensor>& leaves, const Progress& progress = {});
  static std::string KeyOf(const Tensor& leaf);

  /// Rebinds `grad` to itself with the parameter's regularizer added and its constraint applied. An
  /// Apply of your own calls this first.
  void ApplyRegularizerConstraint(int epoch, const std::string& name, const Tensor& value,
                                  Tensor& grad, int step = -1);

  /// Live views of what it keeps for a parameter, by name. They start as
  /// zeros and follow the parameter's device and type. A checkpoint stores them.
  virtual std::map<std::string, Tensor> State(const std::string& name, const Tensor& value);
  /// The steps taken, by Step or for a Net.
  uint64_t steps() const { return steps_; }
  void set_steps(uint64_t steps) { steps_ = steps; }

 protected:
  const ParamSpec& spec(const std::string& name) const;
  /// \internal In an Apply that has a `step`: its `lr`, before that was rounded to a float.
  double step_rate() const { return step_rate_; }

  OptimizerConf conf_;

 private:
  friend class BuiltInOptimizer;
  friend struct OptimizerAccess;
  using ParamGradient = internal::ParamGradient;

  // A Net's step has two halves, so that a device can record the second and replay it.

  /// Counts the step and sets its learning rate.
  virtual void BeginStep(const Progress& progress, const std::shared_ptr<Device>& device);
  /// Updates all parameters, unless `halted`, one float64 on their device or empty, is set.
  virtual void FinishStep(std::span<ParamGradient> params, const Tensor& halted);
  /// ApplyRegularizerConstraint, which keeps nothing if `halted` is set.
  void Regularize(ParamGradient* param, const Tensor& halted);
  /// Applies clip_norm.
  void ClipGradients(std::span<ParamGradient> params) const;
  /// The parameter's own or else the optimizer's, or null.
  const RegularizerConf* RegularizerOf(const std::string& name) const;
  PowerIteration& IterationOf(const std::string& name);
  /// The number of this step for the parameter, from 1.
  uint64_t StepOf(const std::string& name) const;
  Tensor& LeafSteps(const std::string& key);

  std::map<std::string, ParamSpec> specs_;
  std::map<std::string, std::shared_ptr<PowerIteration>> iterations_;
  std::map<std::string, Tensor> leaf_steps_;  // A float64 on the host, for State to give out.
  std::function<double(int)> generator_;
  uint64_t revision_ = 0;  // Changes whenever a recording of FinishStep would go stale.
  uint64_t steps_ = 0;
  int step_epoch_ = 0;
  double step_rate_ = 0;
};

/// An optimizer that OptimizerConf names. A step is one pass over all parameters.
class BuiltInOptimizer : public Optimizer {
 public:
  explicit BuiltInOptimizer(const std::string& type);

  /// The type stays as constructed; `conf` may leave it out.
  void Setup(const OptimizerConf& conf) override;
  using Optimizer::Apply;
  /// It ends with the parameter's projection, which takes a matrix to be [inputs, outputs].
  void Apply(int epoch, float lr, const std::string& name, Tensor& grad, Tensor& value,
             int step = -1) override;
  std::map<std::string, Tensor> State(const std::string& name, const Tensor& value) override;

  /// The momentum as a function of the step, from 0, in place of the one in the settings. Apply
  /// gives the function its own `step`.
  void SetMomentumGenerator(std::function<double(int)> generator);

 private:
  struct Kept {
    std::vector<Tensor> state;
    uint64_t applied = 0;  // Calls of Apply.
  };
  void BeginStep(const Progress& progress, const std::shared_ptr<Device>& device) override;
  void FinishStep(std::span<ParamGradient> params, const Tensor& halted) override;
  void GenerateMomentum(int step);
  Kept& KeptFor(const std::string& name, const Tensor& value);
  void UpdateAll(std::span<ParamGradient> params, const Tensor& clock, const Tensor& halted);

  std::map<std::string, Kept> kept_;
  Tensor clock_;
  std::function<double(int)> momentum_generator_;
};

/// g ← g + weight_decay·w; v ← momentum·v + g; w ← w − lr·v
class SGD : public BuiltInOptimizer {
 public:
  SGD() : BuiltInOptimizer("sgd") {}
};

/// As SGD, with w ← w − lr·(g + momentum·v).
class Nesterov : public BuiltInOptimizer {
 public:
  Nesterov() : BuiltInOptimizer("nesterov") {}
};

/// m and v are running means of g and g², corrected for their start at 0; w ← w − lr·m/(√v + δ).
class Adam : public BuiltInOptimizer {
 public:
  Adam() : BuiltInOptimizer("adam") {}
};

/// v ← v + g²; w ← w − lr·g/(√v + δ)
class AdaGrad : public BuiltInOptimizer {
 public:
  AdaGrad() : BuiltInOptimizer("adagrad") {}
};

/// v ← rho·v + (1 − rho)·g²; w ← w − lr·g/(√v + δ), with momentum on request.
class RMSProp : public BuiltInOptimizer {
 public:
  RMSProp() : BuiltInOptimizer("rmsprop") {}
};

/// As Adam, with the largest v so far.
class AMSGrad : public BuiltInOptimizer {
 public:
  AMSGrad() : BuiltInOptimizer("amsgrad") {}
};

/// As Adam, but the decay is w ← w·(1 − lr·weight_decay) and no part of the gradient.
class AdamW : public BuiltInOptimizer {
 public:
  AdamW() : BuiltInOptimizer("adamw") {}
};

std::shared_ptr<Optimizer> CreateOptimizer(const OptimizerConf& conf = {});

}  // namespace singa
