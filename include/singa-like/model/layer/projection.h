#pragma once

#include <functional>
#include <optional>
#include <string>

#include "singa-like/model/module.h"

namespace singa::internal {

/// A dense layer within attention or a transformer, and its low-rank change if it has one.
class Projection {
 public:
  /// Adds a child to the module, and sets it up for samples of that shape.
  using AddChild = std::function<ChildLayer(const std::string&, const LayerConf&, const Shape&)>;

  Projection() = default;
  /// `lora` is null for none. Its two matrices are the children "name.lora_a" and "name.lora_b".
  Projection(const AddChild& add, const std::string& name, const LayerConf& dense, const Shape& in,
             const LoraConf* lora);

  Tensor operator()(const Tensor& x) const;

 private:
  struct Change {
    ChildLayer a, b;
    double scale;
  };

  ChildLayer dense_;
  std::optional<Change> change_;
};

}  // namespace singa::internal
