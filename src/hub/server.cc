#include "hub/server.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "io/file.h"

namespace singa::hub {
namespace {

constexpr int kTries = 4;

bool IsHex(const std::string& text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

uint64_t SizeOrZero(const std::filesystem::path& path) {
  std::error_code missing;
  const uint64_t size = file_size(path, missing);
  return missing ? 0 : size;
}

bool IsIntact(const RemoteFile& file, const std::filesystem::path& path) {
  const ByteSource source = At(path, [&] { return ByteSource::Open(path); });
  const uint64_t size = source.size();
  if (size != file.size.value_or(size)) return false;
  if (IsHex(file.etag, 40))
    return HashOf("SHA1", fmt::format("blob {}", size) + '\0' + source.Read(0, size)) == file.etag;
  if (!IsHex(file.etag, 64)) return true;  // A mirror may have tags of its own.
  const std::shared_ptr<char> bytes = source.Map(0, size);
  return HashOf("SHA256", bytes ? std::string_view(bytes.get(), size)
                                : std::string_view(source.Read(0, size))) == file.etag;
}

/// Shows a large file's download on standard error: a bar on a terminal, and elsewhere one line.
class DownloadBar {
 public:
  explicit DownloadBar(const RemoteFile& file)
      : file_(file),
        shown_(file.size.value_or(0) >= 5'000'000 &&
               Variable("HF_HUB_DISABLE_PROGRESS_BARS", "0") == "0") {}
  DownloadBar(const DownloadBar&) = delete;
  DownloadBar& operator=(const DownloadBar&) = delete;
  ~DownloadBar() {
    if (percent_ >= 0 && terminal_) std::fputs("\n", stderr);
  }

  void Show(uint64_t done) {
    if (!shown_ || (percent_ >= 0 && !terminal_)) return;
    const uint64_t size = file_.size.value_or(1);
    const auto percent = static_cast<int>(100 * done / size);
    if (std::exchange(percent_, percent) == percent) return;
    const std::string title = fmt::format("downloading {} ({} MB)", file_.name, size / 1'000'000);
    std::fputs((terminal_ ? fmt::format("\r{} [{:<20}] {:3}%", title, std::string(percent / 5, '='),
                                        percent)
                          : title + '\n')
                   .c_str(),
               stderr);
  }

 private:
  const RemoteFile& file_;
  bool shown_;
  bool terminal_ = isatty(STDERR_FILENO) == 1;
  int percent_ = -1;
};

}  // namespace

std::string Variable(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != 0 ? value : otherwise;
}

Server::Server(const std::string& repository, std::string token)
    : endpoint_(Variable("HF_ENDPOINT", "https://huggingface.co")), token_(std::move(token)) {
  if (!endpoint_.ends_with('/')) endpoint_ += '/';
  origin_ = endpoint_.substr(0, endpoint_.find('/', endpoint_.find("//") + 2) + 1);
  repository_ = endpoint_ + repository;
  token_.erase(0, token_.find_first_not_of(" \t\r\n"));
  token_.erase(std::min(token_.find_first_of(" \t\r\n"), token_.size()));
}

Reply Server::Follow(const std::string& revision, const std::string& name, uint64_t from,
                     const BodySink& sink) const {
  constexpr int kMostRedirects = 10;
  std::string url = repository_ + "/resolve/";
  for (const char c : revision) url += c == '/' ? "%2F" : std::string(1, c);
  url += '/' + name;
  std::string commit;
  for (int hop = 0; hop < kMostRedirects; ++hop) {
    std::vector<std::string> headers;
    if (!token_.empty() && url.starts_with(origin_))
      headers.push_back("Authorization: Bearer " + token_);
    if (from > 0) headers.push_back(fmt::format("Range: bytes={}-", from));
    Reply reply = Request(url, headers, sink);
    commit = reply.headers.try_emplace("x-repo-commit", commit).first->second;
    // The redirect to a large file's store describes it already.
    if (reply.next.empty() || (!sink && reply.headers.contains("x-linked-etag"))) return reply;
    url = reply.next;
  }
  throw NetworkError("there are too many redirects");
}

void Server::Fail(const Reply& reply) const {
  Require(reply.Header("x-error-code") != "RevisionNotFound", "{} has no such revision", endpoint_);
  Require(reply.status != 401 && reply.status != 403 && reply.status != 404,
          "{} has no such model, or does not let you read it (HTTP {}); check the name, and for a "
          "private or gated model set HF_TOKEN",
          endpoint_, reply.status);
  throw NetworkError(fmt::format("{} answers with HTTP {}", endpoint_, reply.status));
}

std::optional<RemoteFile> Server::Look(const std::string& revision, const std::string& name) const {
  const Reply reply = Follow(revision, name, 0, nullptr);
  const std::string error = reply.Header("x-error-code");
  if (reply.status == 404 && (error.empty() || error == "EntryNotFound")) return std::nullopt;
  if (reply.status != 200 && reply.next.empty()) Fail(reply);

  const bool linked = reply.headers.contains("x-linked-etag");
  RemoteFile file = {
      name, reply.Header("x-repo-commit"), reply.Header(linked ? "x-linked-etag" : "etag"), {}};
  if (file.etag.starts_with("W/")) file.etag.erase(0, 2);
  std::erase(file.etag, '"');
  // Both become the names of files.
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-'; };
  if (!IsHex(file.commit, 40) || file.etag.empty() || !std::ranges::all_of(file.etag, plain))
    throw NetworkError(
        fmt::format("{} does not answer as a model hub does; check HF_ENDPOINT", endpoint_));
  std::string size = reply.Header("x-linked-size");
  if (size.empty() && reply.next.empty()) size = reply.Header("content-length");
  if (!size.empty()) file.size = std::strtoull(size.c_str(), nullptr, 10);
  return file;
}

void Server::Append(const RemoteFile& file, const std::filesystem::path& path) const {
  uint64_t done = SizeOrZero(path);
  std::ofstream out(path, std::ios::binary | std::ios::app);
  DownloadBar bar(file);
  bool begun = false;
  const auto write = [&](const Reply& reply, std::string_view bytes) {
    if (!std::exchange(begun, true) && reply.status != 206) {  // The server sends all of it.
      out = std::ofstream(path, std::ios::binary | std::ios::trunc);
      done = 0;
    }
    done += bytes.size();
    if (done > file.size.value_or(done))
      throw NetworkError("the server sends more than it has announced");
    if (!(out << bytes).flush())
      throw Error(fmt::format("{} cannot be written; is the disk full?", path.string()));
    bar.Show(done);
  };
  if (done >= file.size.value_or(UINT64_MAX)) return;
  const Reply reply = Follow(file.commit, file.name, done, write);
  if (reply.status / 100 != 2 && reply.status != 416) Fail(reply);  // 416: there is no more.
}

void Server::Download(const RemoteFile& file, const std::filesystem::path& path) const {
  for (uint64_t failures = 0, most = SizeOrZero(path);;) {
    try {
      Append(file, path);
      if (IsIntact(file, path)) return;
      remove(path);
      throw NetworkError("what arrived does not match the server's checksum");
    } catch (const NetworkError& error) {
      // A try that has got further than any before is no failure.
      if (SizeOrZero(path) <= most && ++failures == kTries)
        throw NetworkError(
            fmt::format("{} cannot be downloaded: {}; try again later", file.name, error.what()));
      most = std::max(most, SizeOrZero(path));
      std::this_thread::sleep_for(std::chrono::milliseconds(100U << failures));
    }
  }
}

}  // namespace singa::hub
