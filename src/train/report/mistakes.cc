#include "train/report/mistakes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <numeric>
#include <string_view>

#include "data/image/png.h"
#include "data/mask/source.h"
#include "singa-like/core/tensor_math.h"
#include "train/report/axis.h"
#include "train/report/findings.h"
#include "train/report/grouped.h"
#include "train/report/html.h"

namespace singa::html {
namespace {

constexpr size_t kMistakesShown = 16;
constexpr size_t kColumnsShown = 30;
constexpr size_t kThumbnailSide = 128;

std::string Base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t begin = 0; begin < bytes.size(); begin += 3) {
    const size_t count = std::min<size_t>(bytes.size() - begin, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < count; ++i) {
      bits |= uint32_t{static_cast<uint8_t>(bytes[begin + i])} << (16 - 8 * i);
    }
    for (size_t i = 0; i < 4; ++i) text += i <= count ? kDigits[(bits >> (18 - 6 * i)) & 63U] : '=';
  }
  return text;
}

std::string Figure(const Mistake& mistake, const Dataset& data) {
  return fmt::format(
      "<figure>{}<figcaption><b>{}</b><em>→ <bdi>{}</bdi></em><span>{} · {}</span></figcaption>"
      "</figure>\n",
      ImageTag(Thumbnail(PictureOf(data, mistake.sample)), mistake.truth), mistake.truth,
      mistake.predicted, mistake.measure, SampleName(data, mistake.sample));
}

/// The columns whose cells the set can show, the most important first if that is known.
std::vector<size_t> ColumnsToShow(const RunReport& run, const Findings& findings) {
  const Dataset& data = findings.data;
  std::vector<size_t> columns(run.model.info().table().column_size());
  if (data.source().CellsOf(data.rows()[0]).size() != columns.size()) return {};
  std::iota(columns.begin(), columns.end(), 0);
  std::ranges::transform(findings.importance.columns, columns.begin(), &Importance::Column::index);
  columns.resize(std::min(columns.size(), kColumnsShown));
  return columns;
}

}  // namespace

std::string ColumnName(const Model& model, size_t index) {
  return "<bdi>" + Escape(model.info().table().column(static_cast<int>(index)).name(), 32) +
         "</bdi>";
}

bool IsPicture(const Shape& sample) {
  return sample.size() == 3 && (sample[0] == 1 || sample[0] == 3) && sample[1] > 1 && sample[2] > 1;
}

std::string SampleName(const Dataset& data, size_t sample) {
  const size_t row = data.rows()[sample];
  const std::filesystem::path file = data.source().FileOf(row);
  if (file.empty()) return "row " + Grouped(data.source().NumberOf(row));
  return fmt::format(R"(<bdi title="{}">{}</bdi>)", Escape(file.string(), 300),
                     Escape((file.parent_path().filename() / file.filename()).string(), 36));
}

Tensor PictureOf(const Dataset& data, size_t sample) {
  Tensor image = Reshape(data.Read(sample, sample + 1).front(), data.sample_shape());
  const auto* masked = dynamic_cast<const MaskedImages*>(&data.source());
  const auto* files =
      masked != nullptr ? &masked->images() : dynamic_cast<const ImageSource*>(&data.source());
  if (files == nullptr || !files->options().format.bgr || image.shape(0) != 3) return image;
  return GatherRows(image, Tensor::From<int32_t>({3}, {2, 1, 0}));
}

std::string ImageTag(const Tensor& pixels, const std::string& alt) {
  const bool coarse = std::max(pixels.shape(0), pixels.shape(1)) <= kThumbnailSide / 2;
  return fmt::format(R"(<img{} alt="{}" src="data:image/png;base64,{}">)",
                     coarse ? " class=coarse" : "", alt, Base64(EncodePng(pixels)));
}

void WorstMisses::Add(Miss miss) {
  if (std::isnan(miss.badness)) miss.badness = HUGE_VAL;
  if (misses_.size() == kMistakesShown) {
    if (miss.badness <= misses_.back().badness) return;
    misses_.pop_back();
  }
  misses_.insert(std::ranges::upper_bound(misses_, miss.badness, std::greater(), &Miss::badness),
                 miss);
}

Tensor Thumbnail(const Tensor& image) {
  const size_t channels = image.shape(0);
  const size_t height = image.shape(1);
  const size_t width = image.shape(2);
  std::vector<double> values = image.ToVector<double>();
  if (image.data_type() != kUChar) {
    Extent extent;
    for (const double value : values) extent.Add(value / 2);  // Halves have a finite difference.
    const double range = extent.high - extent.low;
    for (double& value : values) value = range > 0 ? (value / 2 - extent.low) / range * 255 : 128;
  }
  // Each pixel is the mean of a square of this side, or of what the edge leaves of it.
  const size_t side = (std::max(height, width) + kThumbnailSide - 1) / kThumbnailSide;
  const Shape shape = {(height + side - 1) / side, (width + side - 1) / side, channels};
  std::vector<double> means(Product(shape), 0.5);  // The conversion rounds down.
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t y = i / width % height / side;
    const size_t x = i % width / side;
    const size_t area = std::min(side, height - y * side) * std::min(side, width - x * side);
    means[(y * shape[1] + x) * channels + i / (height * width)] += values[i] / area;
  }
  return Tensor::From(shape, means).AsType(kUChar);
}

std::string MistakesCard(const std::string& title, const std::string& note,
                         const std::string& measure_name, const std::vector<Mistake>& mistakes,
                         const RunReport& run, const Findings& findings) {
  const Dataset& data = findings.data;
  if (mistakes.empty()) return Card(title, "There are none.", "");
  if (IsPicture(data.sample_shape())) {
    std::string figures;
    for (const Mistake& mistake : mistakes) figures += Figure(mistake, data);
    return Card(title, note + " Each shows the truth, then the prediction.",
                "<div class=pictures>" + figures + "</div>");
  }
  const std::vector<size_t> columns = ColumnsToShow(run, findings);
  Cells head = {"Sample", "True", "Predicted", measure_name};
  for (const size_t column : columns) head.push_back(ColumnName(run.model, column));
  const size_t limit = columns.size() == 1 ? 120 : 40;
  std::vector<Cells> rows;
  for (const Mistake& mistake : mistakes) {
    Cells& row = rows.emplace_back(
        Cells{SampleName(data, mistake.sample), mistake.truth, mistake.predicted, mistake.measure});
    const std::vector<std::string> cells = data.source().CellsOf(data.rows()[mistake.sample]);
    for (const size_t column : columns)
      row.push_back("<bdi class=cell>" + Escape(cells[column], limit) + "</bdi>");
  }
  std::string about_cells;
  if (!columns.empty()) {
    const size_t all = run.model.info().table().column_size();
    about_cells = fmt::format(
        " Each row’s values follow{}{}.",
        columns.size() < all ? fmt::format(" in {} of {}", columns.size(), Count(all, "column"))
                             : "",
        findings.importance.columns.empty() ? "" : ", the most important first");
  }
  return Card(title, note + about_cells, Table(head, rows, 1));
}

}  // namespace singa::html
