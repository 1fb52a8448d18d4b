#include "hub/http.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <fmt/ranges.h>

#include <array>
#include <cstdlib>
#include <exception>
#include <memory>
#include <span>

#include "model/settings.h"

namespace singa::hub {
namespace {

/// A function of libcurl, or of a library that it needs.
template <class Function>
Function* Imported(const char* name) {
  static void* const curl = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
  void* address = curl != nullptr ? dlsym(curl, name) : nullptr;
  Require(address != nullptr,
          "downloading needs libcurl.so.4, built with OpenSSL; on Debian and Ubuntu install "
          "libcurl4, or name a folder that you have downloaded");
  return reinterpret_cast<Function*>(address);
}
#define SINGA_CURL(name) Imported<decltype(::curl_##name)>("curl_" #name)

/// What libcurl's callbacks work on. No exception may pass through them.
struct Transfer {
  static size_t OnHeader(char* bytes, size_t /*one*/, size_t count, Transfer* self) noexcept {
    return self->Guarded(count, [&] {
      const std::string line(bytes, count);
      const size_t colon = line.find(':');
      if (line.starts_with("HTTP/")) {  // That of a proxy may have come before.
        self->reply = {};
        self->reply.status =
            std::strtol(line.c_str() + std::min(line.find(' '), count), nullptr, 10);
      } else if (const size_t first = line.find_first_not_of(" \t\r\n", colon + 1);
                 colon != std::string::npos && first != std::string::npos) {
        self->reply.headers[ToLower(line.substr(0, colon))] =
            line.substr(first, line.find_last_not_of(" \t\r\n") + 1 - first);
      }
    });
  }

  static size_t OnBody(char* bytes, size_t /*one*/, size_t count, Transfer* self) noexcept {
    return self->Guarded(count, [&] {
      if (self->reply.status / 100 == 2) self->sink(self->reply, {bytes, count});
    });
  }

  template <class Work>
  size_t Guarded(size_t count, const Work& work) noexcept try {
    work();
    return count;
  } catch (...) {
    failure = std::current_exception();
    return 0;
  }

  const BodySink& sink;
  Reply reply = {};
  std::exception_ptr failure = {};
};

}  // namespace

Reply Request(const std::string& url, const std::vector<std::string>& headers,
              const BodySink& sink) {
  constexpr long kPatientSeconds = 60;
  Require(url.starts_with("https://") || url.starts_with("http://"),
          "expected an address that starts with https:// or http://, got {}", url);
  [[maybe_unused]] static const CURLcode started = SINGA_CURL(global_init)(CURL_GLOBAL_DEFAULT);
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(SINGA_CURL(easy_init)(),
                                                    SINGA_CURL(easy_cleanup));
  if (!curl) throw Error("libcurl cannot be started");
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> lines(nullptr, SINGA_CURL(slist_free_all));
  for (const std::string& line : headers)
    lines.reset(SINGA_CURL(slist_append)(lines.release(), line.c_str()));

  Transfer transfer = {sink};
  std::array<char, CURL_ERROR_SIZE> message{};
  const auto set = [&](CURLoption option, auto value) {
    SINGA_CURL(easy_setopt)(curl.get(), option, value);
  };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_NOBODY, sink ? 0L : 1L);
  set(CURLOPT_HTTPHEADER, lines.get());
  set(CURLOPT_USERAGENT, "singa-like/" SINGA_VERSION);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 10L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kPatientSeconds);
  set(CURLOPT_ERRORBUFFER, message.data());
  set(CURLOPT_HEADERFUNCTION, Transfer::OnHeader);
  set(CURLOPT_HEADERDATA, &transfer);
  set(CURLOPT_WRITEFUNCTION, Transfer::OnBody);
  set(CURLOPT_WRITEDATA, &transfer);
  for (const char* variable : {"CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (const char* path = std::getenv(variable); path != nullptr && *path != 0)
      set(CURLOPT_CAINFO, path);
  }

  const CURLcode result = SINGA_CURL(easy_perform)(curl.get());
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (result != CURLE_OK)
    throw NetworkError(message[0] != 0 ? message.data() : SINGA_CURL(easy_strerror)(result));
  char* next = nullptr;
  SINGA_CURL(easy_getinfo)(curl.get(), CURLINFO_REDIRECT_URL, &next);
  if (next != nullptr) transfer.reply.next = next;
  return transfer.reply;
}

std::string HashOf(const std::string& name, std::string_view bytes) {
  std::array<unsigned char, 32> hash{};
  if (Imported<void*(const void*, size_t, unsigned char*)>(name.c_str())(bytes.data(), bytes.size(),
                                                                         hash.data()) == nullptr)
    throw Error("libcrypto cannot compute " + name);
  return fmt::format("{:02x}", fmt::join(std::span(hash).first(name == "SHA1" ? 20 : 32), ""));
}

}  // namespace singa::hub
