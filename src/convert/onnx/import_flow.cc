#include "convert/onnx/import_flow.h"

#include <algorithm>
#include <utility>

#include "singa-like/core/error.h"

namespace singa::onnx_import {

std::string Describe(const Ints& dims) {
  std::string text;
  for (const int64_t size : dims)
    text += (text.empty() ? "" : ", ") + (size == kBatch ? "N" : std::to_string(size));
  return "[" + text + "]";
}

Flow::Flow(Port port) : port_(std::move(port)), dims_({kBatch}) {
  dims_.insert(dims_.end(), port_.sample.begin(), port_.sample.end());
  if (Product(port_.sample) > 1) runs_.push_back({Product(port_.sample), 1});
}

Flow Flow::Seeing(Port port, Ints dims) {
  Flow flow(std::move(port));
  flow.dims_ = std::move(dims);
  return flow;
}

size_t Flow::batch_axis() const { return std::ranges::find(dims_, kBatch) - dims_.begin(); }

Shape Flow::sample() const {
  Shape shape;
  for (const int64_t size : dims_)
    if (size != kBatch) shape.push_back(size);
  return shape;
}

size_t Flow::Before(size_t axis) const {
  Shape shape = sample();
  shape.resize(axis > batch_axis() ? axis - 1 : axis);
  return Product(shape);
}

std::string Flow::Describe() const { return onnx_import::Describe(dims_); }

Flow Flow::Over(Port port) const {
  Flow flow = *this;
  flow.port_ = std::move(port);
  return flow;
}

Flow Flow::Reshaped(const Ints& dims) const {
  Flow flow = *this;
  flow.dims_ = dims;
  Require(std::ranges::count(dims, kBatch) == 1 && Product(flow.sample()) == Product(sample()) &&
              flow.Before(flow.batch_axis()) == Before(batch_axis()),
          "going from {} to {} does not keep the samples apart", Describe(), flow.Describe());
  return flow;
}

Flow Flow::Transposed(const std::vector<size_t>& axes) const {
  std::vector<std::vector<Run>> of_axis(rank());
  std::vector<Run> rest(runs_.rbegin(), runs_.rend());
  for (size_t axis = 0; axis < rank(); ++axis) {
    for (size_t left = dims_[axis] == kBatch ? 1 : dims_[axis]; left > 1;) {
      Run& run = rest.back();
      const size_t taken = std::min(left, run.size);
      Require(left % taken == 0 && run.size % taken == 0, "no layer reorders values like this");
      left /= taken;
      run.size /= taken;
      of_axis[axis].push_back({taken, run.stride * run.size});
      if (run.size == 1) rest.pop_back();
    }
  }
  Flow flow = *this;
  flow.dims_.clear();
  flow.runs_.clear();
  for (const size_t axis : axes) {
    flow.dims_.push_back(dims_[axis]);
    for (Run run : of_axis[axis]) {
      if (!flow.runs_.empty() && flow.runs_.back().stride == run.size * run.stride) {
        run.size *= flow.runs_.back().size;
        flow.runs_.pop_back();
      }
      flow.runs_.push_back(run);
    }
  }
  return flow;
}

}  // namespace singa::onnx_import
