// An imported graph computes its sizes on the host, and all else on the GPU.
#include <google/protobuf/text_format.h>

#include "cuda/gpu.h"
#include "singa-like/core/platform.h"
#include "singa-like/io/model_file.h"
#include "singa-like/proto/onnx.pb.h"
#include "singa-like/train/interchange.h"
#include "support/models.h"

namespace singa::test {
namespace {

// A convolution with a gate, a resize to a computed size, and a GRU.
constexpr const char* kGatedGraph = R"(
  ir_version: 8 opset_import { version: 17 }
  graph {
    input { name: "x" type { tensor_type { elem_type: 1
            shape { dim { dim_param: "N" } dim { dim_value: 2 } dim { dim_value: 6 } } } } }
    initializer { name: "w" data_type: 1 dims: [2, 2, 2] float_data: [0.5, -1, 1, 0.25, -0.5, 1, 0.75, 0.5] }
    initializer { name: "in" data_type: 1 dims: [1, 3, 2] float_data: [0.5, -1, 1, 0.25, -0.5, 1] }
    initializer { name: "on" data_type: 1 dims: [1, 3, 1] float_data: [0.5, -1, 0.25] }
    node { op_type: "Conv" input: ["x", "w"] output: "c" }
    node { op_type: "HardSwish" input: "c" output: "a" }
    node { op_type: "GlobalAveragePool" input: "a" output: "mean" }
    node { op_type: "Sigmoid" input: "mean" output: "gate" }
    node { op_type: "Mul" input: ["gate", "a"] output: "gated" }
    node { op_type: "Conv" input: ["gated", "w"] output: "d" attribute { name: "pads" type: INTS ints: [0, 1] } }
    node { op_type: "Shape" input: "x" output: "size" }
    node { op_type: "Resize" input: ["d", "", "", "size"] output: "r" attribute { name: "mode" type: STRING s: "linear" } }
    node { op_type: "Transpose" input: "r" output: "steps" attribute { name: "perm" type: INTS ints: [2, 0, 1] } }
    node { op_type: "GRU" input: ["steps", "in", "on"] output: ["", "last"]
           attribute { name: "linear_before_reset" type: INT i: 1 } }
    node { op_type: "Transpose" input: "last" output: "y" attribute { name: "perm" type: INTS ints: [1, 0, 2] } }
    output { name: "y" }
  })";

class CudaOnnx : public GpuTest {};

TEST_F(CudaOnnx, PredictsAndTrainsAsOnTheCpu) {
  onnx::ModelProto model;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(kGatedGraph, &model));
  const TempDir dir;
  const std::string path = dir.Write("net.onnx", model.SerializeAsString());
  const Tensor x = Noise({3, 2, 6});
  std::vector<std::vector<Tensor>> results;
  for (const auto& device : {Platform::GetDefaultDevice(), NewGpu()}) {
    const Net imported = Import(path, {.assignments = {"loss.type=mse"}}).net;
    Net net(imported.conf(), {.device = device});
    for (size_t i = 0; i < net.params().size(); ++i)
      net.params()[i].value.CopyData(imported.params()[i].value);
    net.Compile(CreateOptimizer(Parse<OptimizerConf>("type: 'sgd' learning_rate: 0.5")),
                CreateLoss(Parse<LossConf>("type: 'mse'")));
    const Tensor before = net.Predict(x);
    net.TrainOnBatch(x, before + 1);
    results.push_back({before, net.Predict(x)});
  }
  EXPECT_FALSE(Near(results[0][1], results[0][0], 1e-2));
  EXPECT_TRUE(AllNear(results[1], results[0], 1e-5));
}

}  // namespace
}  // namespace singa::test
