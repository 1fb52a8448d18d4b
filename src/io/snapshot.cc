#include "singa-like/io/snapshot.h"

#include <exception>
#include <set>

#include "io/snapshot_file.h"
#include "io/text.h"
#include "singa-like/core/log.h"

namespace singa {

struct Snapshot::Output {
  explicit Output(const std::string& prefix)
      : records(prefix + ".bin"), description(prefix + ".desc") {
    description.Write("SINGA VERSION: 3000\n");  // The release whose layout this is.
  }

  AtomicWriter records;
  AtomicWriter description;
  std::set<std::string> names;
  int earlier_exceptions = std::uncaught_exceptions();
};

Snapshot::Snapshot(const std::string& prefix, Mode mode, int /*buffer_megabytes*/) : mode_(mode) {
  if (mode == kWrite) {
    output_ = std::make_unique<Output>(prefix);
  } else {
    tensors_ = ReadSnapshotFile(SnapshotFileOfPrefix(prefix));
  }
}

Snapshot::~Snapshot() {
  if (!output_ || std::uncaught_exceptions() > output_->earlier_exceptions) return;
  try {
    Close();
  } catch (const std::exception& error) {
    Warn(error.what());
  }
}

const std::map<std::string, Tensor>& Snapshot::tensors() const {
  Require(mode_ == kRead, "the snapshot was opened with kWrite, and cannot be read");
  return tensors_;
}

std::vector<std::pair<std::string, Tensor>> Snapshot::Read() const {
  return {tensors().begin(), tensors().end()};
}

std::vector<std::pair<std::string, Shape>> Snapshot::ReadShape() const {
  std::vector<std::pair<std::string, Shape>> shapes;
  shapes.reserve(tensors().size());
  for (const auto& [name, tensor] : tensors()) shapes.emplace_back(name, tensor.shape());
  return shapes;
}

Tensor Snapshot::Read(const std::string& name) const {
  const auto found = tensors().find(name);
  Require(found != tensors().end(), "the snapshot has no tensor {}", InQuotes(name));
  return found->second;
}

void Snapshot::Write(const std::string& name, const Tensor& tensor) {
  Require(output_ != nullptr, "the snapshot is closed, or was opened with kRead");
  Require(!output_->names.contains(name), "the snapshot already has a tensor {}", InQuotes(name));
  Require(output_->names.size() < kMaxSnapshotTensors, "a snapshot holds at most {} tensors",
          kMaxSnapshotTensors);
  const SnapshotEntry entry = EncodeSnapshotEntry(name, tensor);
  std::unique_ptr<Output> output = std::move(output_);  // A failed write leaves nothing to commit.
  output->records.Write(entry.record);
  output->description.Write(entry.line);
  output->names.insert(name);
  output_ = std::move(output);
}

void Snapshot::Close() {
  const std::unique_ptr<Output> output = std::move(output_);
  if (!output) return;
  output->records.Commit();
  output->description.Commit();
}

}  // namespace singa
