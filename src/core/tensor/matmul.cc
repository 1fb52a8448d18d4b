#include "core/tensor/dispatch.h"
#include "core/tensor/product_ops.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

// Whether rows are unbroken and do not overlap.
bool HasRows(const Tensor& m) {
  return (m.shape(1) == 1 || m.stride()[1] == 1) &&
         (m.shape(0) == 1 || m.stride()[0] >= m.shape(1));
}

// The matrix as Backend::MatMul takes it. The stride of an axis of size 1 is made to fit.
Tensor ForProduct(const Tensor& m) {
  if (HasRows(m)) return m.View(m.shape(), {m.shape(0) == 1 ? m.shape(1) : m.stride()[0], 1});
  return HasRows(Transpose(m)) ? Transpose(ForProduct(Transpose(m))) : Contiguous(m);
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
  RequireShape("Affine", {"the bias", bias, kOptional}, {AsColumn(b).shape(1)});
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

}  // namespace

Tensor Mult(const Tensor& a, const Tensor& b) { return Affine(a, b, {}); }

Tensor Affine(const Tensor& a, const Tensor& b, const Tensor& bias) {
  Tensor c = NewAffineResult(a, b, bias);
  Multiply(1, a, AsColumn(b), bias, 0, AsColumn(c));
  return c;
}

Tensor RectifiedAffine(const Tensor& a, const Tensor& b, const Tensor& bias) {
  Tensor c = NewAffineResult(a, b, bias);
  bool done = false;
  if (a.Size() > 0 && b.Size() > 0) {
    const Tensor left = ForProduct(a);
    const Tensor right = ForProduct(b);
    const Epilogue epilogue = {.bias = Contiguous(bias), .low = 0};
    Run("matrix product with ReLU", c,
        [&](Backend& backend) { done = backend.MatMulAndFinish(left, right, epilogue, c); });
  }
  if (done) return c;
  Multiply(1, a, b, bias, 0, c);
  MapInto(&c, MapOp::kClip, c, 0.0, 0, HUGE_VAL);
  return c;
}

void Mult(double alpha, const Tensor& a, const Tensor& b, double beta, Tensor* c) {
  RequireWritable("Mult", c);
  RequireShape("Mult", {"c", *c}, ProductShape(a, b));
  RequireAlike("Mult", {{"a", a}, {"c", *c}});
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
