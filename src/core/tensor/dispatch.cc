#include "core/tensor/dispatch.h"

#include "core/tensor/layout.h"

namespace singa {

void RequireSameDevice(const char* op, std::initializer_list<Argument> arguments) {
  const Argument& first = *arguments.begin();
  for (const Argument& other : arguments) {
    if (other.tensor.empty()) {
      Require(other.optional, "{}: {} is an empty tensor", op, other.name);
      continue;
    }
    const Device& a = *first.tensor.device();
    const Device& b = *other.tensor.device();
    Require(SameMemorySpace(a, b), "{}: {} is on {} but {} is on {}{}; move one with ToDevice", op,
            first.name, a.name(), other.name, a.name() == b.name() ? "another Device for " : "",
            b.name());
  }
}

void RequireAlike(const char* op, std::initializer_list<Argument> arguments) {
  RequireSameDevice(op, arguments);
  const Argument& first = *arguments.begin();
  for (const Argument& other : arguments) {
    Require(other.tensor.empty() || other.tensor.data_type() == first.tensor.data_type(),
            "{}: {} is {} but {} is {}; convert one with AsType", op, first.name,
            Name(first.tensor.data_type()), other.name, Name(other.tensor.data_type()));
  }
}

void RequireFloating(const char* op, std::initializer_list<Argument> arguments) {
  RequireAlike(op, arguments);
  const Argument& first = *arguments.begin();
  Require(IsFloating(first.tensor.data_type()),
          "{}: {} must be float32 or float64, got {}; convert it with AsType", op, first.name,
          Name(first.tensor.data_type()));
}

void RequireShape(const char* op, const Argument& argument, const Shape& shape) {
  if (argument.optional && argument.tensor.empty()) return;
  Require(argument.tensor.shape() == shape, "{}: {} must have the shape {}, got {}", op,
          argument.name, shape, argument.tensor.shape());
}

void RequireWritable(const char* op, const Tensor* out) {
  Require(out != nullptr && !out->empty(), "{}: the destination is an empty tensor", op);
  Require(!IsBroadcast(*out), "{}: cannot write to a broadcast view; Clone it first", op);
}

}  // namespace singa
