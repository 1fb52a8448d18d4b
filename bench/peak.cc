// Prints the float32 multiply-add rate of THREADS threads, as JSON. peak.py compiles it for the
// instruction set in use.
#include <omp.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace {

// There are more independent chains than latency × units, and fewer than registers.
#if defined(__AVX512F__)
constexpr int kLanes = 16;
constexpr int kChains = 24;
#elif defined(__AVX__)
constexpr int kLanes = 8;
constexpr int kChains = 12;
#elif defined(__aarch64__)
constexpr int kLanes = 4;
constexpr int kChains = 24;
#else
constexpr int kLanes = 4;
constexpr int kChains = 12;
#endif
using Vector [[gnu::vector_size(kLanes * sizeof(float))]] = float;

constexpr int kSteps = 1 << 18;
constexpr double kBurstFlops = 2.0 * kLanes * kChains * kSteps;
constexpr double kWarmUpSeconds = 0.05;
constexpr double kSeconds = 0.15;

/// Iterates x ← a·x + a. The compiler may neither know `a` nor drop the result.
void Burst() {
  volatile float opaque = 0.5F;
  const Vector a = Vector{} + opaque;
  std::array<Vector, kChains> chains;
  for (Vector& x : chains) x = Vector{} + opaque;
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 24
    for (Vector& x : chains) x = a * x + a;
  }
  for (const Vector& x : chains) {
    for (int lane = 0; lane < kLanes; ++lane) opaque = x[lane];
  }
}

/// The FLOPs that this thread completes until then.
double FlopsUntil(double end) {
  double flops = 0;
  for (Burst(); omp_get_wtime() < end; Burst()) flops += kBurstFlops;
  return flops;
}

}  // namespace

int main(int argc, char** argv) {
  const int threads = argc == 2 ? std::atoi(argv[1]) : 0;
  if (threads < 1) {
    std::fputs("usage: peak THREADS\n", stderr);
    return 2;
  }
  const double start = omp_get_wtime() + kWarmUpSeconds;
  double flops = 0;
#pragma omp parallel num_threads(threads) reduction(+ : flops)
  {
    FlopsUntil(start);
    flops += FlopsUntil(start + kSeconds);
  }
  std::printf("{\"flops_per_second\": %g}\n", flops / kSeconds);
  return 0;
}
