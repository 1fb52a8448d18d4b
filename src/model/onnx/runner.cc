#include <algorithm>

#include "core/device/dry_device.h"
#include "model/onnx/program.h"
#include "model/onnx/size_memo.h"
#include "singa-like/core/platform.h"

namespace singa::onnx {

// Sizes are computed on the host, also where the data is elsewhere, so that nothing waits for them.
class Program::Runner {
 public:
  Runner(const Program& program, std::vector<Value> given, std::shared_ptr<Device> device,
         SizeMemo& memo)
      : opset_(program.opset_),
        memo_(memo),
        values_(std::move(given)),
        device_(std::move(device)),
        host_(device_->is_host() ? device_ : Platform::GetDefaultDevice()) {
    values_.resize(program.value_count_);
    for (const auto& [value, tensor] : program.constants_) {
      values_[value].tensor = tensor;
      memo_.NoteConstant(value);
    }
  }

  Tensors Run(const Block& block) {
    for (const Step& step : block.steps) {
      try {
        if (!memo_.Recall(step, values_)) Take(step);
      } catch (Error& error) {
        error.AddPlace(PlaceOf(*step.node));
        throw;
      }
      for (const size_t value : step.last_reads) values_[value] = {};
    }
    Tensors outputs;
    outputs.reserve(block.outputs.size());
    for (const size_t value : block.outputs) outputs.push_back(values_[value].tensor);
    return outputs;
  }

 private:
  static constexpr size_t kSmall = 4096;

  // Its size up to just beyond kSmall. An empty tensor may still have long axes.
  static size_t Bulk(const Tensor& x) {
    size_t bulk = 1;
    for (const size_t size : x.shape())
      bulk = std::min(bulk * std::clamp<size_t>(size, 1, kSmall + 1), kSmall + 1);
    return bulk;
  }
  static bool IsSmall(const Tensor& x) {
    return x.empty() || (x.device()->is_host() && Bulk(x) <= kSmall);
  }

  void Take(const Step& step) {
    Call c = {.node = *step.node,
              .opset = opset_,
              .device = device_,
              .host = host_,
              .ending = step.ending};
    c.inputs.reserve(step.inputs.size());
    for (const size_t value : step.inputs)
      c.inputs.push_back(value == kAbsent ? Value() : values_[value]);
    for (const size_t value : step.addends) c.addends.push_back(values_[value].tensor);
    const bool small =
        std::ranges::all_of(c.inputs, [&](const Value& v) { return IsSmall(v.tensor); });
    const bool rehearsing = IsDry(*device_);
    if (rehearsing) c.turns_left = &turns_left_;
    if (small && !rehearsing) c.device = host_;
    Tensors outputs =
        step.op != nullptr ? step.op->run(c) : Run(step.branches[c.Number(0, 0) != 0 ? 0 : 1]);
    if (rehearsing && small && step.op != nullptr && IsCheap(c, outputs)) {
      c.device = host_;
      outputs = step.op->run(c);
    }
    for (size_t k = 0; k < std::min(outputs.size(), step.outputs.size()); ++k) {
      if (step.outputs[k] == kAbsent) continue;
      if (!outputs[k].empty() && IsSmall(outputs[k])) memo_.Note(step, step.outputs[k], outputs[k]);
      values_[step.outputs[k]].tensor = std::move(outputs[k]);
    }
  }

  // Whether a rehearsal can afford to compute what it has tried, as sizes may depend on it.
  bool IsCheap(const Call& c, const Tensors& outputs) {
    const std::string& op = c.node.op_type();
    if (op.find("Conv") != std::string::npos || op.ends_with("Pool") || op == "Einsum" ||
        op == "Attention")
      return false;
    size_t count = 0;
    for (const Tensor& y : outputs) count += Bulk(y);
    if (count > kSmall || count > values_left_) return false;
    values_left_ -= count;
    return true;
  }

  int64_t opset_;
  SizeMemo& memo_;
  std::vector<Value> values_;
  std::shared_ptr<Device> device_, host_;
  size_t turns_left_ = size_t{1} << 16U;
  size_t values_left_ = size_t{1} << 20U;
};

Tensors Program::Run(std::vector<Value> given, const std::shared_ptr<Device>& device) const {
  std::unique_lock lock(sizes_mutex_);
  SizeMemo memo(IsDry(*device) ? nullptr : sizes_, value_count_);
  lock.unlock();
  Tensors outputs = Runner(*this, std::move(given), device, memo).Run(main_);
  if (auto next = memo.Next(); next && !IsDry(*device)) {
    lock.lock();
    sizes_ = std::move(next);
  }
  return outputs;
}

}  // namespace singa::onnx
