// A user's program for release 0.2.0. Its argument is the folder of that release's files, which an
// x86-64 processor trained.
#include <singa-like/singa.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <source_location>

namespace {

using namespace singa;
using Path = std::filesystem::path;

void Expect(bool holds, std::source_location where = std::source_location::current()) {
  if (!holds) throw std::runtime_error("line " + std::to_string(where.line()) + " does not hold");
}

bool Close(const Tensor& x, const std::vector<double>& expected, double tolerance = 1e-4) {
  return std::ranges::equal(x.ToVector<double>(), expected,
                            [&](double a, double b) { return std::abs(a - b) <= tolerance; });
}

/// Two images whose values are exact in float32.
Tensor Images() {
  std::vector<float> values(2 * 8 * 6 * 6);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * 37 % 64) / 32 - 1;
  return Tensor::From({2, 8, 6, 6}, values);
}

class CompatGate : public Module {
  void Build(const Shape& in) override {
    squeeze_ = Child("squeeze", Dense(in[0] / 4));
    excite_ = Child("excite", Dense(in[0]));
  }
  Tensor Compute(const Tensor& x) override {
    return x * Unsqueeze(Sigmoid(excite_(ReLU(squeeze_(Mean(x, {2, 3}))))), {2, 3});
  }
  ChildLayer squeeze_, excite_;
};

Model Load(const Path& files, const std::string& name) {
  return Model::Load(files / (name + ".safetensors"), {.device = "cpu", .threads = 2});
}

/// NAME.txt has what the release gave.
std::vector<double> Released(const Path& files, const std::string& name) {
  std::ifstream file(files / (name + ".txt"));
  return {std::istream_iterator<double>(file), {}};
}

void Derivatives() {
  Tensor w = Tensor::From<double>({2}, {1, 2});
  w.set_requires_grad(true);
  const Tensor slope = Grad(Reduce(ReduceOp::kSum, w * w * w), {w}, {.create_graph = true})[0];
  Expect(Close(slope.Detach(), {3, 12}));
  Expect(Close(Grad(Reduce(ReduceOp::kSum, slope), {w})[0], {6, 12}));
  const NoGrad untracked;
  Expect(!(w * 2).requires_grad());
}

void ImageModels(const Path& files) {
  RegisterLayer<CompatGate>("compat_gate");
  for (const char* name : {"cnn", "module"})
    Expect(Close(Load(files, name).Predict(Images()), Released(files, name)));
  Expect(Close(Load(files, "cnn_int8").Predict(Images()), Released(files, "cnn_int8"), 1e-6));
  OutputChange change;
  const Model small = Load(files, "cnn").Quantize({Images()}, &change);
  Expect(change.samples == 2 && change.relative_error < 0.1);
  Expect(small.Embed(Images()).shape(0) == 2);

  Net net = LoadNet(files / "module.safetensors").net;
  OptimizerConf sgd;
  sgd.set_type("sgd");
  sgd.set_learning_rate(0.01);
  net.Compile(CreateOptimizer(sgd), CreateLoss());
  const Tensor labels = Tensor::From<int>({2}, {2, 0});
  const double before = net.TrainOnBatch(Images(), labels).loss;
  Expect(net.Evaluate(Images(), labels).loss < before);
}

void Transformers(const Path& files) {
  const Model writer = Load(files, "writer");
  const std::vector<int32_t> ids = writer.Tokenize("one two");
  Expect(writer.Detokenize(ids) == "one two");
  Expect(Close(writer.Predict(Tensor::From({1, ids.size()}, ids)), Released(files, "writer")));
  for (const Model& model : {writer, Load(files, "writer_int8")})
    Expect(model.Generate("one two", {.tokens = 11, .temperature = 0}).text == " three four");
  TextStream stream(writer, "one", {.tokens = 4, .top_k = 1, .seed = 7});
  std::string text;
  while (const std::optional<std::string> piece = stream.Next()) text += *piece;
  Expect(text == " two" && stream.tokens().size() == 4);
}

void Tables(const Path& files) {
  const Model model = Load(files, "model");
  const Model::Row row = {{"start", "31 Jan 2024 9:30"},
                          {"end", "2024-01-31T09:50"},
                          {"zone", "Z3"},
                          {"note", "light rain"},
                          {"fare", "$12.50"}};
  Expect(Close(model.PredictRow(row), Released(files, "model")));
  const TrainResult result = Train(Job::Load(files / "job.prototxt"));
  Expect(Close(result.model.PredictRow(row), Released(files, "model")));
  Expect(result.validation->auc > 0.5 && result.validation->f1 > 0);
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  Derivatives();
  ImageModels(argv[1]);
  Transformers(argv[1]);
  Tables(argv[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
