#include "singa-like/io/model.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "core/varying_axes.h"
#include "data/image/sample.h"
#include "data/table/row.h"
#include "data/text/texts.h"
#include "io/inputs.h"
#include "io/text_layout.h"
#include "model/layer/compact.h"
#include "model/loss/not_finite.h"
#include "model/loss/objective.h"
#include "model/loss/reading.h"
#include "model/net/access.h"
#include "model/onnx/graph_layer.h"
#include "model/settings.h"
#include "serve/examiner.h"
#include "serve/output_change.h"
#include "serve/output_kind.h"
#include "serve/part_size.h"
#include "serve/quantization.h"
#include "singa-like/core/platform.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/io/pretrained.h"

namespace singa {
size_t PartSize(const Net& net) {
  constexpr size_t kUsualLength = 256;  // Of an axis that varies.
  size_t widest = 1;
  for (const Shape& shape : net.input_shapes())
    widest = std::max(widest, Product(WithVarying(shape, kUsualLength)));
  for (const auto& layer : net.layers()) {
    widest = std::max(widest, Product(WithVarying(layer->GetOutputSampleShape(), kUsualLength)));
  }
  const size_t elements = size_t{1} << (net.device()->is_host() ? 22U : 26U);
  return std::bit_floor(std::clamp<size_t>(elements / widest, 1, 4096));
}

namespace {

LoadOptions ForPrediction(const ModelOptions& options) {
  const auto device = Platform::CreateDevice(
      options.device, {.threads = options.threads, .precision = options.precision});
  return {.device = device,
          .training_state = false,
          .keep_16_bit = !options.widen && device->is_host()};
}

/// int8 is for the CPU, so "auto" chooses that.
Model Placed(LoadedNet loaded, const ModelOptions& options) {
  if (IsQuantized(loaded.net.conf()) && !loaded.net.device()->is_host()) {
    Require(ToLower(options.device) == "auto", "an int8 model runs on the CPU only, not on {}",
            options.device);
    loaded.net.ToDevice(Platform::CreateDevice("cpu", {.threads = options.threads}));
  }
  return Model::Of(std::move(loaded.net), loaded.info);
}

/// Drops a loss that would take a single value for a class, so that targets are read as values.
std::shared_ptr<const Net> Served(Net net) {
  if (HasSoftmaxLossOfOne(net)) net.Compile(nullptr, AssumeLoss(net));
  return std::make_shared<Net>(std::move(net));
}

/// NetAccess::Rate by another loss than the net's own.
Score RateBy(Loss& loss, const Net& net, const std::vector<Tensor>& inputs, const Tensor& targets,
             Tensor* output) {
  const Tensor y = net.Predict(inputs);
  const Objective objective(loss);
  Score score =
      objective.Rate(y, objective.Conform(targets, {y.shape(), y.data_type(), y.device()}));
  RequireFiniteScores(y, score.losses);
  if (output != nullptr) *output = y;
  return score;
}

}  // namespace

struct Model::Parts {
  Parts(std::shared_ptr<const Net> the_net, ModelInfo the_info)
      : owner(std::move(the_net)),
        net(*owner),
        info(std::move(the_info)),
        class_names(info.class_name().begin(), info.class_name().end()),
        input_shapes(net.input_shapes()),
        preprocess(info.preprocessing(), net),
        part_size(PartSize(net)) {}

  std::vector<Tensor> Fit(std::vector<Tensor> inputs) const {
    if (input_shapes[0] == Shape{1}) RequireTakesBatches(net);
    if (inputs.size() == 1) return {FitSamples(inputs[0], net.input_shape())};
    Require(inputs.size() == input_shapes.size(), "the model takes {} inputs, but got {}",
            input_shapes.size(), inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = FitSamples(inputs[i], input_shapes[i]);
      Require(inputs[i].shape(0) == inputs[0].shape(0),
              "input {} has {} samples, but the first has {}", i + 1, inputs[i].shape(0),
              inputs[0].shape(0));
    }
    if (!Normalizes(info.preprocessing())) return inputs;
    // Preprocessing is of whole rows. float64 holds every stored type.
    const Tensor rows(WithBatch(inputs[0].shape(0), net.input_shape()), kFloat64);
    for (size_t column = 0; const Tensor& x : inputs) {
      const size_t begin = std::exchange(column, column + Product(SampleShape(x.shape())));
      SliceOn(rows, begin, column, 1).CopyData(x);
    }
    return {rows};
  }

