// Prints as JSON how many operations THREADS threads complete in a second, in multiply-adds of one
// type, or how many bytes they read. peak.py compiles it for the instruction set in use.
#include <omp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <string_view>
#include <utility>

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
constexpr double kWarmUpSeconds = 0.05;
constexpr double kSeconds = 0.15;

// Each of these steps adds kProducts products to every lane of x.
struct Float32 {
  static constexpr int kProducts = 1;
  static void Step(Vector& x, Vector a) { x = a * x + a; }
};

// The others are in assembly, so that the compiler cannot share one product among the chains.
#if defined(__AVX512BF16__)
struct Bfloat16 {
  static constexpr int kProducts = 2;
  static void Step(Vector& x, Vector a) { asm("vdpbf16ps %1, %1, %0" : "+v"(x) : "v"(a)); }
};
#else
using Bfloat16 = Float32;
#endif

#if defined(__AVX2__) || defined(__ARM_FEATURE_DOTPROD)
struct Int8 {
  static constexpr int kProducts = 4;
  static void Step(Vector& x, Vector a) {
#if defined(__AVX512VNNI__)
    asm("vpdpbusd %1, %1, %0" : "+v"(x) : "v"(a));
#elif defined(__AVXVNNI__)
    asm("%{vex%} vpdpbusd %1, %1, %0" : "+x"(x) : "x"(a));
#elif defined(__AVX2__)
    Vector pairs;
    asm("vpmaddubsw %2, %2, %1; vpmaddwd %2, %1, %1; vpaddd %1, %0, %0"
        : "+v"(x), "=&v"(pairs)
        : "v"(a));
#else
    asm("sdot %0.4s, %1.16b, %1.16b" : "+w"(x) : "w"(a));
#endif
  }
};
#else
using Int8 = Float32;
#endif

/// Makes the compiler compute these values.
void Keep(Vector x) {
  [[maybe_unused]] volatile float sink = 0;
  for (int lane = 0; lane < kLanes; ++lane) sink = x[lane];
}

/// Each chain is a variable of its own. Those in an array would be stored to memory at each step.
template <typename Type>
void Repeat(Vector a, auto... chains) {
  for (int step = 0; step < kSteps; ++step) (Type::Step(chains, a), ...);
  Keep((chains + ...));
}

/// Repeats a step, and gives the operations. The compiler may not know the values.
template <typename Type>
double Burst() {
  const volatile float opaque = 0.5F;
  const auto unknown = [&](int /*chain*/) { return Vector{} + opaque; };
  [&]<int... kChain>(std::integer_sequence<int, kChain...>) {
    Repeat<Type>(unknown(0), unknown(kChain)...);
  }(std::make_integer_sequence<int, kChains>());
  return 2.0 * Type::kProducts * kLanes * kChains * kSteps;
}

/// One thread's share of a buffer that is far larger than the caches.
class Reader {
 public:
  explicit Reader(int threads) {
    const size_t cache = std::max(0L, sysconf(_SC_LEVEL3_CACHE_SIZE));
    blocks_ = std::max(kMinBytes, 8 * cache) / threads / kBlockBytes + 1;
    const size_t bytes = blocks_ * kBlockBytes;
    buffer_.reset(static_cast<Vector*>(std::aligned_alloc(kBlockBytes, bytes)));
    if (!buffer_) throw std::bad_alloc();
    madvise(buffer_.get(), bytes, MADV_HUGEPAGE);
    std::memset(buffer_.get(), 1, bytes);  // Untouched pages would all be one page of zeros.
  }

  /// Reads the next block, and gives its bytes.
  double operator()() {
    constexpr size_t kLength = kBlockBytes / sizeof(Vector) / kStreams;
    const Vector* block = buffer_.get() + next_++ % blocks_ * kStreams * kLength;
    std::array<Vector, kStreams> sums{};
    for (size_t i = 0; i < kLength; ++i) {
#pragma GCC unroll 8
      for (size_t stream = 0; stream < kStreams; ++stream) {
        sums[stream] += block[stream * kLength + i];
      }
    }
    for (const Vector& sum : sums) Keep(sum);
    return kBlockBytes;
  }

 private:
  static constexpr size_t kMinBytes = size_t{1} << 30;
  static constexpr size_t kBlockBytes = size_t{2} << 20;  // A huge page.
  // A core prefetches more for several streams than for one.
  static constexpr size_t kStreams = 4;

  std::unique_ptr<Vector, decltype(&std::free)> buffer_{nullptr, std::free};
  size_t blocks_ = 0;
  size_t next_ = 0;
};

/// The amount of work that this thread completes until then.
double AmountUntil(double end, auto& work) {
  double total = 0;
  for (double amount = work(); omp_get_wtime() < end; amount = work()) total += amount;
  return total;
}

/// The amount that all threads complete in a second. Each gets its work from `prepare`.
double Rate(int threads, auto prepare) {
  double start = 0;
  double total = 0;
#pragma omp parallel num_threads(threads) reduction(+ : total)
  {
    auto work = prepare();
#pragma omp barrier
#pragma omp single
    start = omp_get_wtime() + kWarmUpSeconds;
    AmountUntil(start, work);
    total += AmountUntil(start + kSeconds, work);
  }
  return total / kSeconds;
}

/// It is 0 for an unknown limit. A type without instructions of its own has float32's peak.
double Measure(int threads, std::string_view limit) {
  if (limit == "float32") return Rate(threads, [] { return Burst<Float32>; });
  if (limit == "bfloat16") return Rate(threads, [] { return Burst<Bfloat16>; });
  if (limit == "int8") return Rate(threads, [] { return Burst<Int8>; });
  if (limit == "read") return Rate(threads, [threads] { return Reader(threads); });
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  const int threads = argc == 3 ? std::atoi(argv[1]) : 0;
  const double rate = threads > 0 ? Measure(threads, argv[2]) : 0;
  if (rate == 0) {
    std::fputs("usage: peak THREADS float32|bfloat16|int8|read\n", stderr);
    return 2;
  }
  std::printf("{\"per_second\": %g}\n", rate);
  return 0;
}
