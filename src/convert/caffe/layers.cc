#include "convert/caffe/layers.h"

#include <algorithm>
#include <map>
#include <utility>

#include "singa-like/core/error.h"

namespace singa::caffe {
namespace {

// Whether `axis`, which counts the batch and may count from the end, is `wanted` or could be.
bool IsAxis(int axis, int wanted, const Shape& input) {
  if (axis >= 0) return axis == wanted;
  return input.empty() || axis + static_cast<int>(input.size()) + 1 == wanted;
}

bool IsPerChannel(const Scale& settings, const Shape& input) {
  return IsAxis(settings.axis(), 1, input) &&
         (settings.num_axes() == 1 || (settings.num_axes() == -1 && input.size() <= 1));
}

class Translator {
 public:
  Translator(const Entry& entry, const Entry* scale, const Shape& input, bool with_weights)
      : entry_(entry),
        layer_(entry.layer),
        scale_(scale),
        input_(input),
        with_weights_(with_weights) {}

  Translation Run() && {
    static const std::map<std::string, void (Translator::*)()> rules = {
        {"batchnorm", &Translator::AddBatchNorm},
        {"bias", &Translator::AddBias},
        {"clip", &Translator::AddClip},
        {"concat", &Translator::AddConcat},
        {"convolution", &Translator::AddConvolution},
        {"dropout", &Translator::AddDropout},
        {"eltwise", &Translator::AddEltwise},
        {"flatten", &Translator::AddFlatten},
        {"innerproduct", &Translator::AddInnerProduct},
        {"lrn", &Translator::AddLrn},
        {"pooling", &Translator::AddPooling},
        {"prelu", &Translator::AddPRelu},
        {"relu", &Translator::AddRelu},
        {"reshape", &Translator::AddReshape},
        {"scale", &Translator::AddScale},
        {"sigmoid", &Translator::AddSame},
        {"slice", &Translator::AddSlice},
        {"softmax", &Translator::AddSoftmax},
        {"split", nullptr},
        {"swish", &Translator::AddSwish},
        {"tanh", &Translator::AddSame}};
    const std::string& kind = entry_.kind;
    const auto rule = rules.find(kind);
    if (rule == rules.end())
      return {.problems = {fmt::format("the type \"{}\" is not supported", layer_.type())}};

    result_.problems = entry_.problems;
    const bool joins = kind == "concat" || kind == "eltwise";
    const bool branches = kind == "slice" || kind == "split";
    Need(layer_.bottom_size() == 1 || (joins && layer_.bottom_size() > 1),
         fmt::format("{} with {} bottoms", layer_.type(), layer_.bottom_size()));
    Need(layer_.top_size() == 1 || (branches && layer_.top_size() > 1),
         fmt::format("{} with {} tops", layer_.type(), layer_.top_size()));
    Need(std::ranges::count(layer_.propagate_down(), false) == 0, "propagate_down: false");
    Need(std::ranges::count(layer_.loss_weight(), 0) == layer_.loss_weight_size(),
         "loss_weight on a layer that is not a loss");
    if (rule->second != nullptr) (this->*rule->second)();
    return std::move(result_);
  }

 private:
  void Need(bool condition, const std::string& otherwise) {
    if (!condition) result_.problems.push_back(otherwise + " is not supported");
  }
  void NeedChannelAxis(int axis) {
    Need(IsAxis(axis, 1, input_), fmt::format("{} with axis: {}", layer_.type(), axis));
  }
  LayerConf& Add(const std::string& type) {
    result_.layers.emplace_back().set_type(type);
    return result_.layers.back();
  }

  // The next parameter of the last layer, which is blob i of `from`. A filler that states nothing
  // leaves ours: Caffe's zeros would not train.
  void AddParam(const Layer& from, int i, const FillerConf& filler) {
    ParamSpec& spec = *result_.layers.back().add_param();
    if (i < from.param_size()) spec = Recast<ParamSpec>(from.param(i));
    spec.clear_name();
    if (with_weights_ || filler.ByteSizeLong() == 0) return;
    // Caffe ignores the settings that a type does not use.
    const std::string& type = filler.type();
    FillerConf ours;
    ours.set_type(type);
    if (type == "constant") {
      ours.set_value(filler.value());
    } else if (type == "uniform") {
      ours.set_min(filler.min());
      ours.set_max(filler.max());
    } else if (type == "gaussian") {
      ours.set_mean(filler.mean());
      ours.set_std(filler.std());
    } else {
      Need(type == "xavier" || type == "msra", fmt::format("the filler \"{}\"", type));
      if (filler.variance_norm() != FillerConf::FAN_IN)
        ours.set_variance_norm(filler.variance_norm());
    }
    *spec.mutable_filler() = ours;
  }

