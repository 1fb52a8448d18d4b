// HTTP by the system's libcurl, which is loaded on the first call. Nothing else uses a network.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "singa-like/core/error.h"

namespace singa::hub {

/// A failure that may pass.
class NetworkError : public Error {
 public:
  using Error::Error;
};

struct Reply {
  std::string Header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }

  long status = 0;
  /// By their names in lower case.
  std::map<std::string, std::string> headers;
  /// Where a redirect leads. It is not followed.
  std::string next;
};

/// Receives the body of a successful reply, piece by piece.
using BodySink = std::function<void(const Reply&, std::string_view)>;

/// GET, or without a sink HEAD. Proxies are those of the environment.
Reply Request(const std::string& url, const std::vector<std::string>& headers,
              const BodySink& sink);

/// In hexadecimal, by the libcrypto that comes with libcurl. `name` is "SHA1" or "SHA256".
std::string HashOf(const std::string& name, std::string_view bytes);

}  // namespace singa::hub
