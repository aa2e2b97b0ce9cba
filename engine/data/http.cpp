#include "data/http.hpp"

#include <curl/curl.h>

#include <array>
#include <cstdlib>
#include <exception>
#include <memory>

#include "base/error.hpp"

namespace sidelight {
namespace {

constexpr long most_redirects = 10;

struct Body {
  const std::function<void(std::string_view)>& receive;
  int64_t bytes_due;
  bool too_long = false;
  /// Kept here because an exception must not pass through libcurl.
  std::exception_ptr failure;
};

size_t on_data(char* data, size_t /*always_one*/, size_t count, void* context) {
  Body& body = *static_cast<Body*>(context);
  if (static_cast<int64_t>(count) > body.bytes_due) {
    body.too_long = true;
    return CURL_WRITEFUNC_ERROR;
  }
  try {
    body.receive({data, count});
  } catch (...) {
    body.failure = std::current_exception();
    return CURL_WRITEFUNC_ERROR;
  }
  body.bytes_due -= static_cast<int64_t>(count);
  return count;
}

template <typename Value>
void set_option(CURL* curl, CURLoption option, Value value) {
  if (const CURLcode status = curl_easy_setopt(curl, option, value); status != CURLE_OK) {
    throw Error("libcurl refused option {}: {}", static_cast<int>(option), curl_easy_strerror(status));
  }
}

void choose_certificates(CURL* curl) {
  char* built_in = nullptr;
  curl_easy_getinfo(curl, CURLINFO_CAINFO, &built_in);
  const fs::path bundle = certificate_bundle(built_in == nullptr ? "" : built_in);
  if (!bundle.empty()) {
    set_option(curl, CURLOPT_CAINFO, bundle.c_str());
  }
}

}  // namespace

fs::path certificate_bundle(const fs::path& built_in) {
  for (const char* variable : {"CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (const char* file = std::getenv(variable); file != nullptr && *file != '\0') {
      return file;
    }
  }
  // Where Debian, Red Hat, SUSE and Alpine keep theirs.
  for (const char* file :
       {built_in.c_str(), "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code absent; fs::is_regular_file(file, absent)) {
      return file;
    }
  }
  return {};
}

void http_get(const std::string& url, int64_t bytes, const std::function<void(std::string_view)>& receive,
              HttpTimeouts timeouts) {
  Body body{receive, bytes};
  std::array<char, CURL_ERROR_SIZE> problem{};
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  if (curl == nullptr) {
    throw Error("cannot start libcurl");
  }
  set_option(curl, CURLOPT_URL, url.c_str());
  set_option(curl, CURLOPT_USERAGENT, "sidelight");
  set_option(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  set_option(curl, CURLOPT_FOLLOWLOCATION, 1L);
  set_option(curl, CURLOPT_MAXREDIRS, most_redirects);
  set_option(curl, CURLOPT_FAILONERROR, 1L);
  set_option(curl, CURLOPT_CONNECTTIMEOUT, timeouts.connect_seconds);
  set_option(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  set_option(curl, CURLOPT_LOW_SPEED_TIME, timeouts.stall_seconds);
  set_option(curl, CURLOPT_ERRORBUFFER, problem.data());
  set_option(curl, CURLOPT_WRITEFUNCTION, on_data);
  set_option(curl, CURLOPT_WRITEDATA, &body);
  choose_certificates(curl);

  const CURLcode status = curl_easy_perform(curl);
  if (body.failure) {
    std::rethrow_exception(body.failure);
  }
  if (body.too_long) {
    throw Error("cannot download {}: the server sent more than the expected {} bytes", url, bytes);
  }
  if (status != CURLE_OK) {
    throw Error("cannot download {}: {}", url,
                problem[0] != '\0' ? problem.data() : curl_easy_strerror(status));
  }
  if (body.bytes_due != 0) {
    throw Error("cannot download {}: the server sent {} bytes instead of {}", url, bytes - body.bytes_due,
                bytes);
  }
}

}  // namespace sidelight
