#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "singa-like/model/net.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// How one model's outputs differ from another's.
struct OutputChange {
  size_t samples = 0;
  /// ‖after − before‖₂/‖before‖₂ over all outputs.
  double relative_error = 0;
  /// For classes or next tokens: the share of predictions that stay the same.
  std::optional<double> agreement = {};
};

class Tokenizer;
struct RatedPart;

struct ModelOptions {
  /// As Platform::CreateDevice takes it.
  std::string device = "auto";
  /// CPU threads; 0 takes the cores allowed.
  int threads = 0;
  Precision precision = Precision::kStrict;
  /// On the CPU, a published checkpoint's 16-bit weights are used as they are. This converts them
  /// to float32 instead.
  bool widen = false;
};

struct GenerateOptions {
  /// The most tokens to add.
  size_t tokens = 200;
  /// Divides the scores. 0 always takes the likeliest token.
  double temperature = 1;
  /// Draws among this many of the likeliest tokens; 0 for all.
  size_t top_k = 0;
  /// And among the fewest of those whose probabilities add up to this.
  double top_p = 1;
  /// The same seed gives the same text. Default: a new one each time.
  std::optional<uint64_t> seed = {};
  /// The id at which to stop, which is not given out. Default: the model's end token, if it has
  /// one. A negative one never stops.
  std::optional<int32_t> end_token = {};
  /// When the text outgrows the model's context, this many of the oldest tokens are dropped, and
  /// the rest is read again. Default: 1 for a context of up to 256, and otherwise a quarter of it.
  size_t slide = 0;
  /// Whether attention keeps the earlier tokens' keys and values. It changes only speed and
  /// rounding.
  bool cache = true;
  /// Whether the prompt is a user's message to a chat model, and is put into the model's template.
  bool chat = false;
};

/// What a model has added to a prompt.
struct Generation {
  std::string text;
  std::vector<int32_t> tokens;
};

/// A trained net with its preprocessing and class names. It never changes, so any number of threads
/// may use it, and copies are cheap.
///
///     const Tensor scores = Model::Load("run/model.safetensors").Predict(images);
///
/// Inputs are raw values [N, sample...], of any type, on any device, and as many as you like:
/// they are worked through in parts. [N, H, W], [N, H, W, C] and flat rows are taken for an input
/// [C, H, W] that they fit, and SparseRows where diff_dense layers read the input. Results are
/// row-major on the host.
class Model {
 public:
  /// A table's row: the text of each cell, by its column's name.
  using Row = std::map<std::string, std::string>;

  using Named = std::map<std::string, Tensor>;

  /// A model file, an ONNX file, or a checkpoint as LoadPretrained takes it.
  static Model Load(const std::string& path, const ModelOptions& options = {});
  static Model FromBytes(std::string_view bytes, const ModelOptions& options = {});
  /// A copy of `net` as it is now, on its device unless another is given.
  static Model Snapshot(const Net& net, const ModelInfo& info = {},
                        const std::shared_ptr<Device>& device = nullptr);
  /// Takes the net over, without a copy.
  static Model Of(Net net, const ModelInfo& info = {});
  /// `net` itself, without a copy. It must outlive the model, and not change during a call.
  static Model View(const Net& net, const ModelInfo& info = {});

  /// The output of the last layer, or of the named one. A regression's is in the target's units,
  /// and float64 where the target's mean is over 1,000 times its deviation, as with timestamps.
  Tensor Predict(const Tensor& x, const std::string& layer = "") const;
  Tensor Predict(const std::vector<Tensor>& inputs, const std::string& layer = "") const;
  /// The same for one row of a table, or for the bytes of a JPEG, PNG or BMP file.
  Tensor PredictRow(const Row& row) const;
  Tensor PredictImage(std::string_view bytes) const;
  /// Those as the batch that the other calls take, filled, encoded or resized as in training.
  Tensor SamplesFromRows(const std::vector<Row>& rows) const;
  Tensor SampleFromImage(std::string_view bytes) const;
  /// The same for texts: their ids, cut at the model's context with a warning, and padded with -1.
  Tensor SamplesFromTexts(const std::vector<std::string>& texts) const;

