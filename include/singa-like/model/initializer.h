// SINGA's objects that fill a tensor, with its formulas. Random ones follow SetRandSeed.
#pragma once

#include <memory>

#include "singa-like/core/tensor_compat.h"
#include "singa-like/proto/layer.pb.h"

namespace singa {

using InitializerConf = FillerConf;

class Initializer {
 public:
  virtual ~Initializer() = default;

  /// Takes the settings that it uses, whatever their `type`.
  virtual void Setup(const InitializerConf& /*conf*/) {}
  virtual void Fill(Tensor& tensor) = 0;
};

/// The one that `conf.type` names, set up.
std::shared_ptr<Initializer> CreateInitializer(const InitializerConf& conf);

namespace init {

class Constant : public Initializer {
 public:
  explicit Constant(double value = 0) : value_(value) {}

  void Setup(const InitializerConf& conf) override { value_ = conf.value(); }
  void Fill(Tensor& tensor) override { tensor.SetValue(value_); }

 private:
  double value_;
};

class Uniform : public Initializer {
 public:
  explicit Uniform(double low = 0, double high = 1) : low_(low), high_(high) {}

  void Setup(const InitializerConf& conf) override { *this = Uniform(conf.min(), conf.max()); }
  void Fill(Tensor& tensor) override { singa::Uniform(low_, high_, &tensor); }

 private:
  double low_;
  double high_;
};

class Gaussian : public Initializer {
 public:
  explicit Gaussian(double mean = 0, double deviation = 1) : mean_(mean), deviation_(deviation) {}

  void Setup(const InitializerConf& conf) override { *this = Gaussian(conf.mean(), conf.std()); }
  void Fill(Tensor& tensor) override { singa::Gaussian(mean_, deviation_, &tensor); }

 private:
  double mean_;
  double deviation_;
};

/// Fills a matrix uniformly, with the variance 2/(rows + columns).
class Xavier : public Initializer {
 public:
  void Fill(Tensor& tensor) override;
};

/// Fills a matrix from a normal distribution with the variance 2/rows.
class MSRA : public Initializer {
 public:
  void Fill(Tensor& tensor) override;
};

}  // namespace init
}  // namespace singa
