// The two ways to write a job's settings: a file's text, and FIELD=VALUE.
#pragma once

#include <google/protobuf/descriptor.h>

#include <map>
#include <string>
#include <vector>

#include "singa-like/proto/job.pb.h"

namespace singa {

// A field's path is written "layer[2].dense_conf.num_output". Only blocks have a position.

/// Parses a file, and gives the line of each field by its path.
std::map<std::string, int> ParseJob(const std::string& file, JobConf* conf);

/// Whether a field of this name may hold -1, for an axis that varies.
inline bool IsInputShape(std::string_view field) {
  return field == "shape" || field == "input_shape";
}

/// Adds the fields of `text` to `block`.
void MergeText(const std::string& text, google::protobuf::Message* block);

/// The longest FIELD, in bytes. A VALUE has the limits of a file's text.
inline constexpr size_t kMaxFieldPathBytes = 4096;

/// Carries out FIELD=VALUE, and returns the field's path.
std::string Assign(const std::string& assignment, JobConf* conf);

/// Makes one of a call's assignments to the same list of a table's columns or words, so that their
/// entries add up.
std::vector<std::string> JoinTableLists(const std::vector<std::string>& assignments);

/// Warns of the entries of those lists that an assignment has dropped, unless it only removes.
void WarnOfDroppedEntries(const std::string& assignment, const DataConf& before,
                          const DataConf& after);

/// Says that `block` has no field `name`, and what was probably meant.
std::string UnknownField(const google::protobuf::Descriptor& block, const std::string& name);

/// Says what values `field` takes: "a whole number from 0 to 4294967295".
std::string ExpectedValue(const google::protobuf::FieldDescriptor& field);

}  // namespace singa
