#pragma once

#include <map>
#include <string>
#include <vector>

#include "singa-like/core/tensor.h"
#include "singa-like/proto/caffe.pb.h"

namespace singa::caffe {

/// The blobs of a trained net, by the names of its layers.
class Caffemodel {
 public:
  explicit Caffemodel(const std::string& path);

  /// float64 if Caffe ran in that.
  DataType data_type() const { return data_type_; }
  /// The layer's blobs, which must have these shapes but for leading ones.
  std::vector<Tensor> Blobs(const std::string& layer, const std::vector<Shape>& shapes) const;

 private:
  std::map<std::string, google::protobuf::RepeatedPtrField<Blob>> blobs_;
  DataType data_type_ = kFloat32;
};

}  // namespace singa::caffe
