#pragma once

#include <string>
#include <vector>

#include "property/dice.h"
#include "singa-like/model/net.h"

namespace singa::test {

/// An input of type int32 holds ids below this.
constexpr size_t kRandomVocabulary = 11;

/// Grows a random net block by block. Each layer is valid by construction, so a refusal is a fault.
class NetBuilder {
 public:
  /// Draws the inputs: images, rows, sequences or tokens, and sometimes a second one.
  explicit NetBuilder(Dice* dice);

  /// Adds a layer, a chain that can be fused, or branches that meet again.
  void AddBlock();
  /// Ends the net with a dense layer of `outputs`, which `any_shape` may leave out, and then a
  /// layer of the type `link` unless that is null. Some layers may be frozen.
  NetConf Finish(size_t outputs, bool any_shape, const char* link);

 private:
  struct Value {
    std::string name;
    Shape shape;
  };

  /// Adds the layer that `settings` expands to, and gives its first output.
  Value Add(const std::string& settings, const std::vector<Value>& inputs);
  /// Output k of the layer whose first is given.
  Value Output(const Value& first, size_t k);
  /// An earlier value of x's shape, perhaps x itself.
  Value Alike(const Value& x);

  // Settings, with no choice left in them.
  std::string ConvolutionFor(const Shape& image);
  std::string LinearFor(const Shape& sample);
  std::string PoolingFor(const Shape& image);

  // Blocks.
  Value Pointwise(const Value& x);
  Value Recurrent(const Value& x);
  Value Attentive(const Value& x);
  Value Chain(const Value& x);
  Value Rearranged(const Value& x);
  Value Siamese(const Value& x);
  Value Sliced(const Value& x);
  Value Forked(const Value& x);
  Value Joined(const Value& a, const Value& b);

  Dice& dice_;
  Net net_;  // Works out the shapes.
  std::vector<Value> values_;
  Value last_;
};

}  // namespace singa::test
