// A layer of your own, with a setting and a parameter. Once registered it trains from a job file,
// and is saved and loaded like any other.
#include <singa-like/singa.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>
#include <fstream>
#include <iostream>

using singa::Tensor;

/// y = x·sigmoid(β·x), with a learned β for each value of a sample. The setting "beta" is its
/// start.
class LearnedSwish : public singa::Layer {
 public:
  void Setup(const singa::Shape& in_sample, const singa::LayerConf& conf) override {
    Layer::Setup(in_sample, conf);
    double beta = 1;
    for (const singa::CustomConf& setting : conf.custom_conf()) {
      singa::Require(setting.key() == "beta", R"(expected the key "beta", got "{}")",
                     setting.key());
      const std::string& text = setting.value();
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), beta);
      singa::Require(error == std::errc() && *end == 0, "beta must be a number, got {}", text);
    }
    singa::FillerConf start;
    start.set_value(beta);
    AddParam({.role = "beta"}, in_sample, start);
  }

  const Tensor Forward(int flag, const Tensor& x) override {
    if (flag == singa::kTrain) Save(x);
    return x * Sigmoid(param(0) * x);
  }

  const singa::Gradients Backward(int /*flag*/, const Tensor& dy) override {
    const Tensor x = Restore();
    const Tensor gate = Sigmoid(param(0) * x);
    const Tensor inner = dy * x * gate * (1 - gate);  // The gradient of β·x.
    return {dy * gate + inner * param(0), {Sum(inner * x, 0)}};
  }
};

constexpr const char* kJob = R"(
data { train { path: "bits.idx" labels: "xor.idx" } }
layer { type: "dense" dense_conf { num_output: 8 } }
layer { name: "gate" type: "learned_swish" custom_conf { key: "beta" value: "4" } }
layer { type: "dense" dense_conf { num_output: 2 } }
optimizer { type: "adam" learning_rate: 0.02 }
epochs: 60
)";

namespace {

// An IDX file of bytes: two zeros, the type, the number of axes, and each size as 4 bytes.
void WriteIdx(const std::string& path, const Tensor& bytes) {
  std::ofstream file(path, std::ios::binary);
  file.put(0).put(0).put(8).put(static_cast<char>(bytes.nDim()));
  for (const size_t size : bytes.shape()) file.put(0).put(0).put(0).put(static_cast<char>(size));
  for (const uint8_t byte : bytes.ToVector<uint8_t>()) file.put(static_cast<char>(byte));
}

}  // namespace

int main() try {
  singa::RegisterLayer<LearnedSwish>("learned_swish");

  const auto folder = std::filesystem::temp_directory_path() / fmt::format("swish-{}", getpid());
  create_directory(folder);
  const Tensor bits = Tensor::From<uint8_t>({4, 2}, {0, 0, 0, 1, 1, 0, 1, 1});
  const Tensor labels = Tensor::From<uint8_t>({4}, {0, 1, 1, 0});
  WriteIdx(folder / "bits.idx", bits);
  WriteIdx(folder / "xor.idx", labels);
  std::ofstream(folder / "job.prototxt") << kJob;

  const singa::TrainResult result = singa::Train(folder / "job.prototxt", {.out = folder / "run"});
  const singa::Model loaded = singa::Model::Load(folder / "run/model.safetensors");
  remove_all(folder);

  const Tensor beta = loaded.net().layer("gate").param_values()[0];
  std::cout << "beta: " << beta << "\nprobabilities: " << loaded.Probabilities(bits) << '\n';
  const double moved = Max(Abs(beta - 4), 0).Item();  // It started at 4, and has learnt a little.
  const bool learnt = loaded.Evaluate(bits, labels).accuracy == 1 && 0 < moved && moved < 2;
  const bool unchanged = Sum(loaded.Predict(bits) != result.model.Predict(bits)) == 0;
  return learnt && unchanged ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
