#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/files.hpp"

namespace sidelight {

struct HttpTimeouts {
  long connect_seconds = 30;
  /// How long the server may send next to nothing.
  long stall_seconds = 60;
};

/// Fetches an http or https address, following redirects, and passes the body to `receive` piece by piece.
/// Throws Error unless the body has exactly `bytes` bytes, and never passes on more than that.
/// A bearer `token` goes only to the scheme, host and port of `url`, wherever a redirect leads.
void http_get(const std::string& url, int64_t bytes, const std::function<void(std::string_view)>& receive,
              HttpTimeouts timeouts = {}, const std::string& token = "");

struct HttpHead {
  long status = 0;
  /// By name in lower case.
  std::map<std::string, std::string> headers;
};

/// Asks for the headers alone, and follows no redirect. Throws Error if no answer comes.
HttpHead http_head(const std::string& url, HttpTimeouts timeouts = {}, const std::string& token = "");

/// The certificates to trust: $CURL_CA_BUNDLE or $SSL_CERT_FILE, then the file that libcurl was built with,
/// which is gone if the program was moved to another machine, then the system's. Empty if there are none.
fs::path certificate_bundle(const fs::path& built_in);

}  // namespace sidelight
