// The formulas of element-wise operations, cells, losses and optimizers, once for both back ends.
//
// V is a number in a CUDA kernel and a vector on the CPU. A back end includes this file inside a
// namespace of its own (the CPU once for each instruction set, hence no include guard), after
// backend.h, and after defining SINGA_FORMULA and, for its V: arithmetic and comparisons, Where,
// IsNan, Abs, Sqrt, Exp, Log, Log1p, Tanh, Erf, Sin, Cos, Floor, Round, Pow, MulAdd and EachLane.
// With a tensor for V they are also the compositions of the fused kernels (core/tensor/formulas.h).

// NOLINTBEGIN(performance-unnecessary-value-param): V is a register in the kernels.

// Both tests below are false for NaN, which therefore passes.
template <class V>
SINGA_FORMULA V Rectify(V x) {
  return Where(x < V(0), V(0), x);
}
template <class V>
SINGA_FORMULA V RectifyGradient(V dy, V x) {
  return Where(x <= V(0), V(0), dy);
}

template <class V>
SINGA_FORMULA V Logistic(V x) {
  return V(1) / (V(1) + Exp(V(0) - x));
}

// The gradient of a function's input, from that of its output y.
template <class V>
SINGA_FORMULA V ThroughLogistic(V dy, V y) {
  return dy * y * (V(1) - y);
}
template <class V>
SINGA_FORMULA V ThroughTanh(V dy, V y) {
  return dy * (V(1) - y * y);
}

template <class V>
SINGA_FORMULA V Larger(V x, V y) {
  return Where(IsNan(y), y, Where(x < y, y, x));
}

template <class V>
SINGA_FORMULA V Clamped(V x, V low, V high) {
  return Where(x < low, low, Where(high < x, high, x));
}

/// It has the sign of y.
template <class V>
SINGA_FORMULA V Modulo(V x, V y) {
  const V rest = EachLane(x, y, [](auto a, auto b) { return std::fmod(a, b); });
  return Where(rest < V(0), Where(V(0) < y, rest + y, rest),
               Where(V(0) < rest, Where(y < V(0), rest + y, rest), rest));
}

/// The normal distribution's Φ.
template <class V>
SINGA_FORMULA V NormalShare(V x) {
  return MulAdd(V(0.5), Erf(x * V(0.7071067811865476)), V(0.5));
}
/// Its approximation ½(1 + tanh(√(2/π)·(x + 0.044715·x³))), which is sigmoid(x·(a + b·x²)).
template <class V>
SINGA_FORMULA V TanhNormalShare(V x) {
  return Logistic(x * MulAdd(x * x, V(kGeluCubic), V(kGeluLinear)));
}

/// exp(x) − 1 up to 0, in a form that is accurate near 0.
template <class V>
SINGA_FORMULA V ExpLessOne(V x) {
  const V t = Tanh(V(0.5) * x);
  return (t + t) / (V(1) - t);
}

/// tanh(softplus(x)) = n/(n + 2), with n = eˣ·(eˣ + 2). From 20 on it rounds to 1.
template <class V>
SINGA_FORMULA V MishGate(V x) {
  const V e = Exp(Where(V(20) < x, V(20), x));
  const V n = e * (e + V(2));
  return n / (n + V(2));
}

