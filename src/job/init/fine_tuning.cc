// Starters that fine-tune a published model.
#include <algorithm>
#include <bit>

#include "data/text/file.h"
#include "hub/folder.h"
#include "hub/pretrained_model.h"
#include "io/text.h"
#include "io/text_layout.h"
#include "job/init/draft.h"

namespace singa {
namespace {

void StateBase(Draft* draft) {
  const std::string& path = draft->given.pretrained().path();
  draft->Line("pretrained {{ path: {} }}",
              JobString(path.starts_with(hub::kHubPrefix) ? path : draft->FromJob(path)));
  draft->Say("it fine-tunes {}", JobString(path));
}

void StateSteps(double learning_rate, size_t batch_size, size_t epochs, Draft* draft) {
  draft->Line(R"(optimizer {{ type: "adamw" learning_rate: {:.5f} }})", learning_rate);
  draft->Line(
      R"(schedule {{ type: "linear" warmup: 0.1 }}  # The learning rate rises, then falls to 0.)");
  draft->Line("batch_size: {}", batch_size);
  draft->Line("epochs: {}", epochs);
  draft->SaySteps(batch_size, epochs);
}

}  // namespace

void DraftFineTuning(const std::vector<size_t>& counts, bool of_text, Draft* draft) {
  const std::string& path = draft->given.pretrained().path();
  const PretrainedModel base = PretrainedModel::Open(path, PretrainedModel::kFeatures);
  Require(of_text || base.net.input(0).shape_size() == 3, "{} does not read images", path);
  const auto blocks = std::ranges::find_if(base.net.layer(), &LayerConf::has_transformer_conf);
  const bool transformer = blocks != base.net.layer().end();
  StateBase(draft);
  draft->Line(
      "# The new head follows the model's pooled features, and has a higher learning rate.");
  // The classifiers of GPT-2 and Llama have no bias, so only such a head can be exported as one.
  const bool bias = !transformer || !blocks->transformer_conf().causal() || counts.empty();
  draft->Output(counts, bias ? "" : " bias_term: false",
                R"( optimizer { type: "adamw" learning_rate: 0.002 })");

  // Larger transformers need smaller steps, and fewer samples need more epochs.
  const size_t samples = draft->starter.samples;
  const bool large = transformer && blocks->transformer_conf().hidden() > 2048;
  // Batch norm's running statistics take about a hundred steps to follow new images.
  const size_t epochs = of_text       ? std::clamp<size_t>(30'000 / samples, 3, 10)
                        : transformer ? std::clamp<size_t>((large ? 1'000 : 3'000) / samples, 2, 10)
                                      : std::clamp<size_t>(3'000 / samples, 2, 25);
  StateSteps(large ? 3e-5 : 1e-4, samples < 2'000 ? 16 : 32, epochs, draft);

  const DataConf& given = draft->given.data();
  const bool validates =
      draft->validation_samples > 0 || given.has_validation() || given.validation_fraction() > 0;
  if (validates && draft->validation_samples < 2'000 && !counts.empty())
    draft->Line(
        R"(monitor: "loss"  # Among few validation samples, the best accuracy may be luck.)");
}

void DraftLanguageFineTuning(Draft* draft) {
  constexpr size_t kContext = 256;
  constexpr double kValidationTokens = 20'000;
  const std::string& path = draft->request.data;
  const std::string& model = draft->given.pretrained().path();
  const ModelInfo info = PretrainedModel::Open(model, PretrainedModel::kWhole).info;
  Require(ContinuesText(info),
          "{} is not a language model, so it cannot learn from plain text; if {} is a table, "
          "name its --target",
          model, path);
  const auto tokenizer = Tokenizer::For(info.text());
  const uint64_t size = At(path, [&] { return TextFile(path, *tokenizer).size(); });
  Require(size >= 100, "{}: it has {}, and fine-tuning needs at least 100", path,
          Counted(size, "token"));
  const DataConf& given = draft->given.data();
  const size_t context =
      given.text().context() > 0
          ? given.text().context()
          : std::min<size_t>({kContext, info.text().context(), std::bit_floor(size / 12)});
  draft->starter.format = "text";
  draft->starter.samples = (size - 1) / context;
  draft->Say("plain text of {} tokens; if it is a table, name its --target", size);
  draft->Source("train", path);
  draft->Line("  text {{ context: {} }}  # The tokens seen at once.", context);
  if (!given.has_validation() && !given.has_validation_fraction() && draft->starter.samples >= 10) {
    draft->Line("  validation_fraction: {:.1g}  # The end of the text judges each epoch.",
                std::min(0.1, kValidationTokens / static_cast<double>(size)));
  }
  draft->Line("}}\n");
  StateBase(draft);
  draft->Line("lora {{ rank: 8 }}  # Only low-rank changes learn, which takes little memory.");
  StateSteps(5e-4, 2, std::clamp<size_t>(100'000 / size, 1, 4), draft);
  if (size > 100'000)
    draft->Say("on a CPU so much text takes a while; data.train.limit takes a part of it");
}

}  // namespace singa
