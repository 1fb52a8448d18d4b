#include "data/text/texts.h"

#include <algorithm>
#include <numeric>

#include "data/content_reader.h"
#include "io/text.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

class TokenizedTexts final : public SampleSource {
 public:
  explicit TokenizedTexts(std::vector<int32_t> numbers) : numbers_(std::move(numbers)) {}
  void Add(const std::vector<int32_t>& ids) {
    ids_.insert(ids_.end(), ids.begin(), ids.end());
    starts_.push_back(ids_.size());
    longest_ = std::max(longest_, ids.size());
  }

  size_t size() const override { return starts_.size() - 1; }
  Shape sample_shape() const override { return {longest_}; }
  std::vector<Tensor> Read(Rows rows) const override {
    size_t width = 1;
    for (const int32_t row : rows) width = std::max(width, IdsOf(row).size());
    std::vector<int32_t> batch(rows.size() * width, -1);
    for (size_t i = 0; i < rows.size(); ++i) std::ranges::copy(IdsOf(rows[i]), &batch[i * width]);
    return {Tensor::From({rows.size(), width}, batch)};
  }
  size_t NumberOf(size_t row) const override { return numbers_.empty() ? row + 1 : numbers_[row]; }
  uint32_t Checksum() const override { return ExtendChecksum(ExtendChecksum(0, ids_), starts_); }

 private:
  std::span<const int32_t> IdsOf(size_t row) const {
    return std::span(ids_).subspan(starts_[row], starts_[row + 1] - starts_[row]);
  }

  std::vector<int32_t> numbers_, ids_;
  std::vector<size_t> starts_ = {0};
  size_t longest_ = 1;
};

}  // namespace

std::vector<std::string> ReadLines(const std::string& path) {
  const DecodedText decoded =
      At(path, [&] { return DecodeText(WholeContent(ByteSource::Open(path))); });
  if (!decoded.doubt.empty()) Warn(path + ": " + decoded.doubt);
  std::vector<std::string> lines;
  for (size_t at = 0; at < decoded.text.size(); at += lines.back().size() + 1)
    lines.push_back(decoded.text.substr(at, decoded.text.find('\n', at) - at));
  return lines;
}

std::shared_ptr<const SampleSource> TextSamples(const Tokenizer& tokenizer, size_t context,
                                                const std::vector<std::string>& texts,
                                                const std::string& place,
                                                std::vector<int32_t> numbers) {
  const auto source = std::make_shared<TokenizedTexts>(std::move(numbers));
  std::vector<size_t> long_ones;
  std::vector<size_t> empty_ones;
  for (size_t i = 0; i < texts.size(); ++i) {
    bool cut = false;
    At(fmt::format("row {}", source->NumberOf(i)),
       [&] { source->Add(tokenizer.EncodeWhole(texts[i], context, &cut)); });
    if (cut) long_ones.push_back(i);
    if (texts[i].empty()) empty_ones.push_back(i);
  }
  const auto warn = [&](const std::vector<size_t>& rows, const std::string& what) {
    if (rows.empty()) return;
    Warn(fmt::format("{}{} of {} {} {}, first in row {}", place, rows.size(),
                     Counted(texts.size(), "text"), rows.size() == 1 ? "is" : "are", what,
                     source->NumberOf(rows[0])));
  };
  warn(long_ones, fmt::format("cut at the model's {} tokens", context));
  warn(empty_ones, "empty");
  return source;
}

Tensor ReadAll(const SampleSource& source) {
  std::vector<int32_t> rows(source.size());
  std::iota(rows.begin(), rows.end(), 0);
  return source.Read(rows).at(0);
}

std::vector<size_t> LengthsOf(const Tensor& ids) {
  const std::vector<double> all = ids.ToVector<double>();
  std::vector<size_t> lengths(ids.shape(0));
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i] != -1) lengths[i / ids.shape(1)] = (i % ids.shape(1)) + 1;
  }
  return lengths;
}

}  // namespace singa