template <MapOp kOp, class V>
SINGA_FORMULA V MapValue(V x, V y, V a, V b) {
  const V zero(0);
  const V one(1);
  switch (kOp) {
      // clang-format off
    case MapOp::kAdd: return x + y;
    case MapOp::kSubtract: return x - y;
    case MapOp::kMultiply: return x * y;
    case MapOp::kDivide: return x / y;
    case MapOp::kPow: return Pow(x, y);
    case MapOp::kMaximum: return Larger(x, y);
    case MapOp::kMinimum: return Where(IsNan(y), y, Where(y < x, y, x));
    case MapOp::kLess: return Where(x < y, one, zero);
    case MapOp::kLessEqual: return Where(x <= y, one, zero);
    case MapOp::kEqual: return Where(x == y, one, zero);
    case MapOp::kNotEqual: return Where(x == y, zero, one);
    case MapOp::kAxpby: return MulAdd(a, x, b * y);
    case MapOp::kAbs: return Abs(x);
    case MapOp::kSign: return Where(x < zero, V(-1), Where(zero < x, one, x));
    case MapOp::kSqrt: return Sqrt(x);
    case MapOp::kExp: return Exp(x);
    case MapOp::kLog: return Log(x);
    case MapOp::kSin: return Sin(x);
    case MapOp::kCos: return Cos(x);
    case MapOp::kTan: return EachLane(x, [](auto v) { return std::tan(v); });
    case MapOp::kAsin: return EachLane(x, [](auto v) { return std::asin(v); });
    case MapOp::kAcos: return EachLane(x, [](auto v) { return std::acos(v); });
    case MapOp::kAtan: return EachLane(x, [](auto v) { return std::atan(v); });
    case MapOp::kSinh: return EachLane(x, [](auto v) { return std::sinh(v); });
    case MapOp::kCosh: return EachLane(x, [](auto v) { return std::cosh(v); });
    case MapOp::kAsinh: return EachLane(x, [](auto v) { return std::asinh(v); });
    case MapOp::kAcosh: return EachLane(x, [](auto v) { return std::acosh(v); });
    case MapOp::kAtanh: return EachLane(x, [](auto v) { return std::atanh(v); });
    case MapOp::kSigmoid: return Logistic(x);
    case MapOp::kTanh: return Tanh(x);
    case MapOp::kSwish: return x * Logistic(x);
    case MapOp::kRelu: return Where(x < zero, Where(y == zero, zero, x * y), x);
    case MapOp::kClip: return Clamped(x, a, b);
    case MapOp::kReluGradient: return Where(y <= zero, Where(a == zero, zero, x * a), x);
    case MapOp::kSigmoidGradient: return ThroughLogistic(x, y);
    case MapOp::kTanhGradient: return ThroughTanh(x, y);
    case MapOp::kLog1p: return Log1p(x);
    case MapOp::kRsqrt: return one / Sqrt(x);
    case MapOp::kErf: return Erf(x);
    case MapOp::kFloor: return Floor(x);
    case MapOp::kRound: return Round(x);
    case MapOp::kFloorDivide: return Where(y == zero, x / y, Round((x - Modulo(x, y)) / y));
    case MapOp::kRemainder: return Modulo(x, y);
    case MapOp::kGelu: return x * NormalShare(x);
    case MapOp::kTanhGelu: return x * TanhNormalShare(x);
    case MapOp::kHardSwish: return x * Clamped(MulAdd(x, V(1.0 / 6), V(0.5)), zero, one);
    case MapOp::kHardSigmoid: return Clamped(MulAdd(x, a, b), zero, one);
    case MapOp::kElu: return Where(zero < x, b * x, a * ExpLessOne(x));
    case MapOp::kSoftplus: return Rectify(x) + Log1p(Exp(zero - Abs(x)));
    case MapOp::kMish: return x * MishGate(x);
    case MapOp::kHardSwishGradient: return Where(y <= V(-3), zero, Where(V(3) <= y, x, x * MulAdd(y, V(1.0 / 3), V(0.5))));
    case MapOp::kHardSigmoidGradient: return Where(Abs(MulAdd(y, a, b - V(0.5))) < V(0.5), a * x, zero);
    case MapOp::kEluGradient: return x * Where(zero < y, b, a * Exp(y));
    case MapOp::kSoftplusGradient: return x * Logistic(y);
    case MapOp::kCount: break;
    // clang-format on
    case MapOp::kSwishGradient: {
      const V s = Logistic(y);
      return x * s * MulAdd(y, one - s, one);
    }
    case MapOp::kGeluGradient:
      return x * MulAdd(y * V(kNormalPeak), Exp(V(-0.5) * y * y), NormalShare(y));
    case MapOp::kTanhGeluGradient: {
      const V s = TanhNormalShare(y);
      return x * MulAdd(s * (one - s) * y, MulAdd(y * y, V(3 * kGeluCubic), V(kGeluLinear)), s);
    }
    case MapOp::kMishGradient: {
      const V t = MishGate(y);
      return x * MulAdd(ThroughTanh(y, t), Logistic(y), t);
    }
    case MapOp::kClipGradient:
      return Where(y < a, zero, Where(b < y, zero, x));
  }
  return x;
}
inline constexpr auto kLastMapOp = static_cast<MapOp>(static_cast<int>(MapOp::kCount) - 1);

template <class V>
SINGA_FORMULA V InverseDeviation(V variance, V epsilon) {
  return V(1) / Sqrt(variance + epsilon);
}

