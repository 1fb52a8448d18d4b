#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "hub/server.h"
#include "io/json.h"

namespace singa::hub {

inline constexpr std::string_view kHubPrefix = "hf:";

/// The files of a checkpoint: a folder, or a repository's snapshot in Hugging Face's cache, into
/// which each file is downloaded when it is first asked for.
class Folder {
 public:
  /// A folder's path, "hf:NAME" or "hf:NAME@REVISION".
  explicit Folder(const std::string& source);

  /// The path of a file, if the checkpoint has it.
  std::optional<std::string> Find(const std::string& name) const;
  /// Whether a file that Find does not give may only be missing from the cache.
  bool MayLack(const std::string& name) const;
  /// The content of a file of text, which Find must give.
  std::string Read(const std::string& name) const;
  /// Gives use(its JSON), and names the file in any error.
  template <class Use>
  decltype(auto) WithJson(const std::string& name, const Use& use) const {
    const std::string text = Read(name);
    return At(name, [&] { return use(JsonValue::Parse(text)); });
  }

 private:
  void OpenSnapshot(const std::string& name, const std::string& revision);
  /// The empty file that records that the repository lacks one.
  std::filesystem::path MarkOfAbsence(const std::string& name) const;
  void Fetch(const RemoteFile& file) const;

  std::filesystem::path files_;
  // The repository's folder in the cache. Empty for a user's folder.
  std::filesystem::path cached_;
  std::optional<Server> server_;  // None while offline.
};

}  // namespace singa::hub
