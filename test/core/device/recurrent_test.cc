#include <array>
#include <cmath>
#include <complex>

#include "core/tensor/recurrent_ops.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

using Complex = std::complex<double>;

// One unit's inputs: four from the input, four from the state, and `previous`.
using UnitInputs = std::array<Complex, 9>;
struct UnitOutputs {
  Complex h, memory;
};

// PyTorch's formulas. They are complex so that an imaginary step gives exact derivatives.
UnitOutputs PlainCell(CellKind kind, const UnitInputs& in) {
  const auto sum = [&](int k) { return in[k] + in[4 + k]; };
  const auto sigmoid = [&](int k) { return 1.0 / (1.0 + std::exp(-sum(k))); };
  if (kind == CellKind::kRelu) return {sum(0).real() > 0 ? sum(0) : 0.0, 0.0};
  if (kind == CellKind::kTanh) return {std::tanh(sum(0)), 0.0};
  if (kind == CellKind::kLstm) {
    const Complex c = sigmoid(1) * in[8] + sigmoid(0) * std::tanh(sum(2));
    return {sigmoid(3) * std::tanh(c), c};
  }
  const Complex n = std::tanh(in[2] + sigmoid(0) * in[6]);
  return {(1.0 - sigmoid(1)) * n + sigmoid(1) * in[8], in[6]};
}

// The derivative of dh·h + carried·(what the next step takes as `previous`) by input k.
double PlainSlope(CellKind kind, UnitInputs in, int k, double dh, double carried) {
  constexpr double kStep = 1e-30;
  in[k] += Complex(0, kStep);
  const UnitOutputs out = PlainCell(kind, in);
  return (dh * out.h + carried * (kind == CellKind::kGru ? out.h : out.memory)).imag() / kStep;
}

class Cells : public DeviceTest {
 protected:
  void Check(CellKind kind, size_t batch, size_t width) {
    SCOPED_TRACE(fmt::format("kind {}, {} x {}", static_cast<int>(kind), batch, width));
    const int count = GateCount(kind);
    const Shape units = {batch, width};
    const Shape gates = {batch, count * width};
    const auto random_if = [&](bool wanted, const Shape& shape) {
      return wanted ? Random(shape) : Tensor();
    };
    CellStep step = {kind, Random(gates, -3, 3), random_if(HasMemory(kind), units),
                     random_if(HasMemory(kind), units)};
    CellGradients gradients = {Random(gates), random_if(kind == CellKind::kGru, gates),
                               random_if(HasMemory(kind), units)};
    const Tensor from_state = Random(gates, -3, 3);
    const Tensor dh = Random(units);

    Values h = ValuesOf(dh);
    Values memory = HasMemory(kind) ? ValuesOf(step.previous) : Values(h.size());
    Values carried = HasMemory(kind) ? ValuesOf(gradients.carried) : Values(h.size());
    Values of_input = ValuesOf(step.gates);
    Values of_state = ValuesOf(from_state);
    for (size_t i = 0; i < h.size(); ++i) {  // Each input is replaced by its result.
      const auto at = [&](int k) { return (i / width * count + k) * width + i % width; };
      UnitInputs in = {};
      for (int k = 0; k < count; ++k) in[k] = of_input[at(k)], in[4 + k] = of_state[at(k)];
      in[8] = memory[i];
      for (int k = 0; k < count; ++k) {
        of_input[at(k)] = PlainSlope(kind, in, k, h[i], carried[i]);
        of_state[at(k)] = PlainSlope(kind, in, 4 + k, h[i], carried[i]);
      }
      carried[i] = PlainSlope(kind, in, 8, h[i], carried[i]);
      h[i] = PlainCell(kind, in).h.real();
      memory[i] = PlainCell(kind, in).memory.real();
    }

    Tensor out = Random(units);
    StepCell(from_state, &step, &out);
    StepCellGradient(step, dh, &gradients);
    EXPECT_TRUE(Near(out, h, tolerance()));
    EXPECT_TRUE(Near(gradients.from_input, of_input, tolerance()));
    EXPECT_TRUE(Near(kind == CellKind::kGru ? gradients.from_state : gradients.from_input, of_state,
                     tolerance()));
    if (!HasMemory(kind)) return;
    EXPECT_TRUE(Near(step.memory, memory, tolerance()));
    EXPECT_TRUE(Near(gradients.carried, carried, tolerance()));
  }
};
SINGA_DEVICE_SUITE(Cells);

TEST_P(Cells, MatchAtAwkwardSizes) {
  for (const CellKind kind : {CellKind::kRelu, CellKind::kTanh, CellKind::kLstm, CellKind::kGru}) {
    for (const size_t width : kAwkwardSizes) Check(kind, 2, width);
    Check(kind, 0, 3);
  }
  Check(CellKind::kLstm, 67, 33);  // Enough for two threads.
}

TEST_P(Cells, SaturateAndPassNaN) {
  const Tensor zeros({3, 4}, device(), type());
  CellStep step = {CellKind::kLstm,
                   Make({3, 4}, {1e4, 1e4, 1e4, 1e4, -1e4, -1e4, -1e4, -1e4, 0, kNaN, 0, 0}),
                   Make({3, 1}, {1, 1, 1}), Random({3, 1})};
  Tensor h = Random({3, 1});
  StepCell(zeros, &step, &h);
  EXPECT_TRUE(Near(h, {std::tanh(2), 0, kNaN}, tolerance()));
}

TEST_P(Cells, RejectTensorsThatDoNotFit) {
  Tensor h = Random({2, 3});
  const auto error = [&](CellStep step) {
    return Rejection([&] { StepCell(Random({2, 3}), &step, &h); });
  };
  using testing::HasSubstr;
  EXPECT_THAT(error({CellKind::kLstm, Random({2, 3}), h, h}), HasSubstr("[2, 12]"));
  EXPECT_THAT(error({CellKind::kTanh, Random({2, 3}), h, h}), HasSubstr("takes no previous"));
  EXPECT_THAT(error({CellKind::kTanh, Transpose(Random({3, 2})), {}, {}}), HasSubstr("row-major"));
}

}  // namespace
}  // namespace singa::test