  /// Every output of an imported ONNX graph, with the names, types and shapes that the file gives
  /// its inputs and outputs. For any other model: its last layer's output, for its net's inputs.
  Named Run(const Named& inputs) const;

  /// One vector for each text or sample, [N, size], pooled and normalised as the checkpoint says.
  /// Where nothing says, it is what the last dense layer reads, averaged over any tokens.
  Tensor Embed(const std::vector<std::string>& texts) const;
  Tensor Embed(const Tensor& samples) const;

  /// Each pixel's most probable class as kInt [N, H, W], for a model whose output is [classes, H,
  /// W] or another grid. A single channel tells two classes apart.
  Tensor Segment(const Tensor& x) const;
  Tensor Segment(const std::vector<Tensor>& inputs) const;

  /// Each class's probability, [N, classes], or [N, classes, H, W] for a segmentation.
  Tensor Probabilities(const Tensor& x) const;
  Tensor Probabilities(const std::vector<Tensor>& inputs) const;
  /// `targets` are class labels, masks, or rows of values. `outputs`, if given, receives what
  /// Predict would give.
  Metrics Evaluate(const Tensor& x, const Tensor& targets) const;
  Metrics Evaluate(const std::vector<Tensor>& inputs, const Tensor& targets,
                   Tensor* outputs = nullptr) const;

  /// A copy for the CPU whose dense, convolution and embedding layers have int8 weights.
  /// `calibration` holds some typical inputs, as Predict takes them, from which convolutions learn
  /// the range of their values. Without any, convolutions compute in float32. `change` receives
  /// how the outputs for those inputs differ.
  Model Quantize(const std::vector<Tensor>& calibration = {}, OutputChange* change = nullptr) const;

  // For a model that was trained on text.

  /// With the special tokens that the tokenizer adds. For a model of characters, one that is not in
  /// the vocabulary is an error. So is an id that is out of range.
  std::vector<int32_t> Tokenize(std::string_view text) const;
  std::string Detokenize(const std::vector<int32_t>& ids) const;
  /// Continues the prompt. `on_text` receives each piece as it comes.
  Generation Generate(std::string_view prompt, const GenerateOptions& options = {},
                      const std::function<void(const std::string&)>& on_text = nullptr) const;

  /// One for each class, or none where they have no names.
  const std::vector<std::string>& class_names() const;
  const ModelInfo& info() const;
  /// It takes inputs that are preprocessed already.
  const Net& net() const;

 private:
  friend class Examiner;
  friend class TextStream;
  friend class TokenStream;
  struct Parts;
  const Tokenizer& tokenizer() const;
  /// Calls `use` for each part of what Evaluate is given. If it `predicts`, a part has its outputs.
  void Rate(const std::vector<Tensor>& inputs, const Tensor& targets, Tensor* outputs,
            bool predicts, const std::function<void(const RatedPart&)>& use) const;
  Model(std::shared_ptr<const Net> net, const ModelInfo& info);

  std::shared_ptr<const Parts> parts_;
};

/// Generates one id at a time, for any model that maps ids [tokens] to logits [tokens, ids].
///
///     for (TokenStream stream(model, {4, 8, 15}); const auto id = stream.Next();) Use(*id);
class TokenStream {
 public:
  TokenStream(Model model, std::vector<int32_t> prompt, const GenerateOptions& options = {});
  TokenStream(TokenStream&&) noexcept;
  TokenStream& operator=(TokenStream&&) noexcept;
  ~TokenStream();

  /// Nothing, once it has reached the end token or its number of tokens.
  std::optional<int32_t> Next();

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Model::Generate, piece by piece. A token may end within a character, which is then held back.
class TextStream {
 public:
  TextStream(const Model& model, std::string_view prompt, const GenerateOptions& options = {});

  /// Some whole characters, or nothing at the end.
  std::optional<std::string> Next();
  /// The new ids so far.
  const std::vector<int32_t>& tokens() const { return tokens_; }

 private:
  Model model_;
  TokenStream stream_;
  std::vector<int32_t> tokens_;
  std::string held_;
};

}  // namespace singa
