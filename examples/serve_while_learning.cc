// Loads a checkpoint and keeps learning, while other threads answer queries. They never see a net
// in mid-step: the learner publishes immutable snapshots, and each query uses the latest.
#include <google/protobuf/text_format.h>
#include <singa-like/singa.h>

#include <iostream>
#include <mutex>
#include <thread>

using singa::Tensor;

namespace {

// Points, and the side of a line that each is on. The line is what changes over time.
std::pair<Tensor, Tensor> Draw(size_t count, float slope) {
  Tensor points({count, 2});
  singa::Gaussian(0, 1, &points);
  const Tensor side = Mult(points, Tensor::From<float>({2}, {slope, -1}));
  return {points, (side > 0).AsType(singa::kInt)};
}

// Stands for an earlier run. SaveNet and LoadNet do the same with a file.
std::string TrainCheckpoint() {
  const char* text = R"(
      input { shape: 2 }
      layer { type: "dense" dense_conf { num_output: 32 } }
      layer { type: "relu" }
      layer { type: "dense" dense_conf { num_output: 2 } })";
  singa::NetConf conf;
  singa::Require(google::protobuf::TextFormat::ParseFromString(text, &conf), "this is not a net");
  singa::OptimizerConf adam;
  adam.set_learning_rate(0.01);
  singa::Net net(conf);
  net.Compile(singa::CreateOptimizer(adam), singa::CreateLoss());
  for (int step = 0; step < 100; ++step) {
    const auto [x, labels] = Draw(64, 1);
    net.TrainOnBatch(x, labels);
  }
  return SaveNetToBytes(net, {.training_state = true});
}

}  // namespace

int main() try {
  // It comes with its loss, its optimizer and that one's state.
  singa::Net net = singa::LoadNetFromBytes(TrainCheckpoint()).net;

  std::mutex mutex;  // Guards the handle `latest` alone. Copying a Model is cheap.
  singa::Model latest = singa::Model::Snapshot(net);
  const auto current = [&] {
    const std::scoped_lock lock(mutex);
    return latest;
  };

  const std::pair<Tensor, Tensor> queries = Draw(500, -1);
  const auto answer = [&] {
    return singa::Accuracy().Evaluate(current().Predict(queries.first), queries.second);
  };
  const double before = answer();
  std::vector<double> after(2);
  {
    std::vector<std::jthread> servers;
    servers.reserve(after.size());
    for (double& accuracy : after) {
      servers.emplace_back([&answer, &accuracy](const std::stop_token& stop) {
        while (!stop.stop_requested()) answer();
        accuracy = answer();
      });
    }
    for (int step = 1; step <= 200; ++step) {
      const auto [x, labels] = Draw(64, -1);
      net.TrainOnBatch(x, labels);
      if (step % 20 != 0) continue;
      const singa::Model snapshot = singa::Model::Snapshot(net);
      const std::scoped_lock lock(mutex);
      latest = snapshot;
    }
  }  // The servers stop here.

  std::cout << "accuracy served: " << before << " at first, " << after[0] << " in the end\n";
  return before < 0.7 && after[0] > 0.95 && after[0] == after[1] ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
