// Times the Evaluator on a chess engine's net against a hand-written loop that does the same, and
// measures how far states drift. It fails if the two disagree, or the Evaluator is too slow.
#include <google/protobuf/text_format.h>
#include <singa-like/singa.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <exception>
#include <random>
#include <vector>

namespace {

using singa::Evaluator;
using singa::Feature;

constexpr int kInputs = 40960;
constexpr int kHalf = 256;
constexpr int kHidden = 32;
constexpr int kPieces = 30;  // The features that are set in each half.
constexpr double kAllowedRatio = 3;

// What changes in one half: two features go and two come.
using Changes = std::array<Feature, 4>;
using Move = std::array<Changes, 2>;

singa::Net ChessNet() {
  const char* text = R"(
    input { name: "white" shape: 40960 }
    input { name: "black" shape: 40960 }
    layer { name: "us" type: "diff_dense" input: "white"
            dense_conf { num_output: 256 weight_filler { type: "gaussian" std: 0.1 }
                         bias_filler { type: "uniform" } } }
    layer { name: "them" type: "diff_dense" input: "black" dense_conf { num_output: 256 }
            share: "us" }
    layer { type: "concat" input: ["us", "them"] }
    layer { type: "clip" clip_conf { min: 0 max: 1 } }
    layer { type: "dense" dense_conf { num_output: 32 } }
    layer { type: "clip" clip_conf { min: 0 max: 1 } }
    layer { type: "dense" dense_conf { num_output: 32 } }
    layer { type: "clip" clip_conf { min: 0 max: 1 } }
    layer { type: "dense" dense_conf { num_output: 1 } })";
  singa::NetConf conf;
  singa::Require(google::protobuf::TextFormat::ParseFromString(text, &conf), "this is not a net");
  return singa::Net(conf);
}

int RandomInput(std::mt19937& random) { return static_cast<int>(random() % kInputs); }

std::vector<Feature> RandomPosition(std::mt19937& random) {
  std::vector<Feature> features(kPieces);
  for (Feature& feature : features) feature.index = RandomInput(random);
  return features;
}

// The same net with every size fixed, in the widest vectors that this processor has. It reads the
// same weights, checks nothing, and keeps eight sums in registers.
class BareNet {
 public:
#ifdef __AVX512F__
  static constexpr int kLanes = 16;
#elif defined(__AVX__)
  static constexpr int kLanes = 8;
#else
  static constexpr int kLanes = 4;
#endif
  using Vector [[gnu::vector_size(kLanes * sizeof(float))]] = float;
  struct State {
    Vector values[kHalf / kLanes];
  };

  explicit BareNet(const singa::Net& net) {
    for (const singa::NetParam& param : net.params()) {
      params_.push_back(reinterpret_cast<const Vector*>(param.value.data<float>()));
    }
  }

  State Refresh(const std::vector<Feature>& features) const {
    State state;
    std::memcpy(&state, params_[1], sizeof(state));
    for (const Feature& feature : features) {
      for (int v = 0; v < kHalf / kLanes; ++v) state.values[v] += Row(feature)[v];
    }
    return state;
  }

  void Update(const State& parent, const Changes& changes, State* child) const {
    const Vector* rows[4];
    float deltas[4];
    for (int k = 0; k < 4; ++k) {
      rows[k] = Row(changes[k]);
      deltas[k] = static_cast<float>(changes[k].value);
    }
    for (int v = 0; v < kHalf / kLanes; ++v) {
      Vector sum = parent.values[v];
      for (int k = 0; k < 4; ++k) sum += deltas[k] * rows[k][v];
      child->values[v] = sum;
    }
  }

  float Evaluate(const State& us, const State& them) const {
    Vector input[2 * kHalf / kLanes];
    for (int v = 0; v < kHalf / kLanes; ++v) {
      input[v] = Clip(us.values[v]);
      input[kHalf / kLanes + v] = Clip(them.values[v]);
    }
    Vector first[kHidden / kLanes];
    Vector second[kHidden / kLanes];
    Hidden<2 * kHalf>(input, params_[2], params_[3], first);
    Hidden<kHidden>(first, params_[4], params_[5], second);
    Vector products = {};
    for (int v = 0; v < kHidden / kLanes; ++v) products += second[v] * params_[6][v];
    float output = *reinterpret_cast<const float*>(params_[7]);
    for (int lane = 0; lane < kLanes; ++lane) output += products[lane];
    return output;
  }

 private:
  const Vector* Row(const Feature& feature) const {
    return params_[0] + static_cast<size_t>(feature.index) * (kHalf / kLanes);
  }

  static Vector Clip(Vector x) {
    const Vector zero = {};
    const Vector low = x < zero ? zero : x;
    return low < zero + 1 ? low : zero + 1;
  }

  template <int kCount>
  static void Hidden(const Vector* input, const Vector* weight, const Vector* bias, Vector* out) {
    constexpr int kVectors = kHidden / kLanes;
    constexpr int kWays = 8 / kVectors;
    const auto* x = reinterpret_cast<const float*>(input);
    Vector sums[kWays][kVectors] = {};
    for (int i = 0; i < kCount; i += kWays) {
      for (int way = 0; way < kWays; ++way) {
        for (int v = 0; v < kVectors; ++v) sums[way][v] += x[i + way] * *weight++;
      }
    }
    for (int v = 0; v < kVectors; ++v) {
      Vector sum = bias[v];
      for (const auto& way : sums) sum += way[v];
      out[v] = Clip(sum);
    }
  }

