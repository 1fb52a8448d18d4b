// A layer with no Backward. It is part of a net that learns which of an image's channels is
// the brightest.
#include <iostream>

#include "singa-like/singa.h"

using namespace singa;  // NOLINT(google-build-using-namespace)

/// Scales each channel by a gate that is computed from all channels' means.
class SqueezeExcite : public Module {
  void Build(const Shape& in) override {
    squeeze_ = Child("squeeze", Dense(in[0] / 4));
    excite_ = Child("excite", Dense(in[0]));
  }
  Tensor Compute(const Tensor& x) override {
    const Tensor gate = Sigmoid(excite_(ReLU(squeeze_(Mean(x, {2, 3})))));
    return x * Unsqueeze(gate, {2, 3});
  }
  ChildLayer squeeze_, excite_;
};

int main() try {
  RegisterLayer<SqueezeExcite>("squeeze_excite");
  Net net(Shape{3, 4, 4});
  LayerConf gate;
  gate.set_name("gate");
  gate.set_type("squeeze_excite");
  net.Add(std::make_shared<Convolution>(16, 1), {});
  net.Add(gate);
  net.Add(std::make_shared<Dense>(3), {});
  OptimizerConf adam;
  adam.set_type("adam");
  adam.set_learning_rate(0.01);
  net.Compile(CreateOptimizer(adam), CreateLoss());

  Tensor images({256, 3, 4, 4});
  const auto draw = [&] {
    Gaussian(0, 1, &images);
    return ArgMax(Mean(images, {2, 3}), 1);
  };
  for (int step = 0; step < 300; ++step) net.TrainOnBatch(images, draw());

  // The model file holds the children's weights, as "gate.squeeze.weight" and so on.
  const Net loaded = LoadNetFromBytes(SaveNetToBytes(net)).net;
  const double accuracy = loaded.Evaluate(images, draw()).accuracy.value_or(0);
  fmt::print("accuracy on new images: {:.1f}%\n", 100 * accuracy);
  return accuracy > 0.9 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
