#include "fetch/http.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <exception>
#include <memory>
#include <optional>

#include "base/error.hpp"
#include "base/work_progress.hpp"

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

class Request {
 public:
  Request(const std::string& url, HttpTimeouts timeouts, const std::string& token) {
    if (curl() == nullptr) {
      throw Error("cannot start libcurl");
    }
    set_option(curl(), CURLOPT_URL, url.c_str());
    set_option(curl(), CURLOPT_USERAGENT, "sidelight");
    set_option(curl(), CURLOPT_PROTOCOLS_STR, "http,https");
    set_option(curl(), CURLOPT_CONNECTTIMEOUT, timeouts.connect_seconds);
    set_option(curl(), CURLOPT_LOW_SPEED_LIMIT, 1L);
    set_option(curl(), CURLOPT_LOW_SPEED_TIME, timeouts.stall_seconds);
    set_option(curl(), CURLOPT_ERRORBUFFER, problem_.data());
    choose_certificates(curl());
    if (!token.empty()) {
      // libcurl keeps credentials from other origins unless CURLOPT_UNRESTRICTED_AUTH is set.
      set_option(curl(), CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set_option(curl(), CURLOPT_XOAUTH2_BEARER, token.c_str());
    }
  }

  CURL* curl() const { return handle_.get(); }

  /// What went wrong, if anything.
  std::optional<std::string> perform() {
    const CURLcode status = curl_easy_perform(curl());
    if (status == CURLE_OK) {
      return std::nullopt;
    }
    return problem_[0] != '\0' ? problem_.data() : curl_easy_strerror(status);
  }

 private:
  std::array<char, CURL_ERROR_SIZE> problem_{};
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{curl_easy_init(), curl_easy_cleanup};
};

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
              HttpTimeouts timeouts, const std::string& token) {
  constexpr int64_t megabyte = 1'000'000;
  WorkProgress progress("Downloading megabytes", bytes / megabyte);
  int64_t received = 0;
  const std::function<void(std::string_view)> count_and_receive = [&](std::string_view part) {
    progress.advance((received + std::ssize(part)) / megabyte - received / megabyte);
    received += std::ssize(part);
    receive(part);
  };
  Body body{count_and_receive, bytes};
  Request request(url, timeouts, token);
  set_option(request.curl(), CURLOPT_FOLLOWLOCATION, 1L);
  set_option(request.curl(), CURLOPT_MAXREDIRS, most_redirects);
  set_option(request.curl(), CURLOPT_FAILONERROR, 1L);
  set_option(request.curl(), CURLOPT_WRITEFUNCTION, on_data);
  set_option(request.curl(), CURLOPT_WRITEDATA, &body);

  const std::optional<std::string> problem = request.perform();
  if (body.failure) {
    std::rethrow_exception(body.failure);
  }
  if (body.too_long) {
    throw Error("cannot download {}: the server sent more than the expected {} bytes", url, bytes);
  }
  if (problem) {
    throw Error("cannot download {}: {}", url, *problem);
  }
  if (body.bytes_due != 0) {
    throw Error("cannot download {}: the server sent {} bytes instead of {}", url, bytes - body.bytes_due,
                bytes);
  }
}

HttpHead http_head(const std::string& url, HttpTimeouts timeouts, const std::string& token) {
  Request request(url, timeouts, token);
  set_option(request.curl(), CURLOPT_NOBODY, 1L);
  if (const std::optional<std::string> problem = request.perform()) {
    throw Error("cannot reach {}: {}", url, *problem);
  }
  HttpHead head;
  curl_easy_getinfo(request.curl(), CURLINFO_RESPONSE_CODE, &head.status);
  curl_header* header = nullptr;
  while ((header = curl_easy_nextheader(request.curl(), CURLH_HEADER, -1, header)) != nullptr) {
    std::string name = header->name;
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    head.headers[name] = header->value;
  }
  return head;
}

}  // namespace sidelight
