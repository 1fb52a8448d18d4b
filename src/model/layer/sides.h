// The windows that the settings of convolution and pooling describe.
#pragma once

#include "singa-like/core/grid_ops.h"
#include "singa-like/proto/layer.pb.h"

namespace singa {

/// A setting's value for each axis, from one for all or one for each. Without any, `usual`.
Shape ForEachAxis(const char* setting, const google::protobuf::RepeatedField<uint32_t>& values,
                  size_t axes, size_t usual);

/// These check the settings, for samples of this shape.
GridWindow WindowOf(const ConvolutionConf& c, const Shape& sample);
GridWindow WindowOf(const PoolingConf& c, const Shape& sample);

ConvolutionConf SquareConvolution(uint32_t outputs, uint32_t kernel, uint32_t stride, uint32_t pad);

}  // namespace singa
