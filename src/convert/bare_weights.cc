#include "convert/bare_weights.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "convert/dopt_order.h"
#include "convert/foreign_net.h"
#include "io/inputs.h"
#include "io/text.h"
#include "singa-like/core/log.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/layer/batch_norm.h"

namespace singa {
namespace {

constexpr std::string_view kLayerMarker = "#layer";

// One array of a file.
struct BareArray {
  std::string layer;
  Tensor value;  // A live view, in the file's order.
  bool starts_layer = false;
  bool absent = false;    // A bias that the file has and the layer has not: a tensor of zeros.
  bool mirrored = false;  // A filter's two axes run backwards.
  bool variance = false;
};

std::vector<BareArray> ArraysOf(const Net& net, BareFormat format, const char* verb) {
  const bool dopt = format == BareFormat::kDopt;
  const char* program = dopt ? "dopt" : "nncombinator";
  const NetConf conf = net.conf();
  Obstacles obstacles;
  std::vector<BareArray> arrays;
  for (int i = 0; const auto& layer : net.layers()) {
    const std::string type = layer->layer_type();
    const std::vector<Tensor> params = layer->param_values();
    // A layer that shares another's values is that one, applied again.
    if (conf.layer(i++).has_share() || params.empty()) continue;
    const size_t first = arrays.size();
    const auto add = [&](const Tensor& value) -> BareArray& {
      return arrays.emplace_back(BareArray{layer->name(), value, arrays.size() == first});
    };
    const bool dense = type == "dense" || type == "diff_dense";
    const Tensor by_outputs = layer->param_info(0).OnDisk(params[0]);
    if (dense && !dopt) {
      add(params.size() > 1 ? params[1] : Tensor({by_outputs.shape(0)}, net.data_type())).absent =
          params.size() == 1;
      add(Transpose(by_outputs));
    } else if (dopt && (dense || (type == "convolution" && params[0].nDim() == 4))) {
      add(by_outputs).mirrored = !dense;
      if (params.size() > 1) add(params[1]);
    } else if (type == "batchnorm" || (type == "bias" && !dopt)) {
      for (const Tensor& param : params) add(param);
      arrays.back().variance = type == "batchnorm";
    } else {
      obstacles.Add(fmt::format("layer \"{}\"", layer->name()),
                    fmt::format("{}'s files have no {} layer", program, type));
    }
  }
  obstacles.Refuse(fmt::format("{} {}'s weights", verb, program));
  Require(!arrays.empty(), "the net has no weights");
  return arrays;
}

// Gives the values, and the place among them of each layer marker.
template <class T>
std::vector<T> ParseBareText(std::string_view text, std::set<size_t>* markers) {
  text = WithoutByteOrderMark(text);
  std::vector<T> values;
  for (size_t at = 0; (at = text.find_first_not_of(" \t\r\n", at)) != std::string_view::npos;) {
    const size_t end = std::min(text.find_first_of(" \t\r\n#", at + 1), text.size());
    const std::string_view word = text.substr(at, end - at);
    if (word == kLayerMarker) {
      markers->insert(values.size());
    } else if (word[0] == '#') {
      at = text.find_first_of("\r\n", at);
      continue;
    } else {
      const auto [stop, error] =
          std::from_chars(word.data(), word.data() + word.size(), values.emplace_back());
      if (error != std::errc() || stop != word.data() + word.size() ||
          !std::isfinite(values.back())) {
        Reject("line {}: expected a finite {} number, got {}",
               std::ranges::count(text.substr(0, at), '\n') + 1, Name(kDataTypeOf<T>),
               InQuotes(word));
      }
    }
    at = end;
  }
  return values;
}

Tensor ReadBareValues(const std::string& path, BareFormat format, DataType type, size_t needed,
                      std::set<size_t>* markers) {
  constexpr const char* kCounts = "holds {} values, but the net needs {}";
  const ByteSource bytes = ByteSource::Open(path, LimitForWeights(needed));
  if (format == BareFormat::kNncombinatorText) {
    return VisitFloating(type, [&]<class T>(T) {
      const std::vector<T> values = ParseBareText<T>(bytes.Read(0, bytes.size()), markers);
      Require(values.size() == needed, kCounts, values.size(), needed);
      return Tensor::From({needed}, values);
    });
  }
  const bool dopt = format == BareFormat::kDopt;
  const ElementFormat element = {ElementFormat::kFloat, dopt ? sizeof(float) : SizeOf(type), !dopt};
  if (bytes.size() != needed * element.size) {
    std::string message =
        fmt::format(kCounts, bytes.size() / element.size, needed) + " of " + Name(element);
    if (bytes.size() % element.size != 0) message += ", and it ends within a value";
    const bool narrow = element.size == sizeof(float);
    if (!dopt && bytes.size() == needed * (narrow ? sizeof(double) : sizeof(float))) {
      message += fmt::format("; if they are {0}, set the job's precision to \"{0}\"",
                             Name(narrow ? kFloat64 : kFloat32));
    }
    throw InputError(message);
  }
  size_t done = 0;
  return ReadElements({needed}, element, [&](char* out, size_t count) {
    bytes.Read(std::exchange(done, done + count), out, count);
  });
}

// Whether the file, read as these arrays, gives no negative variance.
bool VariancesFit(const std::vector<BareArray>& arrays, const Tensor& all) {
  for (size_t end = 0; const BareArray& array : arrays) {
    const size_t first = std::exchange(end, end + array.value.Size());
    if (array.variance && Reduce(ReduceOp::kMin, SliceRows(all, first, end)).Item() < 0)
      return false;
  }
  return true;
}

// A D program may join its branches in another order than dopt's own residual nets do. So the job's
// order stays where the file's variances fit that one alone.
std::vector<BareArray> InDoptsOrder(const std::vector<BareArray>& listed, const Net& net,
                                    const Tensor& all) {
  std::map<std::string, size_t> place;
  const auto layers = net.layers();
  for (const size_t layer : DoptOrder(net)) place.emplace(layers[layer]->name(), place.size());
  std::vector<BareArray> sorted = listed;
  std::ranges::stable_sort(sorted, {},
                           [&](const BareArray& array) { return place.at(array.layer); });
  if (!VariancesFit(sorted, all)) {
    Require(VariancesFit(listed, all),
            "gives a batch norm a negative variance, so its layers are not the job's; compare "
            "their sizes and order with the D program's");
    return listed;
  }
  const auto [ours, theirs] =
      std::ranges::mismatch(listed, sorted, {}, &BareArray::layer, &BareArray::layer);
  if (ours != listed.end()) {
    Warn(fmt::format(
        "the job lists \"{0}\" before \"{1}\", but \"{1}\" is read first: dopt saves one branch "
        "after another, and a residual block's main branch before its shortcut",
        ours->layer, theirs->layer));
  }
  return sorted;
}

Tensor MirroredFilters(const Tensor& filters) {
  const size_t taps = filters.shape(2) * filters.shape(3);
  std::vector<int32_t> backwards(taps);
  std::iota(backwards.rbegin(), backwards.rend(), 0);
  const Tensor by_tap = Transpose(Reshape(filters, {filters.Size() / taps, taps}));
  return Reshape(Transpose(GatherRows(by_tap, Tensor::From({taps}, backwards))), filters.shape());
}

// Rows end in a space and a newline, and numbers are as short as reads back exactly.
template <class T>
void AppendBareText(const BareArray& array, std::string* text) {
  if (array.starts_layer) text->append(kLayerMarker).push_back('\n');
  const size_t row = array.value.shape().back();
  std::array<char, 400> digits{};  // The smallest double has 324 places.
  for (size_t i = 0; const T value : array.value.ToVector<T>()) {
    text->append(digits.data(),
                 std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed).ptr);
    text->append(++i % row == 0 ? " \n" : " ");
  }
}

// A file is read with nncombinator's epsilon unless its job has one. So where the layer's is our
// default, the difference goes into the variance.
void AllowForEpsilon(const Net& net, std::vector<BareArray>* arrays) {
  const NetConf conf = net.conf();
  for (const LayerConf& layer : conf.layer()) {
    const auto* norm = dynamic_cast<const BatchNorm*>(&net.layer(layer.name()));
    if (norm == nullptr || layer.has_share() || norm->epsilon() == kNncombinatorEpsilon) continue;
    if (layer.batchnorm_conf().has_epsilon()) {
      Warn(fmt::format(
          "layer \"{}\" sets epsilon to {}, which the file cannot hold; nncombinator's is {}",
          layer.name(), norm->epsilon(), kNncombinatorEpsilon));
      continue;
    }
    for (BareArray& array : *arrays) {
      if (array.value.SharesMemoryWith(norm->runningVariance()))
        array.value = array.value + (norm->epsilon() - kNncombinatorEpsilon);
    }
  }
}

}  // namespace