/// Limits in a kernel's type.
template <class V>
struct Limiter {
  V low, high;
  bool passes_at_low;

  SINGA_FORMULA V Output(V x) const { return Clamped(x, low, high); }
  SINGA_FORMULA V Gradient(V dy, V x) const {
    return Where(passes_at_low ? x < low : x <= low, V(0), Where(high < x, V(0), dy));
  }
};

/// One channel of batch normalisation. Subtracting the mean first keeps a large one from costing
/// digits. Backward finds the limits' mask by calling Output again, which gives the same bits.
template <class V>
struct Channel {
  V mean;
  V gain;  // scale / √(variance + ε)
  V bias;

  SINGA_FORMULA V Output(V x) const { return MulAdd(x - mean, gain, bias); }
  /// gain·(g − mean(g) − x̂·mean(g·x̂)), with offset = mean(g) and slope = mean(g·x̂)/σ.
  SINGA_FORMULA V InputGradient(V x, V g, V offset, V slope) const {
    return gain * (g - MulAdd(x - mean, slope, offset));
  }
};

/// One unit of a recurrent layer at one step. The members are those of CellStep.
template <CellKind kKind, class V>
struct Cell {
  V gate[GateCount(kKind)];
  V previous;
  V memory;

  /// The new h. `gate` holds the input's share before, and the gates' values after.
  SINGA_FORMULA V Step(const V* from_state) {
    const V first = gate[0] + from_state[0];
    if constexpr (kKind == CellKind::kLstm) {
      gate[0] = Logistic(first);
      gate[1] = Logistic(gate[1] + from_state[1]);
      gate[2] = Tanh(gate[2] + from_state[2]);
      gate[3] = Logistic(gate[3] + from_state[3]);
      memory = MulAdd(gate[1], previous, gate[0] * gate[2]);
      return gate[3] * Tanh(memory);
    } else if constexpr (kKind == CellKind::kGru) {
      memory = from_state[2];
      gate[0] = Logistic(first);
      gate[1] = Logistic(gate[1] + from_state[1]);
      gate[2] = Tanh(MulAdd(gate[0], memory, gate[2]));
      return MulAdd(gate[1], previous - gate[2], gate[2]);
    } else {
      return gate[0] = kKind == CellKind::kRelu ? Rectify(first) : Tanh(first);
    }
  }

  /// `slope` receives the gradient of the input's share in each gate.
  SINGA_FORMULA void Gradient(V dh, V* carried, V* slope) const {
    if constexpr (kKind == CellKind::kLstm) {
      const V squashed = Tanh(memory);
      const V dc = *carried + ThroughTanh(dh * gate[3], squashed);
      slope[0] = ThroughLogistic(dc * gate[2], gate[0]);
      slope[1] = ThroughLogistic(dc * previous, gate[1]);
      slope[2] = ThroughTanh(dc * gate[0], gate[2]);
      slope[3] = ThroughLogistic(dh * squashed, gate[3]);
      *carried = dc * gate[1];
    } else if constexpr (kKind == CellKind::kGru) {
      dh = dh + *carried;
      slope[2] = ThroughTanh(dh * (V(1) - gate[1]), gate[2]);
      slope[1] = ThroughLogistic(dh * (previous - gate[2]), gate[1]);
      slope[0] = ThroughLogistic(slope[2] * memory, gate[0]);
      *carried = dh * gate[1];
    } else {
      slope[0] = kKind == CellKind::kRelu ? RectifyGradient(dh, gate[0]) : ThroughTanh(dh, gate[0]);
    }
  }

  /// The gradient of a GRU's from_state[k].
  SINGA_FORMULA V StateGradient(const V* slope, int k) const {
    return kKind == CellKind::kGru && k == 2 ? slope[k] * gate[0] : slope[k];
  }
};
inline constexpr CellKind kLastCellKind = CellKind::kGru;

/// What softmax cross-entropy needs to know of a whole row.
template <class V>
struct SoftmaxRow {
  V max;
  V log_sum;     // log Σ exp(x − max)
  V target_sum;  // Σ t
};

