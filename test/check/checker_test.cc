#include "check/checker.h"

#include <fstream>
#include <regex>

#include "singa-like/core/platform.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

using check::Checker;
using check::OpCase;
using check::Operands;
using check::Rounding;
using testing::AllOf;
using testing::HasSubstr;

class OpCases : public DeviceTest {};
SINGA_DEVICE_SUITE(OpCases);

TEST_P(OpCases, AgreeWithTheCpuInFloat64) {
  Checker checker(device(), check::kModes[type() == kFloat64 ? 0 : 1]);
  for (const OpCase& each : check::AllCases()) {
    if (each.large) continue;
    EXPECT_EQ(checker.Check(each), "") << each.op << ", " << each.shape;
  }
}

TEST(Checker, DerivativesAgreeWithCentralDifferences) {
  constexpr double kStep = 1e-6;
  size_t checked = 0;
  for (const OpCase& each : check::AllCases()) {
    if (each.rounding != Rounding::kDerivatives) continue;
    SCOPED_TRACE(each.op + ", " + each.shape);
    const auto at = [&](double step) {
      Operands make(Platform::GetDefaultDevice(), kFloat64);
      make.set_step(step);
      return std::pair(RunCase(each, make), make.directions());
    };
    const auto [here, directions] = at(0);
    if (directions.empty()) continue;  // It gives its derivatives as results.
    const check::Outcome before = at(-kStep).first;
    const check::Outcome after = at(kStep).first;
    const auto expect = [&](const std::vector<Tensor>& gradients, const Tensor& low,
                            const Tensor& high) {
      double slope = 0;
      for (size_t i = 0; i < gradients.size(); ++i)
        slope += Sum(gradients[i].Detach() * directions[i]);
      EXPECT_NEAR(slope, (high.Item() - low.Item()) / (2 * kStep),
                  1e-6 * std::max(1.0, std::abs(slope)));
    };
    expect(here.first, before.first_sum, after.first_sum);
    expect(here.second, before.second_sum, after.second_sum);
    ++checked;
  }
  EXPECT_GT(checked, 100);
}

/// The names that op functions give their work in a profile, as their source has them.
std::set<std::string> OpsInTheSource() {
  std::set<std::string> names;
  const std::regex call(R"re(\bRun\(\s*"([^"]+)")re");
  for (const auto& file :
       std::filesystem::directory_iterator(SINGA_SOURCE_DIR "/src/core/tensor")) {
    std::ifstream stream(file.path());
    const std::string text(std::istreambuf_iterator<char>(stream), {});
    for (std::sregex_iterator found(text.begin(), text.end(), call), end; found != end; ++found)
      names.insert(found->str(1));
  }
  return names;
}

TEST(Checker, TheCasesReachEveryOp) {
  if (!std::filesystem::exists(SINGA_SOURCE_DIR "/src")) GTEST_SKIP() << "the source is absent";
  Checker checker(std::make_shared<CppCPU>(DeviceOptions{.threads = 2}), check::kModes[1]);
  std::set<std::string> tried;
  for (const OpCase& each : check::AllCases()) {
    if (each.rounding != Rounding::kTraining && each.shape != "[0, 3]" &&
        tried.insert(each.op).second)
      checker.Check(each);
  }
  const std::set<std::string> ops = OpsInTheSource();
  EXPECT_GT(ops.size(), 25);
  EXPECT_THAT(checker.reached(), testing::IsSupersetOf(ops));
}

/// What the checker says of a sum that `spoil` changes on the device, but not in the reference.
std::string Verdict(const std::function<void(Tensor&)>& spoil) {
  const auto device = std::make_shared<CppCPU>();
  return Checker(device, check::kModes[1])
      .Check({"add", "[300]", Rounding::kFew, [&](Operands& make) {
                Tensor sum = make.Random({300}, 1, 2) + 1;
                if (make.device() == device) spoil(sum);
                return std::vector{sum};
              }});
}

TEST(Checker, FindsEachKindOfFault) {
  EXPECT_EQ(Verdict([](Tensor& /*sum*/) {}), "");
  EXPECT_THAT(Verdict([](Tensor& sum) { sum.mutable_data<float>()[299] *= 1.0001F; }),
              AllOf(HasSubstr("element 299"), HasSubstr("1 of 300 are wrong")));
  EXPECT_THAT(Verdict([](Tensor& sum) { SliceRows(sum, 7, 8).SetValue(kNaN); }),
              HasSubstr("element 7 is nan"));
  EXPECT_THAT(Verdict([](Tensor& sum) { sum = SliceRows(sum, 0, 299); }),
              HasSubstr("the shape [299]"));
  EXPECT_THAT(Verdict([](Tensor& /*sum*/) { throw Error("no kernel"); }), HasSubstr("no kernel"));
  EXPECT_THAT(Verdict([runs = 0](Tensor& sum) mutable { sum += runs++ * 1e-6; }),
              HasSubstr("changes when it is computed again"));
}

}  // namespace
}  // namespace singa::test