  std::vector<const Vector*> params_;
};

// Nanoseconds for each move. `scores` receives what the net gave.
template <class Engine, class State>
double TimeMoves(Engine& engine, const std::array<State, 2>& parent, const std::vector<Move>& moves,
                 std::vector<double>* scores) {
  std::array<State, 2> child = parent;
  const auto start = std::chrono::steady_clock::now();
  for (size_t i = 0; i < moves.size(); ++i) {
    engine.Update(parent[0], moves[i][0], child.data());
    engine.Update(parent[1], moves[i][1], child.data() + 1);
    (*scores)[i] = engine.Evaluate(child[0], child[1]);
  }
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  return time.count() / static_cast<double>(moves.size());
}

// Whether the Evaluator is right, and fast enough.
bool CompareSpeed(const singa::Net& net) {
  constexpr int kRounds = 21;
  std::mt19937 random;
  std::vector<Move> moves(50000);
  for (Move& move : moves) {
    for (Changes& changes : move) {
      for (int k = 0; k < 4; ++k) changes[k] = {RandomInput(random), k < 2 ? -1.0 : 1.0};
    }
  }
  Evaluator evaluator(net);
  singa::SparseRows typical;
  for (int i = 0; i < 100; ++i) typical.AddRow(RandomPosition(random));
  const singa::Model small = singa::Model::View(net).Quantize({typical, typical});
  Evaluator int8(small.net());
  BareNet bare(net);
  std::array states = {evaluator.NewState(), evaluator.NewState()};
  std::array int8_states = {int8.NewState(), int8.NewState()};
  std::array<BareNet::State, 2> bare_states = {};
  for (size_t half = 0; half < 2; ++half) {
    const std::vector<Feature> position = RandomPosition(random);
    evaluator.Refresh(position, &states[half]);
    int8.Refresh(position, &int8_states[half]);
    bare_states[half] = bare.Refresh(position);
  }

  std::vector<double> scores(moves.size());
  std::vector<double> bare_scores(moves.size());
  std::array<std::array<double, kRounds>, 3> times = {};
  for (int round = 0; round < kRounds; ++round) {
    times[2][round] = TimeMoves(int8, int8_states, moves, &scores);
    times[0][round] = TimeMoves(evaluator, states, moves, &scores);
    times[1][round] = TimeMoves(bare, bare_states, moves, &bare_scores);
  }
  double difference = 0;
  for (size_t i = 0; i < moves.size(); ++i) {
    const double gap = std::abs(scores[i] - bare_scores[i]);
    if (std::isnan(gap) || gap > difference) difference = gap;
  }

  fmt::print("An update of 4 random inputs in each half, and an evaluation ({} rounds of {}):\n",
             kRounds, moves.size());
  constexpr std::array kNames = {"Evaluator", "hand-written loop", "Evaluator in int8"};
  for (size_t i = 0; i < kNames.size(); ++i) {
    std::ranges::sort(times[i]);
    fmt::print("  {:<18} median {:5.0f} ns, from {:.0f} to {:.0f}\n", kNames[i],
               times[i][kRounds / 2], times[i].front(), times[i].back());
  }
  const double ratio = times[0][kRounds / 2] / times[1][kRounds / 2];
  fmt::print("  ratio {:.2f} (at most {}); outputs differ by at most {:.1e}\n", ratio,
             kAllowedRatio, difference);
  return ratio <= kAllowedRatio && difference < 1e-4;
}

// Plays long games without a Refresh, and compares their ends with a float64 Refresh.
void MeasureDrift(const singa::Net& net) {
  constexpr int kGames = 100;
  constexpr int kUpdates = 1000;
  singa::Net exact_net = net.Clone();
  exact_net.AsType(singa::kFloat64);
  Evaluator evaluator(net);
  Evaluator exact(exact_net);
  std::array updated = {evaluator.NewState(), evaluator.NewState()};
  std::array refreshed = updated;
  std::array truth = {exact.NewState(), exact.NewState()};

  std::mt19937 random;
  double drift = 0;
  double rounding = 0;
  double squares = 0;
  for (int game = 0; game < kGames; ++game) {
    for (size_t half = 0; half < 2; ++half) {
      std::vector<Feature> position = RandomPosition(random);
      evaluator.Refresh(position, &updated[half]);
      for (int update = 0; update < kUpdates; ++update) {
        Changes changes;
        for (int k = 0; k < 2; ++k) {
          Feature& piece = position[random() % kPieces];
          changes[k] = {piece.index, -1};
          changes[k + 2] = piece = {RandomInput(random)};
        }
        evaluator.Update(updated[half], changes, &updated[half]);
      }
      evaluator.Refresh(position, &refreshed[half]);
      exact.Refresh(position, &truth[half]);
    }
    const double right = exact.Evaluate(truth[0], truth[1]);
    drift = std::max(drift, std::abs(evaluator.Evaluate(updated[0], updated[1]) - right));
    rounding = std::max(rounding, std::abs(evaluator.Evaluate(refreshed[0], refreshed[1]) - right));
    squares += right * right;
  }
  fmt::print("The output's largest error in {} games (its root mean square is {:.2f}):\n", kGames,
             std::sqrt(squares / kGames));
  fmt::print("  after {} updates {:.1e}\n  after a Refresh    {:.1e}\n", kUpdates, drift, rounding);
}

}  // namespace

int main() try {
  const singa::Net net = ChessNet();
  fmt::print("{}\n", net.device()->description());
  const bool passed = CompareSpeed(net);
  MeasureDrift(net);
  return passed ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