/// One output's share in the loss; `gradient` receives its derivative. As in PyTorch, the
/// logarithm of a probability is held above −100 and a divisor above 1e-12.
template <LossKind kKind, class V>
SINGA_FORMULA V LossTerm(V x, V t, const SoftmaxRow<V>& row, V* gradient) {
  const V zero(0);
  const V one(1);
  if constexpr (kKind == LossKind::kSoftmaxCrossEntropy) {
    const V log_p = (x - row.max) - row.log_sum;
    *gradient = Exp(log_p) * row.target_sum - t;
    return Where(t == zero, zero, zero - t * log_p);  // A class masked by −∞ costs nothing.
  } else if constexpr (kKind == LossKind::kSigmoidCrossEntropy) {
    *gradient = Logistic(x) - t;
    return (Rectify(x) - x * t) + Log1p(Exp(zero - Abs(x)));
  } else if constexpr (kKind == LossKind::kCrossEntropy) {
    *gradient = zero - t / Larger(x, V(1e-12));
    return zero - t * Larger(Log(x), V(-100));
  } else if constexpr (kKind == LossKind::kBinaryCrossEntropy) {
    *gradient = (x - t) / Larger(x * (one - x), V(1e-12));
    return (t - one) * Larger(Log1p(zero - x), V(-100)) - t * Larger(Log(x), V(-100));
  } else {
    *gradient = x - t;
    return V(0.5) * (x - t) * (x - t);
  }
}
inline constexpr LossKind kLastLossKind = LossKind::kSquaredError;

/// One step of an optimizer for one parameter. What does not depend on the weight is worked out
/// once, in float64.
template <UpdateRule kRule, class V>
class Updater {
 public:
  static constexpr bool kAdam =
      kRule == UpdateRule::kAdam || kRule == UpdateRule::kAdamW || kRule == UpdateRule::kAmsGrad;

  SINGA_FORMULA Updater(const UpdateSettings& s, double step, double rate, double decay,
                        double gradient_scale)
      : rate_(kAdam ? rate / (1 - pow(s.beta_1, step)) : rate),
        keep_(kRule == UpdateRule::kBlend ? 1 - rate : 1 - rate * decay),
        decay_(decay),
        gradient_scale_(gradient_scale),
        momentum_(s.momentum),
        share_1_(1 - s.beta_1),
        beta_2_(s.beta_2),
        share_2_(1 - s.beta_2),
        correction_(kAdam ? 1 / sqrt(1 - pow(s.beta_2, step)) : 1),
        delta_(s.delta) {}

  /// The new weight. `state` has StateCount(kRule) values.
  SINGA_FORMULA V operator()(V w, V g, V* state) const {
    g = g * gradient_scale_;
    if constexpr (kRule == UpdateRule::kBlend) return MulAdd(rate_, g, keep_ * w);
    if constexpr (kRule == UpdateRule::kAdamW) {
      w = w * keep_;
    } else {
      g = MulAdd(decay_, w, g);
    }
    return w - rate_ * Direction(g, state);
  }

 private:
  SINGA_FORMULA V Direction(V g, V* state) const {
    if constexpr (kRule == UpdateRule::kMomentum || kRule == UpdateRule::kNesterov) {
      state[0] = MulAdd(momentum_, state[0], g);
      return kRule == UpdateRule::kNesterov ? MulAdd(momentum_, state[0], g) : state[0];
    } else if constexpr (kRule == UpdateRule::kAdagrad) {
      state[0] = MulAdd(g, g, state[0]);
      return g / (Sqrt(state[0]) + delta_);
    } else if constexpr (kRule == UpdateRule::kRmsProp) {
      state[0] = MulAdd(share_2_ * g, g, beta_2_ * state[0]);
      state[1] = MulAdd(momentum_, state[1], g / (Sqrt(state[0]) + delta_));
      return state[1];
    } else if constexpr (kAdam) {
      state[0] = MulAdd(share_1_, g - state[0], state[0]);
      V square = state[1] = MulAdd(share_2_ * g, g, beta_2_ * state[1]);
      if constexpr (kRule == UpdateRule::kAmsGrad) square = state[2] = Larger(state[2], square);
      return state[0] / MulAdd(Sqrt(square), correction_, delta_);
    } else {
      return g;
    }
  }

  V rate_, keep_, decay_, gradient_scale_, momentum_, share_1_, beta_2_, share_2_, correction_,
      delta_;
};
inline constexpr UpdateRule kLastUpdateRule = UpdateRule::kBlend;

// NOLINTEND(performance-unnecessary-value-param)