  /// Calls use(what the net takes, begin, end) for each part of fitted inputs, and at least once.
  /// If only the net's output is wanted, a part loses the padding that all its texts have.
  template <class Use>
  void ForParts(const std::vector<Tensor>& inputs, bool only_output, const Use& use) const {
    const bool trims = only_output && info.text().whole_texts() && inputs.size() == 1 &&
                       inputs[0].Size() > 0 && input_shapes[0] == Shape{kVaries} &&
                       !Varies(net.output_shape());
    const size_t count = inputs[0].shape(0);
    for (size_t begin = 0; begin == 0 || begin < count; begin += part_size) {
      const size_t end = std::min(count, begin + part_size);
      std::vector<Tensor> part = inputs;
      for (Tensor& x : part) x = SliceRows(x, begin, end);
      if (trims)
        part[0] = SliceOn(part[0], 0, std::max<size_t>(std::ranges::max(LengthsOf(part[0])), 1), 1);
      if (part.size() == 1) part[0] = preprocess(part[0]);
      use(part, begin, end);
    }
  }

  /// compute(part) for all parts, joined on the host.
  template <class Compute>
  Tensor Collect(const std::vector<Tensor>& stored, bool only_output,
                 const Compute& compute) const {
    const std::vector<Tensor> inputs = Fit(stored);
    Tensor out;
    ForParts(inputs, only_output, [&](const std::vector<Tensor>& part, size_t begin, size_t end) {
      Place(compute(part), begin, end, inputs[0].shape(0), &out);
    });
    return out;
  }

  /// Copies a part's results to rows [begin, end) of `count` on the host.
  void Place(const Tensor& y, size_t begin, size_t end, size_t count, Tensor* out) const {
    if (begin == 0) {
      *out = Tensor::Uninitialized(WithBatch(count, SampleShape(y.shape())),
                                   net.device()->is_host() ? net.device() : nullptr, y.data_type());
    }
    SliceRows(*out, begin, end).CopyData(y);
  }

