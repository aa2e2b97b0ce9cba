#pragma once

#include "runtime/ranks.hpp"

namespace sidelight {

/// One of two processes at the ends of a socket pair, so that a check of ranks needs no MPI.
class PairedRanks : public Ranks {
 public:
  PairedRanks(int socket, int own_index);

  void sum(void* numbers, size_t size, DType dtype) const override;
  int64_t least(int64_t number) const override;
  std::string broadcast(std::string text, int from) const override;

 private:
  /// Sends its bytes, and returns the other's.
  std::string exchange(std::string_view bytes) const;

  int socket_;
};

}  // namespace sidelight
