// Tells our own classes from a user's subclasses, which may compute something else. Only ours are
// fused, or recorded on a device.
#pragma once

#include <typeinfo>

namespace singa {

class Layer;
class Loss;
class Optimizer;

template <class... Types, class Base>
bool IsExactly(const Base& object) {
  return ((typeid(object) == typeid(Types)) || ...);
}

bool IsBuiltIn(const Layer& layer);
bool IsBuiltIn(const Loss& loss);
bool IsBuiltIn(const Optimizer& optimizer);

}  // namespace singa
