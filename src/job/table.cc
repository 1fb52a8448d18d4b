#include "job/table.h"

#include <algorithm>

#include "io/inputs.h"
#include "io/table_layout.h"
#include "model/layer/layer_types.h"
#include "model/loss/loss_types.h"
#include "singa-like/model/layer/columns.h"

namespace singa {

bool StartsWithColumns(const JobConf& job) {
  return !job.layer().empty() && PlainLayerType(job.layer(0).type()) == "columns" &&
         IsBuiltInType("columns");
}

void RequireSuitsTable(const Job& job, const ModelInfo& info, const Net& net) {
  const TableLayout& layout = info.table();
  if (HasIds(layout)) {
    job.Require("layer[0]", dynamic_cast<const Columns*>(net.layers().front().get()) != nullptr,
                "embedded_column and word_column give ids, which only the layer \"columns\" reads; "
                "start the net with layer {{ type: \"columns\" }}");
    job.Require(
        "data.mean", job.conf().data().mean().empty(),
        "mean and std would change the ids of embedded_column and word_column; remove them");
  }
  const LossType* loss = TypeOf(net.loss().get());
  const bool labels =
      layout.has_label_separator() || (!layout.targets().empty() && !info.class_name().empty());
  job.Require("loss", !labels || loss == nullptr || loss->is_binary(),
              "a row may have any number of the labels, but this loss learns exactly one; use "
              "sigmoid_cross_entropy{}",
              layout.has_label_separator() ? "" : ", or mse if the targets are numbers");
}

void FitBins(const Dataset& train, const ModelInfo& info, Net* net) {
  auto* const columns = dynamic_cast<Columns*>(net->layers().front().get());
  if (columns == nullptr || net->steps() > 0 || !columns->has_even_bins() ||
      net->input_shapes().size() > 1) {
    return;
  }
  constexpr size_t kMostValues = size_t{1} << 23U;
  const Dataset some =
      train.Spread(std::clamp<size_t>(kMostValues / Product(train.sample_shape()), 100, 100'000));
  columns->FitBins(Preprocessor(info.preprocessing(), *net)(some.Read(0, some.size()).at(0)));
}

}  // namespace singa
