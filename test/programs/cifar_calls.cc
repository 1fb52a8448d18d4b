// Makes the calls of SINGA's CIFAR-10 example, in its manner, on small generated images. It has one
// include line, and fails unless the net learns.
#include <singa-like/as_singa.h>

namespace singa {

constexpr size_t kSide = 6;
constexpr size_t kPixels = 3 * kSide * kSide;

LayerConf Named(const string& name, const string& type) {
  LayerConf conf;
  conf.set_name(name);
  conf.set_type(type);
  return conf;
}

void AddSpecs(LayerConf* conf, float deviation, float decay) {
  ParamSpec* weight = conf->add_param();
  weight->set_name(conf->name() + "_weight");
  weight->set_decay_mult(decay);
  weight->mutable_filler()->set_type("Gaussian");
  weight->mutable_filler()->set_std(deviation);
  ParamSpec* bias = conf->add_param();
  bias->set_name(conf->name() + "_bias");
  bias->set_lr_mult(2);
  bias->set_decay_mult(0);
}

FeedForwardNet MakeNet(const string& engine) {
  FeedForwardNet net;
  const Shape sample{3, kSide, kSide};
  for (const string stage : {"1", "2"}) {
    LayerConf conf = Named("conv" + stage, engine + "_convolution");
    ConvolutionConf* convolution = conf.mutable_convolution_conf();
    convolution->set_num_output(4);
    convolution->add_kernel_size(3);
    convolution->add_stride(1);
    convolution->add_pad(1);
    convolution->set_bias_term(true);
    AddSpecs(&conf, stage == "1" ? 0.005F : 0.1F, 1);
    net.Add(conf, stage == "1" ? &sample : nullptr);

    conf = Named("pool" + stage, engine + "_pooling");
    PoolingConf* pooling = conf.mutable_pooling_conf();
    pooling->set_kernel_size(3);
    pooling->set_stride(2);
    pooling->set_pad(1);
    if (stage == "2") pooling->set_pool(PoolingConf_PoolMethod_AVE);
    net.Add(conf);
    net.Add(Named("relu" + stage, engine + "_relu"));

    conf = Named("lrn" + stage, engine + "_lrn");
    LRNConf* lrn = conf.mutable_lrn_conf();
    lrn->set_local_size(3);
    lrn->set_alpha(1e-4);
    lrn->set_beta(0.75);
    net.Add(conf);
  }
  net.Add(Named("flat", "singa_flatten"));
  LayerConf conf = Named("scores", "singa_dense");
  conf.mutable_dense_conf()->set_num_output(3);
  AddSpecs(&conf, 0.1F, 10);
  net.Add(conf);
  return net;
}

// Noise in which the class's colour is brighter.
const std::pair<Tensor, Tensor> MakePart(size_t count) {
  Tensor images(Shape{count, 3, kSide, kSide});
  Tensor labels(Shape{count}, kInt);
  Tensor noise(Shape{kPixels}, defaultDevice);
  vector<int> classes(count);
  for (size_t i = 0; i < count; ++i) {
    classes[i] = static_cast<int>(i % 3);
    Uniform(0.0F, 150.0F, &noise);
    float pixels[kPixels];
    noise.GetValue(pixels, kPixels);
    for (size_t p = 0; p < kPixels / 3; ++p) pixels[i % 3 * kPixels / 3 + p] += 100;
    images.CopyDataFromHostPtr(pixels, kPixels, i * kPixels);
  }
  labels.CopyDataFromHostPtr(classes.data(), count);
  return std::make_pair(images, labels);
}

const std::pair<Tensor, Tensor> MakeSet(size_t parts) {
  constexpr size_t kPart = 15;
  Tensor images(Shape{parts * kPart, 3, kSide, kSide});
  Tensor labels(Shape{parts * kPart}, kInt);
  for (size_t i = 0; i < parts; ++i) {
    const auto part = MakePart(kPart);
    CopyDataToFrom(&images, part.first, part.first.Size(), i * part.first.Size());
    CopyDataToFrom(&labels, part.second, kPart, i * kPart);
  }
  return std::make_pair(images, labels);
}

// Its name overloads the library's.
void Train(int epochs, const string& engine) {
  auto [train_x, train_y] = MakeSet(4);
  auto [test_x, test_y] = MakeSet(2);
  const Tensor& mean = Average(Reshape(train_x, Shape{train_x.shape(0), kPixels}), 0);
  for (Tensor* images : {&train_x, &test_x}) {
    auto rows = Reshape(*images, Shape{images->shape(0), images->Size() / images->shape(0)});
    SubRow(mean, &rows);
    *images = Reshape(rows, images->shape());
  }
  CHECK_EQ(train_x.shape(0), train_y.shape(0));
  CHECK_LT(Sum(Abs(Average(train_x, 0))) / kPixels, 1e-3) << "the mean was not taken away";

  auto net = MakeNet(engine);
  CHECK_EQ(net.GetParamNames().at(0), "conv1_weight");
  OptimizerConf conf;
  conf.set_momentum(0.9);
  conf.mutable_regularizer()->set_coefficient(0.001);
  SGD sgd;
  sgd.Setup(conf);
  sgd.SetLearningRateGenerator([](int epoch) { return epoch < 4 ? 0.002 : 0.0002; });
  SoftmaxCrossEntropy loss;
  Accuracy accuracy;
  net.Compile(true, &sgd, &loss, &accuracy);

  std::shared_ptr<Device> device = std::make_shared<CppCPU>();
  if (engine == "cudnn") device = std::make_shared<CudaGPU>();
  net.ToDevice(device);
  for (Tensor* data : {&train_x, &train_y, &test_x, &test_y}) data->ToDevice(device);

  const auto before = Sum<float>(net.Evaluate(test_x, test_y).first);
  net.Train(10, epochs, train_x, train_y, test_x, test_y);
  const auto [losses, hits] = net.Evaluate(test_x, test_y);
  CHECK_LT(Sum<float>(losses), before / 2);
  CHECK_GT(Sum<float>(hits) / hits.Size(), 0.95);
}

}  // namespace singa

int main(int argc, char** argv) {
  singa::InitChannel(nullptr);
  singa::Train(6, singa::ArgPos(argc, argv, "-gpu") == -1 ? "singacpp" : "cudnn");
  LOG(INFO) << "The net has learnt";
}