  void AddSame() { Add(entry_.kind); }
  void AddRelu() {
    LayerConf& conf = Add("relu");
    if (layer_.has_relu_param()) *conf.mutable_relu_conf() = layer_.relu_param();
  }
  void AddClip() { *Add("clip").mutable_clip_conf() = layer_.clip_param(); }
  void AddDropout() { *Add("dropout").mutable_dropout_conf() = layer_.dropout_param(); }
  void AddSwish() {
    Need(layer_.swish_param().beta() == 1, "Swish with a beta other than 1");
    AddSame();
  }
  void AddSoftmax() {
    NeedChannelAxis(layer_.softmax_param().axis());
    AddSame();
  }
  void AddPRelu() {
    *Add("prelu").mutable_prelu_conf() = Recast<PReLUConf>(layer_.prelu_param());
    AddParam(layer_, 0, layer_.prelu_param().filler());
  }
  void AddLrn() {
    const Lrn& c = layer_.lrn_param();
    Need(c.norm_region() == Lrn::ACROSS_CHANNELS, "norm_region: WITHIN_CHANNEL");
    Need(c.local_size() % 2 == 1, "an even local_size");
    *Add("lrn").mutable_lrn_conf() = Recast<LRNConf>(c);
  }

  void AddConvolution() {
    const Convolution& c = layer_.convolution_param();
    NeedChannelAxis(c.axis());
    *Add("convolution").mutable_convolution_conf() = Recast<ConvolutionConf>(c);
    AddParam(layer_, 0, c.weight_filler());
    if (c.bias_term()) AddParam(layer_, 1, c.bias_filler());
  }

  void AddInnerProduct() {
    const InnerProduct& c = layer_.inner_product_param();
    NeedChannelAxis(c.axis());
    *Add("dense").mutable_dense_conf() = Recast<DenseConf>(c);
    FillerConf filler = c.weight_filler();
    // Caffe takes the fans from the blob as it is stored.
    if (c.transpose() && filler.has_type() && filler.variance_norm() != FillerConf::AVERAGE) {
      filler.set_variance_norm(filler.variance_norm() == FillerConf::FAN_IN ? FillerConf::FAN_OUT
                                                                            : FillerConf::FAN_IN);
    }
    AddParam(layer_, 0, filler);
    if (c.bias_term()) AddParam(layer_, 1, c.bias_filler());
  }

  void AddPooling() {
    const Pooling& c = layer_.pooling_param();
    Need(c.pool() != Pooling::STOCHASTIC, "pool: STOCHASTIC");
    PoolingConf& ours = *Add("pooling").mutable_pooling_conf() = Recast<PoolingConf>(c);
    if (c.global_pooling()) {
      if (c.stride() == 1) ours.clear_stride();
      if (c.pad() == 0) ours.clear_pad();
      return;
    }
    if (c.round_mode() == Pooling::FLOOR) return;
    ours.set_ceil(true);
    // We always drop a last window that starts beyond the input. Caffe does only with padding.
    if (input_.size() != 3 || c.pad() > 0 || c.pad_h() > 0 || c.pad_w() > 0) return;
    const auto ends_empty = [](size_t size, size_t kernel, size_t stride) {
      return stride > 0 && kernel > 0 && size >= kernel &&
             (size - kernel + stride - 1) / stride * stride >= size;
    };
    Need(!ends_empty(input_[1], c.has_kernel_h() ? c.kernel_h() : c.kernel_size(),
                     c.has_stride_h() ? c.stride_h() : c.stride()) &&
             !ends_empty(input_[2], c.has_kernel_w() ? c.kernel_w() : c.kernel_size(),
                         c.has_stride_w() ? c.stride_w() : c.stride()),
         "a last window that lies wholly outside the input (round_mode: FLOOR drops it)");
  }

