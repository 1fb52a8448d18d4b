// From Caffe's text to the layers of the net that it tests with.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "singa-like/proto/caffe.pb.h"

namespace singa::caffe {

/// What is wrong with a layer, one sentence each.
using Problems = std::vector<std::string>;

struct Entry {
  Layer layer;
  /// Its name and its line, for messages.
  std::string place;
  /// Its type in lower case and without underscores, so the same for both of Caffe's spellings.
  std::string kind;
  Problems problems = {};
};

struct Prototxt {
  /// In the new form. The net's own `input` fields come first, as an Input layer.
  std::vector<Entry> entries;
  /// Of the fields outside the layers.
  Problems problems;
};

/// Unknown settings become problems; only broken text is an error. A net `with_weights` does not
/// need its fillers.
Prototxt ReadPrototxt(const std::string& path, bool with_weights);

/// Whether the layer feeds samples from a source, or is an Input.
bool IsSource(const Entry& entry);
/// Whether it is a loss, an accuracy or another layer that only consumes the net's results.
bool IsSink(const Entry& entry);

/// The fields of `from` whose numbers a To has.
template <class To>
To Recast(const google::protobuf::Message& from) {
  To to;
  std::ignore = to.ParseFromString(from.SerializeAsString());
  to.DiscardUnknownFields();
  return to;
}

}  // namespace singa::caffe
