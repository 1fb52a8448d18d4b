#include "core/element_types.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/integers.h"
#include "core/tensor/product_ops.h"
#include "core/tensor/promotion.h"

namespace singa {
namespace {

// These three are about the matrices in the last two axes.

// Whether rows are unbroken and do not overlap.
bool HasRows(const Tensor& m) {
  const size_t rows = m.nDim() - 2;
  return (m.shape().back() == 1 || m.stride().back() == 1) &&
         (m.shape(rows) == 1 || m.stride()[rows] >= m.shape().back());
}

Tensor Transposed(const Tensor& m) { return m.nDim() == 2 ? Transpose(m) : SwapAxes(m, -1, -2); }

// As Backend::MatMul takes them. The stride of an axis of size 1 is made to fit.
Tensor ForProduct(const Tensor& m) {
  if (!HasRows(m))
    return HasRows(Transposed(m)) ? Transposed(ForProduct(Transposed(m))) : Contiguous(m);
  Strides strides = m.stride();
  strides.back() = 1;
  if (m.shape(m.nDim() - 2) == 1) strides[m.nDim() - 2] = m.shape().back();
  return m.View(m.shape(), strides);
}

bool IsRowMajorMatrix(const Tensor& m) {
  return m.nDim() == 2 && m.stride()[1] == 1 && m.stride()[0] == m.shape()[1] && m.Size() > 0;
}

Shape ProductShape(const Tensor& a, const Tensor& b) {
  RequireFloating("Mult", {{"a", a}, {"b", b}});
  Require(a.nDim() == 2 && (b.nDim() == 1 || b.nDim() == 2) && a.shape(1) == b.shape(0),
          "Mult: expected [M, K] times [K, N] or [K], got {} times {}", a.shape(), b.shape());
  return b.nDim() == 1 ? Shape{a.shape(0)} : Shape{a.shape(0), b.shape(1)};
}

Tensor AsColumn(const Tensor& x) { return x.nDim() == 1 ? Reshape(x, {x.Size(), 1}) : x; }

Tensor NewAffineResult(const Tensor& a, const Tensor& b, const Tensor& bias) {
  const Shape shape = ProductShape(a, b);
  RequireAlike("Affine", {{"a", a}, {"the bias", bias, kOptional}});
  if (!bias.empty()) RequireShape("Affine", {"the bias", bias}, {b.nDim() == 1 ? 1 : b.shape(1)});
  return NewResult(a, shape);
}

// c has rows, and shares no memory with the others.
void Multiply(double alpha, const Tensor& a, const Tensor& b, const Tensor& bias, double beta,
              Tensor c) {
  if (c.Size() == 0) return;
  if (a.shape(1) == 0) {
    if (!bias.empty()) return c.CopyData(Broadcast(bias, c.shape()));
    return beta == 0 ? c.SetValue(0) : MapInto(&c, MapOp::kMultiply, c, beta);
  }
  const Tensor left = ForProduct(a);
  const Tensor right = ForProduct(b);
  const Tensor offset = Contiguous(bias);
  c = ForProduct(c);
  Run("matrix product", c,
      [&](Backend& backend) { backend.MatMul(alpha, left, right, offset, beta, c); });
}

// [count, M, K] times [count, K, N].
Tensor MultiplyBatch(const Tensor& a, const Tensor& b) {
  Operation op("MatMul", {a, b});
  RequireFloating("MatMul", {{"a", a}, {"b", b}});
  Tensor c = NewResult(a, {a.shape(0), a.shape(1), b.shape(2)});
  if (a.Size() == 0) {
    c.SetValue(0);
  } else {
    Run("batch of matrix products", c,
        [&](Backend& backend) { backend.MatMulBatch(ForProduct(a), ForProduct(b), c); });
  }
  return op.Result(c, [a = op.Save(a, op.wants(1)), b = op.Save(b, op.wants(0))](const Tensor& dc,
                                                                                 size_t input) {
    return input == 0 ? MultiplyBatch(dc, Transposed(*b)) : MultiplyBatch(Transposed(*a), dc);
  });
}

// m broadcast to these leading axes, which are then joined. A copy keeps the matrices' orientation.
Tensor AsBatch(const Tensor& m, Shape batch) {
  if (!HasRows(m) && HasRows(Transposed(m))) return Transposed(AsBatch(Transposed(m), batch));
  const Shape joined = {Product(batch), m.shape(m.nDim() - 2), m.shape().back()};
  batch.insert(batch.end(), {joined[1], joined[2]});
  return Reshape(Broadcast(m, batch), joined);
}

// For matrices of integers; gives int64.
Tensor MultiplyExactly(const Tensor& a, const Tensor& b) {
  const size_t depth = a.shape().back();
  if (MagnitudeBound(a) * MagnitudeBound(b) * static_cast<double>(depth) < 0x1p53)
    return MatMul(a.AsType(kFloat64), b.AsType(kFloat64)).AsType(kInt64);
  const auto term = [&](size_t k) {
    return SliceOn(a, k, k + 1, a.nDim() - 1).AsType(kInt64) *
           SliceOn(b, k, k + 1, b.nDim() - 2).AsType(kInt64);
  };
  Tensor sum = term(0);
  for (size_t k = 1; k < depth; ++k) sum += term(k);
  return sum;
}

// Both have at least two axes.
Tensor MultiplyMatrices(const Tensor& a, const Tensor& b) {
  const DataType type = CommonType({a, b});
  if (!IsFloating(type))
    return AsTypeChecked(MultiplyExactly(a, b), type == kInt64 ? kInt64 : kInt);
  if (!IsComputing(type) || a.data_type() != b.data_type()) {
    const auto is_wide = [](const Tensor& x) {
      return SizeOf(x.data_type()) == 8 || x.data_type() == kInt;
    };
    const DataType working = is_wide(a) || is_wide(b) ? kFloat64 : kFloat32;
    return MultiplyMatrices(a.AsType(working), b.AsType(working)).AsType(type);
  }
  Shape shape = BroadcastShape({a.shape().begin(), a.shape().end() - 2},
                               {b.shape().begin(), b.shape().end() - 2});
  const Tensor c = b.nDim() == 2 ? Mult(FlattenAxes(a, 0, -2), b)
                                 : MultiplyBatch(AsBatch(a, shape), AsBatch(b, shape));
  shape.insert(shape.end(), {a.shape(a.nDim() - 2), b.shape().back()});
  return Reshape(c, shape);
}

}  // namespace

void Backend::MatMulBatch(const Tensor& a, const Tensor& b, Tensor& c) {
  for (size_t i = 0; i < c.shape(0); ++i) {
    Tensor product = SliceAt(c, i);
    MatMul(1, SliceAt(a, i), SliceAt(b, i), {}, 0, product);
  }
}

void Backend::MatMulAndFinish(const Tensor& a, const Tensor& b, const Epilogue& epilogue,
                              Tensor& c) {
  MatMul(1, a, b, epilogue.bias, 0, c);
  if (!epilogue.residual.empty()) c += epilogue.residual;
  MapInto(&c, MapOp::kClip, c, 0.0, epilogue.low, epilogue.high);
}

Tensor Mult(const Tensor& a, const Tensor& b) { return Affine(a, b, {}); }

Tensor GradientOfRight(const Tensor& a, const Tensor& dc, bool transposed) {
  return transposed ? Transpose(Mult(Transpose(dc), a)) : Mult(Transpose(a), dc);
}

Tensor Affine(const Tensor& a, const Tensor& b, const Tensor& bias) {
  if (IsTracing()) return Noted({"MatMul", {a, b, bias}}, [&] { return Affine(a, b, bias); });
  Operation op("Mult", {a, b, bias});
  Tensor c = NewAffineResult(a, b, bias);
  if (IsRowMajorMatrix(a) && IsRowMajorMatrix(b)) {  // Which need no views.
    Run("matrix product", c,
        [&](Backend& backend) { backend.MatMul(1, a, b, Contiguous(bias), 0, c); });
  } else {
    Multiply(1, a, AsColumn(b), bias, 0, AsColumn(c));
  }
  return op.Result(std::move(c), [a = op.Save(a, op.wants(1)), b = op.Save(b, op.wants(0)),
                                  transposed = IsColumnMajor(b)](const Tensor& dc, size_t input) {
    if (input == 0) return Mult(AsColumn(dc), Transpose(AsColumn(*b)));
    return input == 1 ? GradientOfRight(*a, dc, transposed) : Sum(AsColumn(dc), 0);
  });
}

Tensor AffineOfRows(const Tensor& a, const Tensor& b, const Tensor& bias) {
  Operation op("Mult", {a, b, bias});
  Shape shape = a.shape();
  shape.back() = b.shape(1);
  return op.Result(Reshape(Affine(FlattenAxes(a, 0, -2), b, bias), shape),
                   [a = op.Save(a, op.wants(1)), b = op.Save(b, op.wants(0)),
                    transposed = IsColumnMajor(b)](const Tensor& dc, size_t input) {
                     if (input == 0) return AffineOfRows(dc, Transpose(*b), {});
                     const Tensor rows = FlattenAxes(dc, 0, -2);
                     return input == 1 ? GradientOfRight(FlattenAxes(*a, 0, -2), rows, transposed)
                                       : Sum(rows, 0);
                   });
}

Tensor MatMul(const Tensor& a, const Tensor& b) {
  if (IsTracing()) return Noted({"MatMul", {a, b}}, [&] { return MatMul(a, b); });
  Require(
      a.nDim() > 0 && b.nDim() > 0 && a.shape().back() == b.shape(b.nDim() == 1 ? 0 : b.nDim() - 2),
      "MatMul: expected [..., M, K] or [K] times [..., K, N] or [K], got {} times {}", a.shape(),
      b.shape());
  if (a.nDim() == 2 && b.nDim() == 2 && IsComputing(a.data_type()) &&
      a.data_type() == b.data_type())
    return Mult(a, b);
  if (b.nDim() == 1) return Squeeze(MatMul(a, Unsqueeze(b, 1)), -1);
  return a.nDim() == 1 ? Squeeze(MultiplyMatrices(Unsqueeze(a, 0), b), -2) : MultiplyMatrices(a, b);
}

Tensor RectifiedAffine(const Tensor& a, const Tensor& b, const Tensor& bias) {
  if (a.Size() == 0) return ReLU(Affine(a, b, bias));
  Tensor c = NewAffineResult(a, b, bias);
  Run("matrix product with ReLU", c, [&](Backend& backend) {
    backend.MatMulAndFinish(ForProduct(a), ForProduct(b), {.bias = Contiguous(bias), .low = 0}, c);
  });
  return c;
}

void Mult(double alpha, const Tensor& a, const Tensor& b, double beta, Tensor* c) {
  RequireWritable("Mult", c);
  RequireShape("Mult", {"c", *c}, ProductShape(a, b));
  RequireAlike("Mult", {{"a", a}, {"c", *c}});
  if (IsTracing())
    return c->CopyData(beta == 0 ? alpha * Mult(a, b) : alpha * Mult(a, b) + beta * *c);
  const Tensor out = AsColumn(*c);
  if (HasRows(out) && !c->SharesMemoryWith(a) && !c->SharesMemoryWith(b)) {
    return Multiply(alpha, a, AsColumn(b), {}, beta, out);
  }
  Tensor rows = NewResult(out, out.shape());
  if (beta != 0) rows.CopyData(out);
  Multiply(alpha, a, AsColumn(b), {}, beta, rows);
  c->CopyData(rows);
}

}  // namespace singa
