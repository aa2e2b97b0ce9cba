#pragma once

#include <cstddef>
#include <string>

#include "graph/types.hpp"

namespace sidelight {

/// The processes that train one run together. Each must make the same calls in the same order, from its main
/// thread. This class is a process on its own.
class Ranks {
 public:
  virtual ~Ranks() = default;

  int count = 1;
  int index = 0;
  /// The same among those on this host.
  int local_count = 1;
  int local_index = 0;

  /// The first reads and writes the run folder, and prints.
  bool is_first() const { return index == 0; }

  /// In place. f32, f64 or i64.
  virtual void sum(void* /*numbers*/, size_t /*size*/, DType /*dtype*/) const {}
  virtual int64_t least(int64_t number) const { return number; }
  /// Gives each rank the text that one has.
  virtual std::string broadcast(std::string text, int /*from*/ = 0) const { return text; }
  bool any(bool holds) const { return least(holds ? 0 : 1) == 0; }

  /// Ends every process at once, if there are others.
  virtual void abort(int /*status*/) const {}
  /// Waits for the others. No call may follow.
  virtual void leave() const {}
};

inline const Ranks& one_rank() {
  static const Ranks alone;
  return alone;
}

/// Those whose rows a batch norm takes its statistics over.
inline const Ranks& ranks_of(const OpCall& call, const Ranks& all) {
  return call.attributes.contains("ranks") ? all : one_rank();
}

/// The type of `sidelight_ranks`, the one function that the MPI module exports. The caller owns the result.
using RanksEntryPoint = Ranks*();

}  // namespace sidelight
