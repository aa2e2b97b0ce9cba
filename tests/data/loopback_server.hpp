// A small HTTP server on 127.0.0.1, so that tests of downloads need no network.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "support/scratch.hpp"

namespace sidelight::testing {

struct Reply {
  int status = 200;
  std::string body;
  /// Where a redirect leads.
  std::string location;
  /// The Content-Length header, if it is not to be the body's true length.
  std::optional<size_t> claimed_length;
  /// After the body, keep the connection open until the client gives up.
  bool stall = false;
  std::map<std::string, std::string> headers;
};

/// Serves on a free port until the end of the scope. Paths without a reply get status 404.
class LoopbackServer {
 public:
  LoopbackServer();
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  ~LoopbackServer();

  /// Such as "http://127.0.0.1:40123".
  std::string url() const;
  /// `path` starts with a slash.
  void serve(const std::string& path, Reply reply);
  /// The paths asked for so far.
  std::vector<std::string> requests() const;
  /// The whole text of those requests, one after the other.
  std::string transcript() const;

 private:
  void answer(int connection);

  ScopedVariable bypass_proxy_{"no_proxy", "127.0.0.1"};
  int listener_;
  int port_ = 0;
  mutable std::mutex lock_;
  std::map<std::string, Reply> replies_;
  std::vector<std::string> requests_;
  std::string transcript_;
  std::thread thread_;
};

}  // namespace sidelight::testing