void ReadBareWeights(const std::string& path, BareFormat format, Net* net) {
  std::vector<BareArray> arrays = ArraysOf(*net, format, "read");
  size_t needed = 0;
  for (const BareArray& array : arrays) needed += array.value.Size();
  std::vector<Tensor> values;
  At(path, [&] {
    std::set<size_t> markers;
    const Tensor all = ReadBareValues(path, format, net->data_type(), needed, &markers);
    if (format == BareFormat::kDopt) arrays = InDoptsOrder(arrays, *net, all);
    for (size_t first = 0; const BareArray& array : arrays) {
      const size_t end = first + array.value.Size();
      const auto marker = markers.lower_bound(array.starts_layer ? first + 1 : first);
      Require(marker == markers.end() || *marker >= end,
              "a layer of the file starts within the net's \"{}\", so the two differ", array.layer);
      const Tensor value =
          Reshape(SliceRows(all, std::exchange(first, end), end), array.value.shape());
      At(fmt::format("layer \"{}\"", array.layer), [&] {
        RequireFiniteValues(value);
        Require(!array.absent || Sum(Abs(value)) == 0,
                "the file has a bias for it; remove bias_term: false");
      });
      values.push_back(array.mirrored ? MirroredFilters(value) : value);
    }
  });
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i].value.CopyData(values[i]);
}

void WriteBareWeights(const Net& net, BareFormat format, const std::string& path) {
  std::vector<BareArray> arrays = ArraysOf(net, format, "write");
  AllowForEpsilon(net, &arrays);
  AtomicWriter writer(path);
  for (const BareArray& array : arrays) {
    std::string bytes;
    if (format == BareFormat::kNncombinatorText) {
      VisitFloating(net.data_type(), [&]<class T>(T) { AppendBareText<T>(array, &bytes); });
    } else {
      WriteElements(array.value, [&](std::string_view little_endian) { bytes += little_endian; });
      const auto size = static_cast<ptrdiff_t>(SizeOf(net.data_type()));
      for (auto value = bytes.begin(); value != bytes.end(); value += size)
        std::reverse(value, value + size);
    }
    writer.Write(bytes);
  }
  writer.Commit();
}

}  // namespace singa
