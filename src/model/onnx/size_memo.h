#pragma once

#include <algorithm>

#include "model/onnx/program.h"

namespace singa::onnx {

/// Exporters spell sizes out in hundreds of small nodes. Those whose shapes are the same as in the
/// last run take their results from it.
class SizeMemo {
 public:
  SizeMemo(std::shared_ptr<const Tensors> last, size_t value_count)
      : last_(std::move(last)), states_(value_count) {}

  void NoteConstant(size_t value) { states_[value] = kConstant; }

  /// Gives the step's outputs their values, if it can.
  bool Recall(const Step& step, std::vector<Value>& values) {
    const auto is_kept = [&](size_t value) { return value != kAbsent && !(*last_)[value].empty(); };
    if (!last_ || Least(step) < kAsBefore || !std::ranges::all_of(step.outputs, is_kept))
      return false;
    for (const size_t value : step.outputs) {
      values[value].tensor = (*last_)[value];
      states_[value] = kAsBefore;
    }
    return true;
  }

  /// Takes a small result of a step that has run.
  void Note(const Step& step, size_t value, const Tensor& result) {
    const bool measures = step.Is("Shape") || step.Is("Size");
    if (!measures && Least(step) == kOfData) return;
    const auto same = [&](const Tensor& before) {
      return !before.empty() && before.shape() == result.shape() &&
             std::equal(result.data<int64_t>(), result.data<int64_t>() + result.Size(),
                        before.data<int64_t>());
    };
    states_[value] = measures && last_ && same((*last_)[value]) ? kAsBefore : kNew;
    if (states_[value] == kNew) news_.emplace_back(value, result);
  }

  /// What the next run is to start from, or null if that has not changed.
  std::shared_ptr<const Tensors> Next() const {
    if (news_.empty()) return nullptr;
    auto next = std::make_shared<Tensors>(states_.size());
    for (size_t value = 0; value < states_.size(); ++value) {
      if (states_[value] == kAsBefore) (*next)[value] = (*last_)[value];
    }
    for (const auto& [value, result] : news_) (*next)[value] = result;
    return next;
  }

 private:
  enum State : uint8_t { kOfData, kNew, kAsBefore, kConstant };

  State Least(const Step& step) const {
    State least = step.op != nullptr && step.addends.empty() ? kConstant : kOfData;
    for (const size_t value : step.inputs) {
      if (value != kAbsent) least = std::min(least, states_[value]);
    }
    return least;
  }

  std::shared_ptr<const Tensors> last_;
  std::vector<State> states_;
  std::vector<std::pair<size_t, Tensor>> news_;
};

}  // namespace singa::onnx