  void AddBatchNorm() {
    const BatchNorm& c = layer_.batch_norm_param();
    Need(c.use_global_stats() || !c.has_use_global_stats(),
         "use_global_stats: false while testing (remove it to use the stored statistics)");
    LayerConf& conf = Add("batchnorm");
    BatchNormConf& ours = *conf.mutable_batchnorm_conf();
    ours.set_epsilon(c.eps());
    if (c.use_global_stats()) ours.set_frozen(true);
    // Caffe's average forgets its start at once. Ours would take thousands of steps at 0.999.
    if (with_weights_ || c.has_moving_average_fraction())
      ours.set_momentum(c.moving_average_fraction());
    if (scale_ != nullptr) {
      const Scale& scale = scale_->layer.scale_param();
      AddParam(scale_->layer, 0, scale.filler());
      if (scale.bias_term()) AddParam(scale_->layer, 1, scale.bias_filler());
    }
    while (conf.param_size() < 2) conf.add_param()->set_lr_mult(0);
  }

  void AddPerChannel(const std::string& type, const Scale& c) {
    Need(IsPerChannel(c, input_), layer_.type() + " along other axes than the channels");
    Add(type);
    AddParam(layer_, 0, c.filler());
  }
  void AddBias() { AddPerChannel("bias", layer_.bias_param()); }
  void AddScale() {
    AddPerChannel("scale", layer_.scale_param());
    if (!layer_.scale_param().bias_term()) return;
    Add("bias");
    AddParam(layer_, 1, layer_.scale_param().bias_filler());
  }

  void AddEltwise() {
    const Eltwise& c = layer_.eltwise_param();
    Need(c.operation() == Eltwise::SUM, "operation: " + Eltwise::Operation_Name(c.operation()));
    Need(c.coeff().empty() || c.coeff_size() == layer_.bottom_size(),
         "a number of coeff other than that of the bottoms");
    result_.coefficients.assign(c.coeff().begin(), c.coeff().end());
    Add("add");
  }

  void AddFlatten() {
    const Flatten& c = layer_.flatten_param();
    NeedChannelAxis(c.axis());
    Need(c.end_axis() == -1 || input_.empty() || std::cmp_equal(c.end_axis(), input_.size()),
         "Flatten that stops before the last axis");
    AddSame();
  }

  void AddReshape() {
    const Reshape& c = layer_.reshape_param();
    std::vector<int64_t> dims(c.shape().dim().begin(), c.shape().dim().end());
    if (c.axis() == 1) dims.insert(dims.begin(), 0);
    const bool whole = (c.axis() == 0 || c.axis() == 1) && c.num_axes() == -1 && dims.size() == 2;
    const bool counted =
        whole && dims[1] > 0 && (input_.empty() || std::cmp_equal(dims[1], Product(input_)));
    Need(whole && (dims[0] == 0 ? counted || dims[1] == -1 : counted && dims[0] == -1),
         "a Reshape other than to [0, -1], one row for each sample,");
    Add("flatten");
  }

  void AddConcat() {
    const Concat& c = layer_.concat_param();
    const int axis = c.has_concat_dim() ? c.concat_dim() : c.axis();
    Need(input_.empty() ? axis != 0 : !IsAxis(axis, 0, input_), "Concat of batches");
    Add("concat").mutable_concat_conf()->set_axis(axis);
  }

  void AddSlice() {
    const Slice& c = layer_.slice_param();
    int axis = c.has_slice_dim() ? c.slice_dim() : c.axis();
    if (axis < 0 && !input_.empty()) axis += static_cast<int>(input_.size()) + 1;
    const size_t pieces = layer_.top_size();
    Need(axis != 0, "Slice of a batch");
    Need(c.slice_point().empty() || c.slice_point_size() + 1 == layer_.top_size(),
         "a number of slice_point other than one less than the tops");
    if (pieces < 2 || input_.empty() || axis == 0) return;
    SliceConf& ours = *Add("slice").mutable_slice_conf();
    ours.set_axis(axis);
    *ours.mutable_slice_point() = c.slice_point();
    const bool exists = axis > 0 && std::cmp_less_equal(axis, input_.size());
    Need(exists, "Slice along an axis that its bottom lacks");
    if (!exists || !c.slice_point().empty()) return;
    const size_t length = input_[axis - 1];
    Need(length % pieces == 0, fmt::format("cutting {} into {} equal pieces", length, pieces));
    for (size_t k = 1; k < pieces; ++k) ours.add_slice_point(k * (length / pieces));
  }

  const Entry& entry_;
  const Layer& layer_;
  const Entry* scale_;
  const Shape& input_;
  bool with_weights_;
  Translation result_;
};

}  // namespace

Translation Translate(const Entry& entry, const Entry* scale, const Shape& input,
                      bool with_weights) {
  return Translator(entry, scale, input, with_weights).Run();
}

}  // namespace singa::caffe
