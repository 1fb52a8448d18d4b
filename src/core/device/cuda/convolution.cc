// Brings convolutions into the types, layouts and sizes that cuDNN takes.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>
#include <tuple>

#include "core/device/cuda/backend.h"
#include "core/device/cuda/convolution_plan.h"
#include "core/device/cuda/plan_cache.h"

namespace singa::cuda {

class Convolutions {
 public:
  Convolutions(const CudaBackend& gpu, const DeviceOptions& options)
      : gpu_(gpu), options_(options) {
    const char* const nchw = std::getenv("SINGA_CUDNN_NCHW");
    row_major_ = nchw != nullptr && std::string_view(nchw) == "1";
    SINGA_CHECKED(cudnnCreate, Into(handle_));
    SINGA_CHECKED(cudnnSetStream, handle_.get(), gpu.stream());
  }

  /// Writes the one of x, weight and y that the direction computes. A huge batch goes in slices.
  void Run(Geometry g, Direction direction, const Tensor& x, const Tensor& weight,
           const Tensor& y) {
    const size_t batch = g.batch;
    const size_t sample = std::max(x.Size(), y.Size()) / batch;
    const size_t most = gpu_.max_convolution_size();
    Require(
        std::max(sample, weight.Size()) <= most,
        "a convolution on a GPU may have {} values in a sample or in its weight, but this has {}",
        most, std::max(sample, weight.Size()));
    const size_t slice = most / sample;
    for (size_t first = 0; first < batch; first += slice) {
      g.batch = std::min(slice, batch - first);
      const bool add = direction == Direction::kWeightGradient && first > 0;
      RunSlice(g, direction,
               {SliceRows(x, first, first + g.batch), weight, SliceRows(y, first, first + g.batch)},
               add);
    }
  }

 private:
  // cuDNN has no channels-last kernels for doubles, and its default lets float32 run as TF32.
  ConvolutionForm FormFor(DataType type) const {
    const bool direct = !options_.winograd;
    if (type == kFloat64) return {CUDNN_DATA_DOUBLE, CUDNN_TENSOR_NCHW, CUDNN_DEFAULT_MATH, true};
    if (options_.precision == Precision::kStrict) {
      return {CUDNN_DATA_FLOAT, row_major_ ? CUDNN_TENSOR_NCHW : CUDNN_TENSOR_NHWC, CUDNN_FMA_MATH,
              direct};
    }
    return {options_.precision == Precision::kTf32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_BFLOAT16,
            CUDNN_TENSOR_NHWC, CUDNN_TENSOR_OP_MATH, direct};
  }

  void RunSlice(const Geometry& g, Direction direction, std::array<Tensor, 3> ours, bool add) {
    const ConvolutionForm form = FormFor(ours[0].data_type());
    const auto plan = plans_.Get({g, direction, form}, [&] {
      return std::make_shared<ConvolutionPlan>(handle_.get(), g, direction, form);
    });
    const size_t result = direction == Direction::kForward         ? 2
                          : direction == Direction::kInputGradient ? 0
                                                                   : 1;
    std::array<Tensor, 3> its;
    for (size_t i = 0; i < 3; ++i) its[i] = ForCudnn(ours[i], form, i != result || add);
    Tensor scratch;
    const auto workspace = [&](size_t bytes) {
      scratch = {};
      scratch = Tensor::Uninitialized({bytes}, ours[0].device(), kUChar);
      return scratch.mutable_address();
    };
    const auto address = [&](size_t i) {
      return i == result ? its[i].mutable_address() : const_cast<void*>(its[i].address());
    };
    plan->Run(handle_.get(), {address(0), address(1), address(2), workspace}, add);

    if (!its[result].SharesMemoryWith(ours[result])) ours[result].CopyData(its[result]);
  }

  // Its plans assume memory aligned to 16 bytes, which a slice of a batch may not be.
  static Tensor ForCudnn(const Tensor& t, const ConvolutionForm& form, bool with_values) {
    const DataType type = form.type == CUDNN_DATA_BFLOAT16 ? kBfloat16 : t.data_type();
    const Strides strides =
        form.layout == CUDNN_TENSOR_NCHW ? RowMajorStrides(t.shape()) : t.stride();
    const bool aligned = reinterpret_cast<uintptr_t>(t.address()) % 16 == 0;
    if (t.data_type() == type && t.has_strides(strides) && aligned) return t;
    Tensor copy = Tensor::Uninitialized(t.shape(), t.device(), type, strides);
    if (with_values) copy.CopyData(t);
    return copy;
  }

  const CudaBackend& gpu_;
  DeviceOptions options_;
  bool row_major_ = false;
  Owned<cudnnHandle_t, cudnnDestroy> handle_;
  PlanCache<std::tuple<Geometry, Direction, ConvolutionForm>, ConvolutionPlan> plans_;
};

Convolutions& CudaBackend::convolutions() {
  if (!convolutions_) convolutions_ = std::make_shared<Convolutions>(*this, options_);
  return *convolutions_;
}

void CudaBackend::Convolve(const Geometry& g, const Tensor& x, const FilterBank& filters,
                           const Epilogue& epilogue, Tensor& y) {
  const Tensor weight = filters.Plain();
  const bool dense =
      g.groups == 1 && g.height * g.width * g.kernel_h * g.kernel_w == 1 && g.pad_h + g.pad_w == 0;
  if (dense && x.data_type() == weight.data_type()) {
    Tensor rows = y.View({g.batch, g.out_channels}, {g.out_channels, 1});
    MatMul(1, x.View({g.batch, g.channels}, {g.channels, 1}),
           weight.View({g.channels, g.out_channels}, {1, g.channels}), {}, 0, rows);
  } else {
    convolutions().Run(g, Direction::kForward, x, weight, y);
  }
  if (!epilogue.is_bare()) Finish(epilogue, y);
  if (const auto& f = epilogue.function) Map(f->op, y, 0.0, f->a, f->b, y);
}

void CudaBackend::ConvolveInputGradient(const Geometry& g, const Tensor& dy, const Tensor& weight,
                                        Tensor& dx) {
  convolutions().Run(g, Direction::kInputGradient, dx, weight, dy);
}

void CudaBackend::ConvolveWeightGradient(const Geometry& g, const Tensor& x, const Tensor& dy,
                                         Tensor& dweight) {
  convolutions().Run(g, Direction::kWeightGradient, x, dweight, dy);
}

}  // namespace singa::cuda
