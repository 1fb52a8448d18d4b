// The conversions of ONNX's ops. import_ops.cc has the table of them.
#pragma once

#include "convert/onnx/import_node.h"

namespace singa::onnx_import {

/// Gives the node's outputs their values, or notes why it cannot and leaves them Unknown.
void Convert(const onnx::NodeProto& proto, Conversion* conversion);

// import_layers.cc: ops that are one layer each.
void Conv(Node& node);
void Pool(Node& node);
void GlobalPool(Node& node);
void Reduce(Node& node);
void BatchNormalization(Node& node);
void Lrn(Node& node);
void Activate(Node& node);
void PRelu(Node& node);
void Clip(Node& node);
void Bound(Node& node);
void Dropout(Node& node);
void Softmax(Node& node);

// import_arithmetic.cc
void Gemm(Node& node);
void Arithmetic(Node& node);
void Sum(Node& node);
/// A constant that is broadcast over `flow` as one value for each channel, or one for all. Empty
/// if it varies along another axis.
Tensor PerChannel(const Tensor& constant, const Flow& flow);

// import_shapes.cc: constants, and ops that leave the values as they are.
void Literal(Node& node);
void Fill(Node& node);
void ShapeOf(Node& node);
void Identity(Node& node);
void Cast(Node& node);
void Flatten(Node& node);
void ReshapeTo(Node& node);
void Squeeze(Node& node);
void Unsqueeze(Node& node);
void Permute(Node& node);

// import_pieces.cc: joining and cutting.
void Concat(Node& node);
void Split(Node& node);
void Slice(Node& node);
void Gather(Node& node);

// import_lrn.cc
/// The nodes that give a Div its divisor, last first, if together they are an lrn layer; else none.
std::vector<const onnx::NodeProto*> LrnDivisor(const onnx::NodeProto& div, Conversion* conversion);
void SpeltOutLrn(Node& node, const std::vector<const onnx::NodeProto*>& divisor);

// import_rnn.cc
void Recurrent(Node& node);

}  // namespace singa::onnx_import
