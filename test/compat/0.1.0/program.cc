// A user's program for release 0.1.0. Its argument is the folder of that release's files.
#include <singa-like/singa.h>

#include <cmath>
#include <filesystem>
#include <iostream>
#include <source_location>

namespace {

using namespace singa;

void Expect(bool holds, std::source_location where = std::source_location::current()) {
  if (!holds) throw std::runtime_error("line " + std::to_string(where.line()) + " does not hold");
}

bool Close(const Tensor& x, const std::vector<double>& expected) {
  const std::vector<double> values = x.ToVector<double>();
  return std::ranges::equal(values, expected,
                            [](double a, double b) { return std::abs(a - b) < 1e-4; });
}

LayerConf Conf(const std::string& type, const std::string& name = "", int outputs = 0) {
  LayerConf conf;
  conf.set_type(type);
  if (!name.empty()) conf.set_name(name);
  if (outputs > 0) conf.mutable_dense_conf()->set_num_output(outputs);
  return conf;
}

/// y = w·x, with one w.
class Gain : public Layer {
 public:
  using Layer::Backward;
  using Layer::Forward;
  void Setup(const Shape& in_sample, const LayerConf& conf) override {
    Layer::Setup(in_sample, conf);
    AddParam({.role = "weight"}, {1}, ConstantFiller(2));
  }
  const Tensor Forward(int flag, const Tensor& x) override {
    if (flag == kTrain) Save(x);
    return x * param(0);
  }
  const Gradients Backward(int /*flag*/, const Tensor& dy) override {
    return {dy * param(0), {Reshape(Reduce(ReduceOp::kSum, Restore() * dy), {1})}};
  }
};

class AbsoluteError : public Loss {
 public:
  Tensor Forward(int flag, const Tensor& prediction, const Tensor& target) override {
    if (flag == kTrain) gradient_ = Sign(prediction - target);
    return Sum(Abs(prediction - target), 1);
  }
  Tensor Backward() override { return gradient_; }

