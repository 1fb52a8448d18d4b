// Arrays as a kind of data: a file of samples, and one of their labels.
#include "data/formats.h"
#include "data/image/looks.h"
#include "data/image/sample.h"

namespace singa {
namespace {

Dataset LoadArrays(const SourceConf& source, const Shape& sample_shape) {
  const Dataset all = Dataset::Load(source.path(), source.labels(), sample_shape);
  return source.has_limit() ? all.First(source.limit()) : all;
}

void RequireLabelsFile(const SourceConf& source) {
  Require(!source.labels().empty(),
          "{} is an array, which needs labels: the file with each sample's class", source.path());
}

}  // namespace

FittedData FitArrays(const FitRequest& request) {
  NetConf inputs;
  inputs.mutable_input()->Add(request.inputs.begin(), request.inputs.end());
  const Dataset samples = LoadArrays(request.conf.train(),
                                     request.inputs.empty() ? Shape() : Net(inputs).input_shape());
  RequireLabelsFile(request.conf.train());
  FittedData fitted = {samples, request.Split(samples.targets())};
  *fitted.info.mutable_class_name() = request.conf.class_name();
  if (request.conf.has_resize()) {
    At("data.resize has no use", [&] { RequireImageShape(samples.sample_shape()); });
    fitted.info.set_resize(request.conf.resize());
  }
  if (request.conf.has_image()) {
    At("data.image has no use", [&] { RequireImageShape(samples.sample_shape()); });
    *fitted.info.mutable_image() = request.conf.image();
  }
  if (request.classifies && request.conf.augment().flip()) {
    const auto& names = request.conf.class_name();
    WarnOfMirroring(samples, std::vector(names.begin(), names.end()));
  }
  return fitted;
}

Dataset ReadArrays(const ReadRequest& request) {
  Dataset samples = LoadArrays(request.source, request.net.input_shape());
  if (request.with_targets) RequireLabelsFile(request.source);
  return samples;
}

}  // namespace singa
