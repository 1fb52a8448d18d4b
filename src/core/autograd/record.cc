// Recording: the thread's mode, nodes, and the part of a Tensor that belongs to them.
#include <algorithm>
#include <atomic>

#include "core/autograd/node.h"
#include "core/tensor/access.h"
#include "core/tensor/layout.h"

namespace singa {

using autograd::GradientHolder;
using autograd::Node;

namespace {

thread_local bool is_recording = true;
thread_local GradMode* innermost_guard = nullptr;

// These have no destructors, so a static tensor may outlive the thread's other variables.
thread_local Node* waiting_nodes = nullptr;
thread_local bool is_destroying = false;

void DestroyNode(Node* node) {
  node->next_to_destroy = std::exchange(waiting_nodes, node);
  if (std::exchange(is_destroying, true)) return;
  while (waiting_nodes != nullptr)
    delete std::exchange(waiting_nodes, waiting_nodes->next_to_destroy);
  is_destroying = false;
}

std::shared_ptr<GradientHolder> HolderOf(const Tensor& x) {
  if (!x.requires_grad()) return nullptr;
  return TensorAccess::NodeOf(x)->outputs[TensorAccess::OutputOf(x)].holder.lock();
}

}  // namespace

bool IsRecording() { return is_recording; }

bool autograd::SetRecording(bool record) { return std::exchange(is_recording, record); }

GradMode::GradMode(bool record)
    : before_(std::exchange(is_recording, record)), outer_(std::exchange(innermost_guard, this)) {}

GradMode::~GradMode() {
  is_recording = before_;
  innermost_guard = outer_;
}

std::shared_ptr<Node> Node::New(std::string_view name) {
  static std::atomic<uint64_t> created = 0;
  std::shared_ptr<Node> node(new Node, DestroyNode);
  node->name = name;
  node->order = ++created;
  return node;
}

void Node::Adopt(Tensor& y) {
  const bool differentiable = !y.empty() && IsFloating(y.data_type());
  TensorAccess::Attach(y, differentiable ? shared_from_this() : nullptr, outputs.size());
  outputs.push_back({y.shape(), y.data_type(), differentiable ? y.device() : nullptr});
}

autograd::Edge autograd::EdgeOf(const Tensor& x) {
  if (!x.requires_grad()) return {};
  return {TensorAccess::NodeOf(x)->shared_from_this(), TensorAccess::OutputOf(x)};
}

uint64_t autograd::IdentityOf(const Tensor& leaf) { return TensorAccess::NodeOf(leaf)->order; }

Tensor& Tensor::set_requires_grad(bool wanted) {
  if (!wanted) node_.reset();
  if (!wanted || node_) return *this;
  Require(!empty() && IsFloating(type_), "only a floating tensor can require a gradient, got {}",
          empty() ? "an empty one" : Name(type_));
  Node::New("leaf")->Adopt(*this);
  return RetainGrad();
}

bool Tensor::is_leaf() const { return !node_ || node_->inputs.empty(); }

Tensor& Tensor::RetainGrad() {
  Require(requires_grad(), "RetainGrad: this tensor does not require a gradient");
  std::shared_ptr<GradientHolder> holder = HolderOf(*this);
  if (!holder) {
    holder = std::make_shared<GradientHolder>();
    holder->node = node_->shared_from_this();
    holder->strides = DenseStrides(*this);
    node_->outputs[output_].holder = holder;
  }
  node_ = {holder, holder->node.get()};
  return *this;
}

Tensor Tensor::grad() const {
  const auto holder = HolderOf(*this);
  if (!holder) return {};
  const std::scoped_lock lock(holder->mutex);
  return holder->gradient;
}

void Tensor::set_grad(const Tensor& gradient) const {
  const auto holder = HolderOf(*this);
  if (!holder) {
    return Require(gradient.empty(), "only a leaf that requires a gradient can be given one");
  }
  Require(gradient.empty() || gradient.shape() == shape_,
          "the gradient of a tensor of the shape {} must have that shape, got {}", shape_,
          gradient.shape());
  Tensor conformed = gradient.empty() ? gradient : gradient.To(device()).AsType(type_);
  const std::scoped_lock lock(holder->mutex);
  std::swap(holder->gradient, conformed);
}

Tensor Tensor::Detach() const {
  Tensor plain = *this;
  plain.node_.reset();
  return plain;
}

void ZeroGrad(const std::vector<Tensor>& leaves) {
  for (const Tensor& leaf : leaves) leaf.set_grad({});
}

Tensor SavedTensor::operator*() const {
  Require(tensor_.version() == version_,
          "a tensor of the shape {} that it needs was changed in place after it was used; change a "
          "copy instead, or change it after the backward pass",
          tensor_.shape());
  Tensor tensor = tensor_;
  if (const auto producer = producer_.lock(); producer && IsFloating(tensor.data_type()))
    TensorAccess::Attach(tensor, producer, output_);
  return tensor;
}

Operation::Operation(std::string_view name, const std::vector<Tensor>& inputs) {
  if (std::ranges::none_of(inputs, &Tensor::requires_grad) || !Begin(name, inputs.size())) return;
  for (const Tensor& x : inputs) AddInput(x);
}

bool Operation::Begin(std::string_view name, size_t inputs) {
  if (!is_recording) return false;
  auto node = Node::New(name);
  node->inputs.reserve(inputs);
  node_ = std::move(node);
  is_recording = false;
  outer_guard_ = innermost_guard;
  return true;
}

void Operation::AddInput(const Tensor& x) { node_->inputs.push_back(autograd::EdgeOf(x)); }

void Operation::End() {
  node_.reset();
  // If guards that began during the pause still live, the recording resumes when they end.
  bool* resumed = &is_recording;
  for (GradMode* guard = innermost_guard; guard != nullptr && guard != outer_guard_;
       guard = guard->outer_)
    resumed = &guard->before_;
  *resumed = true;
}

bool Operation::wants(size_t input) const { return node_ && node_->inputs.at(input).node; }

SavedTensor Operation::Save(const Tensor& x, bool needed) {
  SavedTensor saved;
  if (!node_ || !needed) return saved;
  node_->saves = true;
  saved.tensor_ = x;
  saved.version_ = x.version();
  auto [node, output] = autograd::EdgeOf(x);  // Which does not own x's gradient.
  TensorAccess::Attach(saved.tensor_, std::move(node), output);
  return saved;
}

SavedTensor Operation::SaveOutput(const Tensor& y, size_t k) {
  SavedTensor saved = Save(y);
  saved.producer_ = node_;
  saved.output_ = k;
  return saved;
}

void Operation::FirstOrderOnly() {
  if (node_) node_->first_order_only = node_->saves = true;
}

void Operation::Finish(std::span<Tensor> outputs, Derivative derivative) {
  node_->derivative = std::move(derivative);
  for (Tensor& y : outputs) node_->Adopt(y);
  End();
}

std::vector<Tensor> Operation::Results(std::vector<Tensor> outputs, Derivative derivative) {
  if (node_) Finish(outputs, std::move(derivative));
  return outputs;
}

}  // namespace singa
