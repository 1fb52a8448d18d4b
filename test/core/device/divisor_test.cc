#include "core/device/divisor.h"

#include <random>

#include "support/testing.h"

namespace singa::test {
namespace {

template <class Unsigned>
void ExpectExactDivision() {
  constexpr Unsigned kLargest = std::numeric_limits<Unsigned>::max() / 2;
  std::vector<Unsigned> numbers = {1, 3, 7, 641, kLargest - 1, kLargest};
  std::mt19937_64 generator(1);
  for (Unsigned power = 2; power <= kLargest; power *= 2)
    numbers.insert(numbers.end(), {power - 1, power, power + 1,
                                   static_cast<Unsigned>(power + (generator() % power))});
  for (const Unsigned d : numbers) {
    const Divisor<Unsigned> divisor(d);
    for (const Unsigned some : numbers) {
      for (const Unsigned n : {some, some / d * d, std::max<Unsigned>(some / d * d, 1) - 1}) {
        ASSERT_EQ(n / divisor, n / d) << n << " / " << d;
        ASSERT_EQ(n % divisor, n % d) << n << " % " << d;
      }
    }
  }
}

TEST(Divisor, IsExactUpToHalfOfItsTypesRange) {
  ExpectExactDivision<uint32_t>();
  ExpectExactDivision<uint64_t>();
}

}  // namespace
}  // namespace singa::test
