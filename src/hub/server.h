#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "hub/http.h"

namespace singa::hub {

/// The value of an environment variable, or `otherwise` where it is not set or is empty.
std::string Variable(const char* name, const std::string& otherwise = "");

/// A file of a repository, as the server describes it.
struct RemoteFile {
  std::string name, commit;
  /// The SHA-256 of a large file, and git's SHA-1 of a small one.
  std::string etag;
  std::optional<uint64_t> size;
};

/// One repository at HF_ENDPOINT.
class Server {
 public:
  /// The token goes to the endpoint's own host and port, and to no other. It may be empty.
  Server(const std::string& repository, std::string token);

  /// Nothing if the repository has no such file.
  std::optional<RemoteFile> Look(const std::string& revision, const std::string& name) const;
  /// Completes the file at `path`, going on from where an earlier try broke off, and checks it. One
  /// that fails the check is removed.
  void Download(const RemoteFile& file, const std::filesystem::path& path) const;

 private:
  Reply Follow(const std::string& revision, const std::string& name, uint64_t from,
               const BodySink& sink) const;
  /// Throws what a reply means that is no success.
  [[noreturn]] void Fail(const Reply& reply) const;
  void Append(const RemoteFile& file, const std::filesystem::path& path) const;

  std::string endpoint_, origin_, repository_, token_;
};

}  // namespace singa::hub
