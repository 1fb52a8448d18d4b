#include "singa-like/model/filler.h"

#include <array>
#include <cmath>

#include "model/settings.h"

namespace singa {
namespace {

// The n of xavier and msra.
double Fan(const FillerConf& conf, const Tensor& out) {
  const auto size = static_cast<double>(out.Size());
  const double in = out.nDim() < 2 ? size : size / out.shape(0);
  const double fan_out = out.nDim() < 2 ? size : size / out.shape(1);
  if (conf.variance_norm() == FillerConf::AVERAGE) return (in + fan_out) / 2;
  return conf.variance_norm() == FillerConf::FAN_IN ? in : fan_out;
}

struct FillerType {
  std::string_view name;
  std::vector<std::string_view> settings;
  void (*fill)(const FillerConf&, const RandomKey&, Tensor*);
};

const std::array<FillerType, 5> kFillerTypes = {{
    {"constant",
     {"type", "value"},
     [](const auto& conf, const auto& /*key*/, Tensor* out) { out->SetValue(conf.value()); }},
    {"uniform",
     {"type", "min", "max"},
     [](const auto& conf, const auto& key, Tensor* out) {
       Uniform(conf.min(), conf.max(), out, key);
     }},
    {"gaussian",
     {"type", "mean", "std"},
     [](const auto& conf, const auto& key, Tensor* out) {
       Gaussian(conf.mean(), conf.std(), out, key);
     }},
    {"xavier",
     {"type", "variance_norm"},
     [](const auto& conf, const auto& key, Tensor* out) {
       const double bound = std::sqrt(3 / Fan(conf, *out));
       Uniform(-bound, bound, out, key);
     }},
    {"msra",
     {"type", "variance_norm"},
     [](const auto& conf, const auto& key, Tensor* out) {
       Gaussian(0, std::sqrt(2 / Fan(conf, *out)), out, key);
     }},
}};

}  // namespace

void Fill(const FillerConf& conf, const RandomKey& key, Tensor* out) {
  const FillerType& type = FindType(kFillerTypes, conf.type(), "filler");
  RequireFinite(conf);
  RequireOnly(conf, type.settings, fmt::format("a {} filler", type.name));
  if (out->Size() > 0) type.fill(conf, key, out);
}

FillerConf ConstantFiller(double value) {
  FillerConf conf;
  conf.set_value(value);
  return conf;
}

FillerConf GaussianFiller(double deviation) {
  FillerConf conf;
  conf.set_type("gaussian");
  conf.set_std(deviation);
  return conf;
}

FillerConf MsraFiller() {
  FillerConf conf;
  conf.set_type("msra");
  return conf;
}

}  // namespace singa
