// The net and the training that a first job gives a table.
#include <algorithm>
#include <cmath>

#include "data/table/values.h"
#include "io/table_layout.h"
#include "job/init/draft.h"
#include "model/settings.h"

namespace singa {
namespace {

constexpr size_t kTableHidden = 256;

/// The layer "columns" for a table, and what it gives.
struct TableFeatures {
  ColumnsConf settings;
  size_t count = 0;
};

/// The more numbers a row has, the less each gets, which bounds the time for a step and for a row.
TableFeatures ChooseFeatures(const FittedData& data, size_t rows) {
  constexpr size_t kMostLearnt = 512;
  constexpr size_t kRowsInABin = 16;
  constexpr double kVectorPrior = 50;
  ColumnsConf found;
  DescribeColumns(data, &found);
  size_t values = SampleWidth(data.info.table()) - found.category_size();
  for (const ColumnsConf::Ids& text : found.text()) values -= text.slots();
  const size_t numbers = values - found.plain_size();

  ColumnsConf settings;
  const size_t width = std::min<size_t>(kMostLearnt / std::max<size_t>(numbers, 1), 8);
  if (width != settings.number_width()) settings.set_number_width(width < 2 ? 0 : width);
  const size_t bins = std::clamp<size_t>(rows / kRowsInABin, 2, 4 * std::max<size_t>(width, 1));
  if (width >= 2 && bins != settings.bins()) settings.set_bins(bins);
  if (HasIds(data.info.table())) {
    // As a prior does, it counts for less the more rows there are. One digit is enough.
    const double l2 = std::min(kVectorPrior / static_cast<double>(rows), 0.02);
    settings.set_vector_l2(std::stod(fmt::format("{:.0e}", l2)));
  }
  return {settings, values + (numbers * settings.number_width()) +
                        (size_t{found.category_width()} * found.category_size()) +
                        (size_t{found.text_width()} * found.text_size())};
}

size_t TableBatchSize(size_t rows) {
  if (rows < 2'500) return rows < 500 ? 32 : 64;
  return rows < 8'000 ? 128 : rows < 200'000 ? 256 : 512;
}

/// About the same work for every table that is large enough to use it.
size_t TableEpochs(size_t rows, size_t features) {
  constexpr double kProducts = 2.5e11;
  const auto in_an_epoch = static_cast<double>(rows * (features + kTableHidden) * kTableHidden);
  return std::clamp<size_t>(std::lround(kProducts / in_an_epoch), 5, 60);
}

}  // namespace

void DraftTableNet(const FittedData& data, const std::vector<size_t>& counts, bool validates,
                   Draft* draft) {
  const size_t rows = draft->starter.samples;
  const auto [columns, features] = ChooseFeatures(data, rows);
  // A small table is soon overfitted, and a large one is never learnt to the end.
  const bool small = rows < 10'000;
  const size_t members = small ? 8 : 4;
  draft->Say("a net that learns features of each column, and averages {} small nets on them",
             members);
  draft->Line(
      "# Learns a function of each number, and a vector for each embedded category and word.");
  LayerConf first;
  if (columns.ByteSizeLong() > 0) *first.mutable_columns_conf() = columns;
  std::string settings =
      FieldLines(first, *LayerConf::descriptor()->FindFieldByName("columns_conf"), "");
  std::ranges::replace(settings, '\n', ' ');
  draft->Line(R"(layer {{ type: "columns" {}}})", settings);
  draft->Line("# Averages nets that share their hidden layers. num_output: {}",
              ToLower(draft->OutputMeaning(counts)));
  draft->Line(
      R"(layer {{ name: "out" type: "ensemble" ensemble_conf {{ members: {0} hidden: [{1}, {1}] num_output: {2} }} }})",
      members, kTableHidden, draft->OutputCount(counts));
  draft->Line("");
  draft->Loss(counts, false);

  const size_t batch_size = TableBatchSize(rows);
  const size_t epochs = TableEpochs(rows, features);
  draft->Training(small ? 0.1 : 0.02, batch_size, epochs, 0, 0.005);
  // The average spans about a twentieth of the run, in round figures.
  const double steps = static_cast<double>(epochs * rows) / static_cast<double>(batch_size);
  const double decay = steps < 500 ? 0.9 : steps < 1'500 ? 0.98 : steps < 3'000 ? 0.99 : 0.995;
  draft->Line("average_weights: {}  # The model is a running average of the weights.", decay);
  if (validates && !counts.empty()) draft->Line(R"(monitor: "loss")");
}

}  // namespace singa
