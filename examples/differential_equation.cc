// A net that solves u″ + u = 0 with u(0) = 0 and u′(0) = 1 through its own derivatives. It never
// sees the solution, which is sin t.
#include <iostream>

#include "singa-like/singa.h"

using namespace singa;  // NOLINT(google-build-using-namespace)

/// u(t) = t + t²·net(t) meets both initial conditions, whatever the weights are.
class Solution : public Module {
  Tensor Compute(const Tensor& t) override { return t + Square(t) * out_(Tanh(hidden_(t))); }

  ChildLayer hidden_ = Child("hidden", Dense(24));
  ChildLayer out_ = Child("out", Dense(1));
};

/// Each sample's u depends only on its own t, so the gradient of their sum holds each du/dt.
Tensor Slope(const Tensor& u, const Tensor& t) {
  return Grad(Sum(u, {}), t, {.create_graph = true});
}

int main() try {
  const Tensor t = (Unsqueeze(Arange(41, nullptr, kFloat32), 1) * 0.075).set_requires_grad();
  Solution solution;
  Adam optimizer;
  constexpr int kSteps = 2000;
  for (int step = 0; step < kSteps; ++step) {
    const Tensor u = solution(t);
    const Tensor residual = Slope(Slope(u, t), t) + u;
    ZeroGrad(solution.parameters());
    Backward(Mean(Square(residual)));
    optimizer.Step(solution.parameters(), {.rate_multiplier = 20.0 * (kSteps - step) / kSteps});
  }

  const NoGrad evaluating;
  const double error = Max(Abs(solution(t) - Sin(t))).Item();
  fmt::print("largest distance from sin t on [0, 3]: {:.4f}\n", error);
  return error < 0.02 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
