#include <ostream>
#include <string>

#include "core/tensor/dispatch.h"

namespace singa {
namespace {

constexpr size_t kPrintedWhole = 1000;  // Elements; a larger tensor shows only its edges.
constexpr size_t kPrintedEdge = 3;

void PrintValues(std::ostream& out, const Tensor& x, size_t depth, bool shorten) {
  if (x.nDim() == 0) {
    out << (IsFloating(x.data_type()) ? fmt::format("{:.6g}", x.Item())
                                      : std::to_string(x.ToVector<int64_t>()[0]));
    return;
  }
  const std::string separator = x.nDim() == 1 ? ", " : ",\n" + std::string(depth + 1, ' ');
  const size_t size = x.shape(0);
  out << '[';
  for (size_t i = 0; i < size; ++i) {
    if (i > 0) out << separator;
    if (shorten && i == kPrintedEdge && size > 2 * kPrintedEdge) {
      out << "..." << separator;
      i = size - kPrintedEdge;
    }
    PrintValues(out, SliceAt(x, i), depth + 1, shorten);
  }
  out << ']';
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (tensor.empty()) return out << "(empty tensor)";
  if (tensor.Size() == 0 || tensor.data_type() == kFeature) {
    out << (tensor.Size() == 0 ? "[]" : "[...]");
  } else {
    PrintValues(out, tensor.Detach(), 0, tensor.Size() > kPrintedWhole);
  }
  return out << fmt::format(" (shape {}, {}, {})", ToString(tensor.shape()),
                            Name(tensor.data_type()), tensor.device()->name());
}

}  // namespace singa