 private:
  Tensor gradient_;
};

class PlainDescent : public Optimizer {
 public:
  void Apply(int epoch, float lr, const std::string& name, Tensor& grad, Tensor& value,
             int step) override {
    ApplyRegularizerConstraint(epoch, name, value, grad, step);
    value -= grad * lr;
  }
};

void Tensors() {
  const auto device = Platform::CreateDevice(
      "cpu", {.threads = 1, .precision = Precision::kStrict, .winograd = false});
  Expect(device->name() == "cpu" && device->is_host() && Platform::ListDevices().at(0).available);
  const Tensor a = Tensor::From<float>({2, 3}, {1, 2, 3, 4, 5, 6}, device);
  Expect(a.shape() == Shape{2, 3} && a.Size() == 6 && a.data_type() == kFloat32 &&
         a.data<float>()[4] == 5);
  Expect(Close(Mult(a, Transpose(a)), {14, 32, 32, 77}) && Close(Sum(a, 0), {5, 7, 9}));
  Expect(Close(SliceRows(a, 1, 2) * 2 - 1, {7, 9, 11}) && Close(ArgMax(a, 1), {2, 2}));
  Expect(Close(SoftMax(Tensor({1, 2})), {0.5, 0.5}) && Sum(a.AsType(kFloat64).Clone()) == 21);
  const Tensor image = Reshape(a, {1, 1, 2, 3});
  Expect(Close(Pool({.window = {.kernel = {2, 2}}}, image), {5, 6}));
  Expect(Close(Convolve({.window = {.kernel = {2, 3}}}, image, image), {91}));
  Expect(device->memory_use().in_use > 0);
  try {
    Mult(a, a);
    Expect(false);
  } catch (const InputError&) {
  }
}

void BareLayers() {
  LayerConf conf;
  conf.mutable_batchnorm_conf()->set_factor(0.1F);
  BatchNorm norm;
  norm.Setup(Shape{2}, conf);
  Tensor x(Shape{3, 2});
  const float values[] = {1, 2, 3, 4, 5, 6};
  x.CopyDataFromHostPtr(values, 6);
  const Tensor y = norm.Forward(kTrain, x);
  Expect(Close(y, {-1.224743, -1.224743, 0, 0, 1.224743, 1.224743}) &&
         Close(norm.runningMean(), {0.3, 0.4}));
  auto [dx, gradients] = norm.Backward(kTrain, x);
  Expect(dx.shape() == x.shape() && gradients.size() == norm.param_values().size() &&
         Close(gradients[1], {9, 12}));

  SGD sgd;
  sgd.Setup(OptimizerConf());
  Tensor bias = norm.bnBias();
  sgd.Apply(0, 0.5F, "bias", gradients[1], bias);
  Expect(Close(norm.bnBias(), {-4.5, -6}) && CreateLayer("singa_relu")->layer_type() == "relu");
}

void UsersClasses() {
  RegisterLayer<Gain>("gain");
  Net net(Shape{1});
  net.Add(Conf("gain", "g"));
  OptimizerConf conf;
  conf.set_learning_rate(0.25);
  const auto optimizer = std::make_shared<PlainDescent>();
  optimizer->Setup(conf);
  net.Compile(optimizer, std::make_shared<AbsoluteError>());
  const Tensor x = Tensor::From<float>({2, 1}, {1, 3});
  Expect(net.TrainOnBatch(x, x).loss == 2 && Close(net.params().at(0).value, {1.5}));
  net.Forward(kTrain, x);
  Expect(Close(net.Backward(x, true).at(0), {1.5, 4.5}) && Close(net.gradients().at(0), {10}));
  net.Update({.rate_multiplier = 0.2});
  Expect(net.steps() == 2 && Close(LoadNetFromBytes(SaveNetToBytes(net)).net.Predict(x), {1, 3}));
}

void Nets(const std::filesystem::path& scratch) {
  const Tensor x = Tensor::From<float>({4, 2}, {0, 1, 1, 0, 0, 2, 2, 0});
  const Tensor labels = Tensor::From<int32_t>({4}, {1, 0, 1, 0});
  OptimizerConf conf;
  conf.set_learning_rate(0.1);
  Net net(Shape{2}, {.device = nullptr, .data_type = kFloat64, .seed = 1, .fuse = true});
  net.Add(Conf("diff_dense", "features", 4));
  net.Add(Conf("tanh"));
  net.Add(Conf("dense", "scores", 2));
  net.Compile(CreateOptimizer(conf), CreateLoss());
  const auto& group = Group::World();
  group->Together([&] {
    net.SetGroup(group);
    const Share share = group->ShareOf(4);
    for (int step = 0; step < 50; ++step)
      net.Step(SliceRows(x, share.begin, share.end), SliceRows(labels, share.begin, share.end));
  });
  Expect(net.TakeMetrics().samples == 200 && net.Evaluate(x, labels).accuracy == 1.0);
  const std::vector<double> first = net.Predict(SliceRows(x, 0, 1)).ToVector<double>();
  Expect(Close(net.Predict(SparseRows{{{.index = 1, .value = 1}}}), first) &&
         BoundLipschitz(net).net > 0);

  Evaluator evaluator(net);
  Evaluator::State parent = evaluator.NewState();
  Evaluator::State child = parent;
  evaluator.Refresh({{0}}, &parent);
  evaluator.Update(parent, {{0, -1}, {1, +1}}, &child);
  std::vector<double> outputs(2);
  evaluator.Evaluate(std::array<const Evaluator::State*, 1>{&child}, outputs);
  Expect(Close(Tensor::From({2}, outputs), first));

  SaveNet(net, scratch / "net.safetensors", {.training_state = true, .notes = {{"by", "a test"}}});
  const LoadedNet loaded = LoadNet(scratch / "net.safetensors");
  Expect(loaded.net.steps() == 50 && loaded.notes.at("by") == "a test");
  Expect(InitFrom(scratch / "net.safetensors", &net).loaded.size() == 4);
  Export(net, {}, scratch / "net.onnx", {.format = "onnx"});
  Expect(Close(Import(scratch / "net.onnx").net.Predict(SliceRows(x, 0, 1)), first));

  JobConf settings;
  settings.set_epochs(2);
  settings.mutable_data()->set_normalize("none");
  Expect(Fit(&net, {.x = x, .targets = labels}, settings).epochs.size() == 2);

  FeedForwardNet classic;
  const Shape sample = {2};
  classic.Add(Conf("dense", "only", 2), &sample);
  Adam adam;
  adam.Setup(conf);
  SoftmaxCrossEntropy loss;
  Accuracy accuracy;
  classic.Compile(true, &adam, &loss, &accuracy);
  classic.set_on_epoch(nullptr);
  Expect(classic.Train(2, 30, x, labels).size() == 30 &&
         Sum(classic.Evaluate(x, labels).second) == 4);
}

void JobsAndModels(const std::filesystem::path& files, const std::filesystem::path& scratch) {
  const Model model = Model::Load(files / "model.safetensors", {.device = "cpu", .threads = 1});
  const Model::Row row = {{"petal_length", "1.4"}, {"petal_width", "0.3"}, {"soil", "clay"}};
  Expect(model.class_names().at(static_cast<size_t>(ArgMax(model.PredictRow(row), 1).Item())) ==
         "aster");
  Expect(Close(Sum(model.Probabilities(model.SamplesFromRows({row})), 1), {1}));

  std::filesystem::copy(files / "run", scratch / "run");
  Job job = Job::Load(files / "job.prototxt", {"epochs=3"});
  job.Set("epochs=4");
  std::vector<uint32_t> epochs;
  const TrainResult result =
      Train(job, {.out = scratch / "run",
                  .resume = true,
                  .group = Group::Alone(),
                  .on_epoch = [&](const EpochResult& epoch) { epochs.push_back(epoch.epoch); }});
  Expect(epochs == std::vector<uint32_t>{3, 4} && result.processes == 1 &&
         result.validation->accuracy > 0.9);
  Expect(result.model.net().input_shape() == model.net().input_shape());
}

}  // namespace

int main(int /*argc*/, char** argv) {
  std::string scratch = std::filesystem::temp_directory_path() / "singa-compat-XXXXXX";
  int status = 0;
  try {
    Expect(mkdtemp(scratch.data()) != nullptr);
    Tensors();
    BareLayers();
    UsersClasses();
    Nets(scratch);
    JobsAndModels(argv[1], scratch);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    status = 1;
  }
  std::filesystem::remove_all(scratch);
  return status;
}
