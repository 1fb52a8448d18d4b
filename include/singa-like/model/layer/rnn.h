#pragma once

#include <string>
#include <vector>

#include "singa-like/model/layer.h"

namespace singa {

/// Stacks of ReLU, tanh, LSTM or GRU cells over [N, T, F] or [N, 1, T, F]. The output is
/// [N, T, directions·H], or each direction's last state, [N, directions·H]. With `channels_first`
/// a sequence is [N, F, T].
///
/// The state h, and an LSTM's c, are [N, stacks·directions, H]. They start as zeros unless they are
/// given as further inputs, and `return_state` makes their last values further outputs.
///
/// The formulas and the parameters' names, shapes and order are PyTorch's: for each stack and
/// direction, weight_ih [G·H, inputs], weight_hh [G·H, H], bias_ih and bias_hh [G·H], with G gates.
class RNN : public Layer {
 public:
  RNN() : Layer("rnn") {}

  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override;
  /// T may differ from that of Setup.
  const Tensor Forward(int flag, const Tensor& x) override;
  const Gradients Backward(int flag, const Tensor& dy) override;
  void Setup(const std::vector<Shape>& in_samples, const LayerConf& conf) override;
  const std::vector<Tensor> Forward(int flag, const std::vector<Tensor>& inputs) override;
  const MultiGradients Backward(int flag, const std::vector<Tensor>& grads) override;
  using Layer::GetOutputSampleShape;
  const Shape GetOutputSampleShape(int k) override;
  size_t output_count() const override;
  LayerTraits traits() const override;
  double flops() const override;

  size_t input_size() const { return weight_ih().shape(1); }
  size_t hidden_size() const { return conf().rnn_conf().hidden_size(); }
  size_t num_stacks() const { return conf().rnn_conf().num_stacks(); }
  size_t num_directions() const { return num_directions_; }
  double dropout() const { return conf().rnn_conf().dropout(); }
  bool return_sequences() const { return conf().rnn_conf().return_sequences(); }
  const std::string& input_mode() const { return conf().rnn_conf().input_mode(); }
  const std::string& direction() const { return conf().rnn_conf().direction(); }
  const std::string& rnn_mode() const { return conf().rnn_conf().rnn_mode(); }

  const Tensor& weight_ih(size_t stack = 0, bool reverse = false) const;
  const Tensor& weight_hh(size_t stack = 0, bool reverse = false) const;
  const Tensor& bias_ih(size_t stack = 0, bool reverse = false) const;
  const Tensor& bias_hh(size_t stack = 0, bool reverse = false) const;

 private:
  /// The place of that weight_ih among the parameters.
  size_t FirstParam(size_t stack, bool reverse) const;
  Shape OutputShape(size_t batch, size_t steps) const;
  /// 2 for an LSTM, else 1.
  size_t StateCount() const;
  Shape StateSample() const { return {num_stacks() * num_directions_, hidden_size()}; }
  bool channels_first() const { return conf().rnn_conf().channels_first(); }
  // Between a batch as the layer takes or gives it, and [T, N, F].
  Tensor TimeFirst(const Tensor& x) const;
  Tensor BatchFirst(const Tensor& sequence, const Shape& shape) const;
  // These write over each part of `state`, which is h and c or their gradients, unless that is
  // empty.
  Tensor ForwardAll(int flag, const Tensor& x, const std::vector<Tensor>& state);
  Tensor ForwardStack(int flag, size_t stack, const Tensor& x, const std::vector<Tensor>& state);
  Gradients BackwardAll(const Tensor& dy, const std::vector<Tensor>& state);
  Tensor BackwardStack(size_t stack, const Tensor& dy, const std::vector<Tensor>& state,
                       std::vector<Tensor>* param_gradients);

  size_t num_directions_ = 1;
  bool takes_state_ = false;
};

}  // namespace singa
