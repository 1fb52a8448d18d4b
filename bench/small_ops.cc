// Prints, as JSON, the microseconds that small operations take while they are recorded.
#include <algorithm>
#include <chrono>
#include <iostream>

#include "singa-like/singa.h"

namespace {

/// The best of several runs of a hundred.
template <class Work>
double Microseconds(const Work& work) {
  double best = HUGE_VAL;
  for (int run = 0; run < 300; ++run) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 100; ++i) work();
    best = std::min(
        best, std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
                      .count() /
                  100);
  }
  return best;
}

}  // namespace

int main() try {
  using namespace singa;  // NOLINT(google-build-using-namespace)
  const Tensor x = Full({8, 8}, 0.5).set_requires_grad();
  const Tensor y = Full({8, 8}, 0.25).set_requires_grad();
  fmt::print(
      R"({{"add": {}, "multiply": {}, "tanh": {}, "matmul": {}, "sum": {}, "reshape": {}, "index": {}, "backward": {}}})",
      Microseconds([&] { return x + y; }), Microseconds([&] { return x * 2; }),
      Microseconds([&] { return Tanh(x); }), Microseconds([&] { return MatMul(x, y); }),
      Microseconds([&] { return Sum(x, 1); }), Microseconds([&] { return Reshape(x, {4, 16}); }),
      Microseconds([&] { return Index(x, {Range{}, 1}); }),
      Microseconds([&] { Backward(Mean(Tanh(MatMul(x, y)) * x + y)); }));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
