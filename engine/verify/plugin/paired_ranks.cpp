#include "verify/plugin/paired_ranks.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace sidelight {
namespace {

void need_all(ssize_t moved, size_t wanted) {
  if (moved != static_cast<ssize_t>(wanted)) {
    throw Error("the other rank has ended");
  }
}

void send_message(int socket, std::string_view bytes) {
  const size_t size = bytes.size();
  need_all(send(socket, &size, sizeof size, MSG_NOSIGNAL), sizeof size);
  if (size > 0) {
    need_all(send(socket, bytes.data(), size, MSG_NOSIGNAL), size);
  }
}

std::string receive_message(int socket) {
  size_t size = 0;
  need_all(recv(socket, &size, sizeof size, MSG_WAITALL), sizeof size);
  std::string bytes(size, '\0');
  if (size > 0) {
    need_all(recv(socket, bytes.data(), size, MSG_WAITALL), size);
  }
  return bytes;
}

}  // namespace

PairedRanks::PairedRanks(int socket, int own_index) : socket_(socket) {
  count = local_count = 2;
  index = local_index = own_index;
}

std::string PairedRanks::exchange(std::string_view bytes) const {
  // In turn, because both would wait if both sent more than the socket holds.
  if (is_first()) {
    send_message(socket_, bytes);
    return receive_message(socket_);
  }
  std::string others = receive_message(socket_);
  send_message(socket_, bytes);
  return others;
}

void PairedRanks::sum(void* numbers, size_t size, DType dtype) const {
  const size_t bytes = size * size_of(dtype);
  const std::string others = exchange({static_cast<const char*>(numbers), bytes});
  need_all(std::ssize(others), bytes);
  visit_dtype(dtype, [&]<typename Number>(Number other) {
    auto* own = static_cast<Number*>(numbers);
    for (size_t at = 0; at < size; ++at) {
      std::memcpy(static_cast<void*>(&other), &others[at * sizeof other], sizeof other);
      own[at] = static_cast<Number>(own[at] + other);
    }
  });
}

int64_t PairedRanks::least(int64_t number) const {
  return std::min<int64_t>(number, std::stoll(exchange(std::to_string(number))));
}

std::string PairedRanks::broadcast(std::string text, int from) const {
  std::string others = exchange(index == from ? text : "");
  return index == from ? text : others;
}

}  // namespace sidelight
