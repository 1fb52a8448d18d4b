#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>

#include "hub/blueprint.h"
#include "hub/folder.h"
#include "io/safetensors.h"

namespace singa::hub {

/// The tensors of a checkpoint's files, by names that have neither the family's prefix nor the old
/// words gamma and beta.
class Weights {
 public:
  /// Rejects them unless they are those of the plan's net.
  Weights(const Folder& folder, const Family& family, const Blueprint& plan);

  /// The values for a parameter of that shape in our files, mapped where they can be. Empty if the
  /// files lack them.
  Tensor Read(const TensorRule& rule, const Shape& shape) const;

 private:
  struct Stored {
    const Safetensors& file;
    const Safetensors::Entry& entry;
    std::string name;  // As the file has it.
  };

  void Open(const Folder& folder, const std::string& name, std::string_view prefix);
  /// Null if the files lack it. Another shape or type is an error.
  const Stored* Find(const TensorRule& rule, const Shape& shape) const;

  std::list<Safetensors> files_;
  std::map<std::string, Stored> tensors_;
};

}  // namespace singa::hub
