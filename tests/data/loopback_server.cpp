#include "loopback_server.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.hpp"

namespace sidelight::testing {
namespace {

/// Empty once the client has closed the connection.
std::string receive_some(int connection) {
  std::array<char, 1024> buffer{};
  const ssize_t count = ::recv(connection, buffer.data(), buffer.size(), 0);
  return count > 0 ? std::string(buffer.data(), count) : "";
}

std::optional<std::string> receive_request(int connection) {
  std::string request;
  while (request.find("\r\n\r\n") == std::string::npos) {
    const std::string piece = receive_some(connection);
    if (piece.empty()) {
      return std::nullopt;
    }
    request += piece;
  }
  return request;
}

std::string path_in(const std::string& request) {
  const size_t start = request.find(' ') + 1;
  return request.substr(start, request.find(' ', start) - start);
}

void send_all(int connection, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count <= 0) {
      return;
    }
    bytes.remove_prefix(count);
  }
}

}  // namespace

LoopbackServer::LoopbackServer() : listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t length = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(listener_, generic, length) != 0 || ::listen(listener_, SOMAXCONN) != 0 ||
      ::getsockname(listener_, generic, &length) != 0) {
    const std::string reason = std::strerror(errno);
    ::close(listener_);
    throw Error("cannot listen on 127.0.0.1: {}", reason);
  }
  port_ = ntohs(address.sin_port);

  thread_ = std::thread([this] {
    while (true) {
      const int connection = ::accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
      if (connection >= 0) {
        answer(connection);
        ::close(connection);
      } else if (errno != EINTR && errno != ECONNABORTED) {
        return;
      }
    }
  });
}

LoopbackServer::~LoopbackServer() {
  // Makes accept4() fail, which ends the thread.
  ::shutdown(listener_, SHUT_RDWR);
  thread_.join();
  ::close(listener_);
}

std::string LoopbackServer::url() const {
  return fmt::format("http://127.0.0.1:{}", port_);
}

void LoopbackServer::serve(const std::string& path, Reply reply) {
  const std::scoped_lock held(lock_);
  replies_[path] = std::move(reply);
}

std::vector<std::string> LoopbackServer::requests() const {
  const std::scoped_lock held(lock_);
  return requests_;
}

std::string LoopbackServer::transcript() const {
  const std::scoped_lock held(lock_);
  return transcript_;
}

void LoopbackServer::answer(int connection) {
  const std::optional<std::string> request = receive_request(connection);
  if (!request) {
    return;
  }
  const std::string path = path_in(*request);
  Reply reply{.status = 404, .body = "not found"};
  {
    const std::scoped_lock held(lock_);
    requests_.push_back(path);
    transcript_ += *request;
    if (replies_.contains(path)) {
      reply = replies_.at(path);
    }
  }
  std::string headers = reply.location.empty() ? "" : "Location: " + reply.location + "\r\n";
  for (const auto& [name, value] : reply.headers) {
    headers += fmt::format("{}: {}\r\n", name, value);
  }
  send_all(connection, fmt::format("HTTP/1.1 {} \r\nContent-Length: {}\r\nConnection: close\r\n{}\r\n{}",
                                   reply.status, reply.claimed_length.value_or(reply.body.size()), headers,
                                   request->starts_with("HEAD ") ? "" : reply.body));
  if (reply.stall) {
    receive_some(connection);
  }
}

}  // namespace sidelight::testing
