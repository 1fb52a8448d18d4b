// The net and the training that a first job gives a table.
#include <algorithm>
#include <cmath>

#include "data/table/values.h"
#include "job/init/draft.h"

namespace singa {

void DraftTableNet(const FittedData& data, const std::vector<size_t>& counts, bool validates,
                   Draft* draft) {
  const size_t rows = draft->starter.samples;
  draft->Line(R"(layer {{ type: "columns" }})");
  draft->Line(
      R"(layer {{ name: "out" type: "ensemble" ensemble_conf {{ hidden: [128, 128] num_output: {} }} }}  # {})",
      draft->OutputCount(counts), draft->OutputMeaning(counts));
  draft->Loss(counts, false);
  draft->Training(0.01,
                  rows < 2500   ? 64
                  : rows < 8000 ? 128
                                : 256,
                  std::clamp<size_t>(500'000 / rows, 10, 60), 0);
  (void)data;
  (void)validates;
}

}  // namespace singa
