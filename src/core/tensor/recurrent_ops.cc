#include "core/tensor/recurrent_ops.h"

#include <array>

#include "core/tensor/dispatch.h"
#include "core/tensor/formulas.h"

namespace singa {
namespace {

constexpr const char* kCellName = "recurrent cell";

// The argument has `gates` values for each of h's, in plain rows. With 0 it must be left out.
void RequireCellRows(const Tensor& h, const Argument& argument, size_t gates) {
  if (gates == 0) {
    return Require(argument.tensor.empty(), "{}: this kind takes no {}", kCellName, argument.name);
  }
  RequireFloating(kCellName, {{"the state", h}, argument});
  RequireShape(kCellName, argument, {h.shape(0), gates * h.shape(1)});
  Require(argument.tensor.is_contiguous(), "{}: {} must be row-major without gaps", kCellName,
          argument.name);
}

void RequireCellStep(const CellStep& step, const Tensor& h) {
  RequireCellRows(h, {"the state", h}, 1);
  RequireCellRows(h, {"gates", step.gates}, GateCount(step.kind));
  RequireCellRows(h, {"previous", step.previous}, HasMemory(step.kind) ? 1 : 0);
  RequireCellRows(h, {"memory", step.memory}, HasMemory(step.kind) ? 1 : 0);
}

template <CellKind kKind>
std::vector<Tensor> GatesOf(const Tensor& rows) {
  return SplitOn(rows, Shape(GateCount(kKind), rows.shape(1) / GateCount(kKind)), 1);
}

template <CellKind kKind>
composed::Cell<kKind, composed::Value> CellOf(const CellStep& step) {
  composed::Cell<kKind, composed::Value> cell = {{}, step.previous, step.memory};
  std::ranges::copy(GatesOf<kKind>(step.gates), cell.gate);
  return cell;
}

}  // namespace

void Backend::StepCell(const Tensor& from_state, CellStep& step, Tensor& h) {
  VisitEnum<composed::kLastCellKind>(step.kind, [&]<CellKind kKind>() {
    auto cell = CellOf<kKind>(step);
    const std::vector<Tensor> shares = GatesOf<kKind>(from_state);
    h.CopyData(cell.Step(std::vector<composed::Value>(shares.begin(), shares.end()).data()).tensor);
    if (HasMemory(kKind)) step.memory.CopyData(cell.memory.tensor);
    for (int k = 0; Tensor & gate : GatesOf<kKind>(step.gates))
      gate.CopyData(cell.gate[k++].tensor);
  });
}

void Backend::StepCellGradient(const CellStep& step, const Tensor& dh, CellGradients& gradients) {
  VisitEnum<composed::kLastCellKind>(step.kind, [&]<CellKind kKind>() {
    const auto cell = CellOf<kKind>(step);
    composed::Value carried = gradients.carried;
    std::array<composed::Value, GateCount(kKind)> slopes;
    cell.Gradient(dh, &carried, slopes.data());
    if (HasMemory(kKind)) gradients.carried.CopyData(carried.tensor);
    for (int k = 0; Tensor & gate : GatesOf<kKind>(gradients.from_input))
      gate.CopyData(slopes[k++].tensor);
    if (gradients.from_state.empty()) return;
    for (int k = 0; Tensor & gate : GatesOf<kKind>(gradients.from_state))
      gate.CopyData(cell.StateGradient(slopes.data(), k++).tensor);
  });
}

void Backend::RunCells(const Tensor& weight, const Tensor& bias, CellRun& run) {
  const Tensor by_state = Contiguous(Transpose(weight));  // Or each product would transpose it.
  for (size_t i = 0; i < run.gates.shape(0); ++i) {
    const CellRun::Places at = run.At(i);
    CellStep cell = run.Step(at);
    Tensor h = AtStep(run.states, at.after);
    singa::StepCell(Affine(AtStep(run.states, at.before), by_state, bias), &cell, &h);
  }
}

Tensor AtStep(const Tensor& sequence, size_t t) {
  if (sequence.empty()) return {};
  if (sequence.Size() == 0) return NewResult(sequence, SampleShape(sequence.shape()));
  return SliceAt(sequence, t);
}

CellStep CellRun::Step(const Places& at) const {
  return {kind, AtStep(gates, at.time), AtStep(kind == CellKind::kGru ? states : memory, at.before),
          AtStep(memory, at.after)};
}

void RunCells(const Tensor& weight, const Tensor& bias, CellRun* run) {
  RequireFloating(kCellName,
                  {{"the state", run->states}, {"the weight", weight}, {"the bias", bias}});
  RequireCellStep(run->Step(run->At(0)), AtStep(run->states, run->gates.shape(0)));
  RequireShape(kCellName, {"the weight", weight}, {run->gates.shape(2), run->states.shape(2)});
  RequireShape(kCellName, {"the bias", bias}, {weight.shape(0)});
  Run("recurrent steps", run->gates,
      [&](Backend& backend) { backend.RunCells(Contiguous(weight), Contiguous(bias), *run); });
}

void StepCell(const Tensor& from_state, CellStep* step, Tensor* h) {
  RequireCellStep(*step, *h);
  RequireCellRows(*h, {"from_state", from_state}, GateCount(step->kind));
  Run(kCellName, *h, [&](Backend& backend) { backend.StepCell(from_state, *step, *h); });
}

void StepCellGradient(const CellStep& step, const Tensor& dh, CellGradients* gradients) {
  const int gates = GateCount(step.kind);
  RequireCellStep(step, dh);
  RequireCellRows(dh, {"from_input", gradients->from_input}, gates);
  RequireCellRows(dh, {"from_state", gradients->from_state},
                  step.kind == CellKind::kGru ? gates : 0);
  RequireCellRows(dh, {"carried", gradients->carried}, HasMemory(step.kind) ? 1 : 0);
  Run("recurrent cell gradient", dh,
      [&](Backend& backend) { backend.StepCellGradient(step, dh, *gradients); });
}

}  // namespace singa
