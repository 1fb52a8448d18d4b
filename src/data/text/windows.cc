// Text as samples: windows of tokens side by side, whose targets are the same window one token on.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "data/formats.h"
#include "data/text/file.h"
#include "data/text/texts.h"
#include "io/text.h"
#include "io/text_layout.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

using SharedText = std::shared_ptr<const TextFile>;

class TextWindows final : public SampleSource {
 public:
  TextWindows(SharedText file, const SourceConf& conf, const TextLayout& layout, size_t context)
      : file_(std::move(file)),
        path_(conf.path()),
        tokenizer_(Tokenizer::For(layout)),
        context_(context) {
    for (const auto& [token, line] : file_->first_lines()) {
      Require(layout.has_tokenizer_json() || tokenizer_->Find(token).has_value(),
              "line {} has {}, which is not in the model's vocabulary; remove or replace it", line,
              DescribeToken(token));
    }
    Require(file_->size() > context,
            "it has {}, but a window needs {} and one more to predict; use a longer text or a "
            "smaller data.text.context",
            Counted(file_->size(), "token"), context);
    count_ = std::min((file_->size() - 1) / context, conf.has_limit() ? conf.limit() : UINT64_MAX);
  }

  size_t size() const override { return count_; }
  Shape sample_shape() const override { return {context_}; }
  std::vector<Tensor> Read(Rows rows) const override { return {Windows(rows, 0)}; }
  Tensor ReadTargets(Rows rows) const override { return Windows(rows, 1); }
  uint32_t Checksum() const override { return file_->checksum(); }

 private:
  Tensor Windows(Rows rows, size_t shift) const {
    std::vector<int32_t> ids;
    for (const int32_t row : rows) {
      const uint64_t first = (row * context_) + shift;
      const auto window =
          At(path_, [&] { return file_->Read(first, first + context_, *tokenizer_); });
      ids.insert(ids.end(), window.begin(), window.end());
    }
    return Tensor::From({rows.size(), context_}, ids);
  }

  SharedText file_;
  std::string path_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  size_t context_, count_;
};

SharedText OpenText(const SourceConf& conf, const std::string& end_token) {
  return At(conf.path(), [&] { return std::make_shared<TextFile>(conf.path(), end_token); });
}

SharedText OpenText(const SourceConf& conf, const TextLayout& layout) {
  if (!layout.has_tokenizer_json()) return OpenText(conf, layout.end_token());
  const auto subwords = Tokenizer::For(layout);
  return At(conf.path(), [&] { return std::make_shared<TextFile>(conf.path(), *subwords); });
}

Dataset ReadWholeTexts(const ReadRequest& request) {
  const std::string& path = request.source.path();
  Require(!request.with_targets, "{}: lines of text have no targets; give a table that has both",
          path);
  const TextLayout& layout = request.info.text();
  std::vector<std::string> lines = ReadLines(path);
  if (request.source.has_limit()) lines.resize(std::min(lines.size(), request.source.limit()));
  return {At(path,
             [&] {
               return TextSamples(*Tokenizer::For(layout), layout.context(), lines, path + ": ");
             }),
          Tensor(), path};
}

Dataset WindowsOf(const SharedText& file, const SourceConf& conf, const TextLayout& layout,
                  size_t context) {
  return {
      At(conf.path(), [&] { return std::make_shared<TextWindows>(file, conf, layout, context); }),
      Tensor(), conf.path()};
}

/// Every character of the job's sets, in Unicode's order.
TextLayout FitVocabulary(const DataConf& conf, const TextFile& train) {
  const std::string& end_token = conf.text().end_token();
  Require(end_token.empty() || train.first_lines().contains(end_token),
          "{}: the end_token {} does not occur in it", conf.train().path(), InQuotes(end_token));
  std::set<std::string> tokens;
  const auto add = [&](const TextFile& file) {
    for (const auto& [token, line] : file.first_lines()) tokens.insert(token);
  };
  add(train);
  if (conf.has_validation()) add(*OpenText(conf.validation(), end_token));
  if (conf.has_test()) add(*OpenText(conf.test(), end_token));
  Require(tokens.size() != 1, "{}: it has only one kind of character, so there is nothing to learn",
          conf.train().path());
  TextLayout layout;
  layout.mutable_token()->Add(tokens.begin(), tokens.end());
  if (!end_token.empty()) layout.set_end_token(end_token);
  return layout;
}

RowSplit SplitOffEnd(size_t windows, double fraction) {
  const auto share = static_cast<size_t>(std::llround(fraction * static_cast<double>(windows)));
  Require(fraction == 0 || (share > 0 && share < windows),
          "a validation_fraction of {} leaves none of the text's {} for {}", fraction,
          Counted(windows, "window"), share == 0 ? "validation" : "training");
  RowSplit split = {std::vector<int32_t>(windows - share), std::vector<int32_t>(share)};
  std::iota(split.train.begin(), split.train.end(), 0);
  std::iota(split.validation.begin(), split.validation.end(),
            static_cast<int32_t>(windows - share));
  return split;
}

}  // namespace

FittedData FitText(const FitRequest& request) {
  const DataConf& conf = request.conf;
  const TextLayout* known = request.vocabulary;
  const SharedText file = known != nullptr ? OpenText(conf.train(), *known)
                                           : OpenText(conf.train(), conf.text().end_token());
  ModelInfo info;
  TextLayout& layout = *info.mutable_text();
  layout = known != nullptr ? *known : FitVocabulary(conf, *file);
  layout.set_context(conf.text().context());
  layout.clear_whole_texts();
  Require(
      layout.end_token().empty() || Tokenizer::For(layout)->Find(layout.end_token()).has_value(),
      "the end_token {} is not one of the tokenizer's tokens", InQuotes(layout.end_token()));
  const Dataset samples = WindowsOf(file, conf.train(), layout, layout.context());
  return {
      samples,
      SplitOffEnd(samples.size(), conf.validation_fraction()),
      info,
      {fmt::format("{} in {} of {}, with a vocabulary of {}",
                   Counted(file->size(), layout.has_tokenizer_json() ? "token" : "character"),
                   Counted(samples.size(), "window"), layout.context(), VocabularySize(layout))}};
}

Dataset ReadText(const ReadRequest& request) {
  Require(request.info.has_text(), "{}: the model was not trained on text, so it has no vocabulary",
          request.source.path());
  if (request.info.text().whole_texts()) return ReadWholeTexts(request);
  Require(request.with_targets,
          "{}: this model continues text, so use generate; eval measures it on a text file",
          request.source.path());
  const TextLayout& layout = request.info.text();
  const SharedText file = OpenText(request.source, layout);
  size_t context = layout.context();
  // A short text is one window, where the net allows that.
  if (Varies(request.net.input_shape()))
    context = std::clamp<uint64_t>(std::max<uint64_t>(file->size(), 1) - 1, 1, context);
  Dataset windows = WindowsOf(file, request.source, layout, context);
  const size_t rest = (file->size() - 1) % context;
  if (!request.source.has_limit() && 20 * rest > file->size()) {
    Warn(fmt::format("{}: the last {} of its {} tokens fill no window of {}, and are not judged",
                     request.source.path(), rest, file->size(), context));
  }
  return windows;
}

}  // namespace singa
