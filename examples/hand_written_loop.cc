// Trains three layers without a Net: Setup, Forward, Backward and the update are all in sight.
// The task is to tell whether a point lies inside a circle.
#include <singa-like/singa.h>

#include <iostream>
#include <ranges>

using singa::Tensor;

namespace {

// Points of the square [−1, 1)², and 1 for those inside the circle that covers half of it.
std::pair<Tensor, Tensor> Draw(size_t count) {
  Tensor points({count, 2});
  singa::Uniform(-1, 1, &points);
  return {points, (Sum(Square(points), 1) < 0.637).AsType(singa::kInt)};
}

}  // namespace

int main() try {
  std::vector<std::shared_ptr<singa::Layer>> layers;
  singa::Shape shape = {2};  // Of one sample.
  for (const auto& [type, outputs] : {std::pair{"dense", 32}, {"relu", 0}, {"dense", 2}}) {
    singa::LayerConf conf;
    conf.set_name(type + std::to_string(layers.size()));
    if (outputs > 0) conf.mutable_dense_conf()->set_num_output(outputs);
    layers.push_back(singa::CreateLayer(type));
    layers.back()->Setup(shape, conf);
    shape = layers.back()->GetOutputSampleShape();
  }
  const auto forward = [&](singa::Phase phase, Tensor x) {
    for (const auto& layer : layers) x = layer->Forward(phase, x);
    return x;
  };

  singa::SoftmaxCrossEntropy loss;
  singa::Adam adam;
  for (int step = 0; step < 500; ++step) {
    const auto [x, labels] = Draw(64);
    const double mean_loss = loss.Evaluate(singa::kTrain, forward(singa::kTrain, x), labels);
    if (step % 100 == 0) std::cout << "step " << step << ": loss " << mean_loss << '\n';

    Tensor gradient = loss.Backward() / x.shape(0);  // Of the batch's mean.
    for (const auto& layer : layers | std::views::reverse) {
      auto [input_gradient, param_gradients] = layer->Backward(singa::kTrain, gradient);
      std::vector<Tensor> values = layer->param_values();  // Live views.
      for (size_t i = 0; i < values.size(); ++i) {
        adam.Apply(/*epoch=*/0, /*lr=*/0.01F, layer->param_names()[i], param_gradients[i],
                   values[i]);
      }
      gradient = input_gradient;
    }
  }

  const auto [x, labels] = Draw(2000);
  const double accuracy = singa::Accuracy().Evaluate(forward(singa::kEval, x), labels);
  std::cout << "accuracy on new points: " << accuracy << '\n';
  return accuracy > 0.95 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