  std::shared_ptr<const Net> owner;
  const Net& net;
  ModelInfo info;
  std::vector<std::string> class_names;
  std::vector<Shape> input_shapes;
  Preprocessor preprocess;
  size_t part_size;
  // Made on first use, since a view of a net may be made for each call.
  mutable std::shared_ptr<const Tokenizer> tokenizer;
  mutable std::mutex making_tokenizer;
  mutable std::shared_ptr<const TableCoding> coding;
  mutable std::once_flag coded;
};

Model::Model(std::shared_ptr<const Net> net, const ModelInfo& info) {
  RequireSuits(info, *net);
  parts_ = std::make_shared<const Parts>(std::move(net), info);
}

Model Model::Load(const std::string& path, const ModelOptions& options) {
  return Placed(LoadPretrained(path, ForPrediction(options)), options);
}

Model Model::FromBytes(std::string_view bytes, const ModelOptions& options) {
  return Placed(LoadNetFromBytes(bytes, ForPrediction(options)), options);
}

Model Model::Of(Net net, const ModelInfo& info) { return {Served(std::move(net)), info}; }

Model Model::Snapshot(const Net& net, const ModelInfo& info,
                      const std::shared_ptr<Device>& device) {
  Net copy = net.Clone(device);
  std::shared_ptr<Loss> loss = net.loss();
  // A user's loss cannot be copied, but kEval changes nothing in it.
  if (HasRecordableLoss(net)) loss = CreateLoss(loss->conf());
  if (loss) copy.Compile(nullptr, loss);
  return Of(std::move(copy), info);
}

Model Model::View(const Net& net, const ModelInfo& info) {
  return {std::shared_ptr<const Net>(&net, [](const Net* /*borrowed*/) {}), info};
}

Tensor Model::Predict(const Tensor& x, const std::string& layer) const {
  return Predict(std::vector{x}, layer);
}

Tensor Model::Predict(const std::vector<Tensor>& inputs, const std::string& layer) const {
  return parts_->Collect(inputs, layer.empty(), [&](const auto& part) {
    const Tensor y = net().Predict(part, layer);
    return layer.empty() ? UnscaleOutputs(y, info()) : y;
  });
}

Tensor Model::PredictRow(const Row& row) const { return Predict(SamplesFromRows({row})); }

Tensor Model::PredictImage(std::string_view bytes) const { return Predict(SampleFromImage(bytes)); }

Tensor Model::SamplesFromRows(const std::vector<Row>& rows) const {
  Require(info().has_table(), "this model was not trained on a table, so it knows no column names");
  if (HasTextColumn(info().table())) return SamplesFromTexts(TextsOfRows(info().table(), rows));
  std::call_once(parts_->coded, [&] {
    parts_->coding = std::make_shared<TableCoding>(info().table(), info().preprocessing());
  });
  return EncodeRows(parts_->coding, rows);
}

Tensor Model::SampleFromImage(std::string_view bytes) const {
  return ImageSample(bytes, net().input_shape(), info().has_resize() ? info().resize() : "crop",
                     info().image(), info().preprocessing());
}

Tensor Model::SamplesFromTexts(const std::vector<std::string>& texts) const {
  return ReadAll(*TextSamples(tokenizer(), info().text().context(), texts, ""));
}

Tensor Model::Segment(const Tensor& x) const { return Segment(std::vector{x}); }

Tensor Model::Segment(const std::vector<Tensor>& inputs) const {
  size_t done = 0;
  return parts_->Collect(inputs, true, [&](const auto& part) {
    const Tensor output = net().Predict(part);
    const size_t first = FirstNotFinite(output);
    Require(first == output.shape(0),
            "row {} has no mask, because its output is not finite; look for NaN or very large "
            "values in its inputs",
            done + first + 1);
    Tensor masks = ReadMasks(net(), output);
    done += first;
    return masks;
  });
}

Tensor Model::Probabilities(const Tensor& x) const { return Probabilities(std::vector{x}); }

Tensor Model::Probabilities(const std::vector<Tensor>& inputs) const {
  return parts_->Collect(inputs, true, [&](const auto& part) {
    return ProbabilitiesOf(net(), info(), net().Predict(part));
  });
}

Metrics Model::Evaluate(const Tensor& x, const Tensor& targets) const {
  return Evaluate(std::vector{x}, targets);
}

Metrics Model::Evaluate(const std::vector<Tensor>& inputs, const Tensor& targets,
                        Tensor* outputs) const {
  Examiner examiner(*this, targets);
  examiner.Add(inputs, targets, {}, outputs);
  return examiner.Result();
}

void Model::Rate(const std::vector<Tensor>& inputs, const Tensor& targets, Tensor* outputs,
                 bool predicts, const std::function<void(const RatedPart&)>& use) const {
  const std::vector<Tensor> samples = parts_->Fit(inputs);
  const Tensor answers = ScaleTargets(FitTargets(targets, net()), info());
  Require(samples[0].shape(0) == answers.shape(0), "there are {} samples, but {} targets",
          samples[0].shape(0), answers.shape(0));
  const std::shared_ptr<Loss> loss =
      HasChosenLoss(net()) ? nullptr : LossForTargets(net(), info(), answers);
  parts_->ForParts(samples, true, [&](const std::vector<Tensor>& part, size_t begin, size_t end) {
    Tensor y;
    Tensor* const wanted = predicts || outputs != nullptr ? &y : nullptr;
    const Tensor right = SliceRows(answers, begin, end);
    Score score;
    try {
      score = loss ? RateBy(*loss, net(), part, right, wanted)
                   : NetAccess::Rate(net(), part, right, wanted);
    } catch (const NotFiniteError& error) {
      throw NotFiniteError(begin + error.sample());
    }
    if (wanted != nullptr) y = UnscaleOutputs(y, info());
    if (outputs != nullptr) parts_->Place(y, begin, end, answers.shape(0), outputs);
    const size_t width = Product(OutputSampleFor(net().output_shape(), right));
    use({begin, end, score, Objective(loss ? *loss : *net().loss()).ToMetrics(score, width), y});
  });
}

Model Model::Quantize(const std::vector<Tensor>& calibration, OutputChange* change) const {
  Quantizer quantizer(net());
  if (!calibration.empty()) {
    const std::vector<Tensor> samples = parts_->Fit(calibration);
    Require(samples[0].shape(0) > 0, "there are no samples to calibrate with");
    parts_->ForParts(samples, true,
                     [&](const std::vector<Tensor>& part, size_t /*begin*/, size_t /*end*/) {
                       quantizer.Calibrate(part);
                     });
  }
  Model small = Of(
      quantizer.Finish(net().device()->is_host() ? net().device() : Platform::GetDefaultDevice()),
      info());
  const OutputChange found =
      calibration.empty() ? OutputChange() : CompareOutputs(*this, small, calibration);
  WarnIfFar(found);
  if (change != nullptr) *change = found;
  return small;
}

const Tokenizer& Model::tokenizer() const {
  Require(info().has_text(),
          "this model was not trained on text, or has no tokenizer, so it has no vocabulary");
  const std::scoped_lock lock(parts_->making_tokenizer);
  if (!parts_->tokenizer) parts_->tokenizer = Tokenizer::For(info().text());
  return *parts_->tokenizer;
}

std::vector<int32_t> Model::Tokenize(std::string_view text) const {
  return tokenizer().EncodeWhole(text);
}

std::string Model::Detokenize(const std::vector<int32_t>& ids) const {
  return tokenizer().Decode(ids);
}

const std::vector<std::string>& Model::class_names() const { return parts_->class_names; }
const ModelInfo& Model::info() const { return parts_->info; }
const Net& Model::net() const { return parts_->net; }

}  // namespace singa
