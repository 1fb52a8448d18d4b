// Learns to judge tic-tac-toe positions, then plays by evaluating each move incrementally.
//
// As in a chess engine, each player sees the board as features, "my stone on square s" and "their
// stone on square s", and both views go through one shared diff_dense layer. A move sets a single
// feature in each view, so it costs one row of the weights for each.
#include <google/protobuf/text_format.h>
#include <singa-like/singa.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <compare>
#include <exception>
#include <map>
#include <random>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace {

using State = singa::Evaluator::State;

constexpr int kSquares = 9;

constexpr const char* kNet = R"(
  input { name: "mover" shape: 18 }
  input { name: "waiter" shape: 18 }
  layer { name: "us" type: "diff_dense" input: "mover" dense_conf { num_output: 64 } }
  layer { name: "them" type: "diff_dense" input: "waiter" dense_conf { num_output: 64 } share: "us" }
  layer { type: "concat" input: ["us", "them"] }
  layer { type: "clip" clip_conf { min: 0 max: 1 } }
  layer { type: "dense" dense_conf { num_output: 32 } }
  layer { type: "relu" }
  layer { type: "dense" dense_conf { num_output: 1 } })";

singa::Feature Mine(int square) { return {square}; }
singa::Feature Theirs(int square) { return {kSquares + square}; }

// Each player's stones, a bit for each square.
struct Board {
  unsigned mover = 0, waiter = 0;

  auto operator<=>(const Board&) const = default;
  Board After(int square) const { return {waiter, mover | 1U << square}; }
  bool Lost() const {
    constexpr std::array kLines = {0007U, 0070U, 0700U, 0111U, 0222U, 0444U, 0421U, 0124U};
    return std::ranges::any_of(kLines, [&](unsigned line) { return (waiter & line) == line; });
  }
  std::vector<int> Moves() const {
    std::vector<int> moves;
    for (int square = 0; square < kSquares && !Lost(); ++square) {
      if (((mover | waiter) >> square & 1) == 0) moves.push_back(square);
    }
    return moves;
  }
};

std::vector<singa::Feature> View(unsigned mine, unsigned theirs) {
  std::vector<singa::Feature> features;
  for (int square = 0; square < kSquares; ++square) {
    if ((mine >> square & 1) != 0) features.push_back(Mine(square));
    if ((theirs >> square & 1) != 0) features.push_back(Theirs(square));
  }
  return features;
}

// What perfect play gives the mover: 1, 0 or −1. `values` receives that of each later position.
float Solve(Board board, std::map<Board, float>* values) {
  if (const auto known = values->find(board); known != values->end()) return known->second;
  float value = board.Moves().empty() && !board.Lost() ? 0 : -1;
  for (const int move : board.Moves()) value = std::max(value, -Solve(board.After(move), values));
  return (*values)[board] = value;
}

void Train(const std::map<Board, float>& values, int epochs, singa::Net* net) {
  constexpr size_t kBatch = 64;
  singa::OptimizerConf adam;
  adam.set_learning_rate(0.01);
  singa::LossConf mse;
  mse.set_type("mse");
  net->Compile(singa::CreateOptimizer(adam), singa::CreateLoss(mse));

  std::vector<std::pair<Board, float>> samples(values.begin(), values.end());
  std::mt19937 random;
  for (int epoch = 0; epoch < epochs; ++epoch) {
    std::ranges::shuffle(samples, random);
    for (size_t first = 0; first + kBatch <= samples.size(); first += kBatch) {
      singa::SparseRows movers;
      singa::SparseRows waiters;
      std::vector<float> targets;
      for (const auto& [board, value] : std::span(samples).subspan(first, kBatch)) {
        movers.AddRow(View(board.mover, board.waiter));
        waiters.AddRow(View(board.waiter, board.mover));
        targets.push_back(value);
      }
      net->Step({movers, waiters}, singa::Tensor::From({kBatch, 1}, targets),
                {.rate_multiplier = 1 - static_cast<double>(epoch) / epochs});
    }
  }
  net->TakeMetrics();  // Throws if training diverged.
}

// Walks through every game, and notes in each position the move that the net likes best.
class Player {
 public:
  explicit Player(const singa::Net& net)
      : evaluator_(net), stack_(kSquares + 1, {evaluator_.NewState(), evaluator_.NewState()}) {
    evaluator_.Refresh(View(0, 0), &stack_[0].mover);
    evaluator_.Refresh(View(0, 0), &stack_[0].waiter);
    Walk({}, 0);
  }
  const std::map<Board, int>& choices() const { return choices_; }

 private:
  struct Views {
    State mover, waiter;
  };

  void Walk(Board board, size_t ply) {
    double best = -HUGE_VAL;
    for (const int move : board.Moves()) {
      // The players change places. Taking the move back costs nothing: the parent is unchanged.
      const Views& parent = stack_[ply];
      Views& child = stack_[ply + 1];
      evaluator_.Update(parent.mover, {Mine(move)}, &child.waiter);
      evaluator_.Update(parent.waiter, {Theirs(move)}, &child.mover);
      const double score = -evaluator_.Evaluate(child.mover, child.waiter);
      if (score > best) choices_[board] = move;
      best = std::max(best, score);
      if (!choices_.contains(board.After(move))) Walk(board.After(move), ply + 1);
    }
  }

  singa::Evaluator evaluator_;
  std::vector<Views> stack_;
  std::map<Board, int> choices_;
};

}  // namespace

int main(int argc, char** argv) try {
  const bool quick = argc > 1 && std::string_view(argv[1]) == "--quick";
  std::map<Board, float> values;
  Solve({}, &values);

  singa::NetConf conf;
  singa::Require(google::protobuf::TextFormat::ParseFromString(kNet, &conf), "kNet is not a net");
  singa::Net net(conf);
  Train(values, quick ? 20 : 200, &net);

  const Player player(net);
  const size_t perfect = std::ranges::count_if(player.choices(), [&](const auto& choice) {
    const auto& [board, move] = choice;
    return -values.at(board.After(move)) == values.at(board);
  });
  fmt::print("The net picks a perfect move in {} of {} positions.\n", perfect,
             player.choices().size());
  return perfect * 100 >= player.choices().size() * 95 ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
