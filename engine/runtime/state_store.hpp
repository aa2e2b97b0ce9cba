#pragma once

#include "graph/host_tensor.hpp"
#include "runtime/backend.hpp"

namespace sidelight {

/// Everything that outlives a step, by name, on the backend's device. All plans of a run share it.
class StateStore {
 public:
  explicit StateStore(Backend& backend) : backend_(backend) {}

  /// Creates the state, or gives it a new value of the same type at the same address.
  void write(const std::string& name, const HostTensor& value);
  HostTensor read(const std::string& name) const;

  bool contains(const std::string& name) const { return states_.contains(name); }
  std::map<std::string, TensorType> types() const;
  /// Checks that the state exists and has that type.
  std::byte* address(const std::string& name, const TensorType& type) const;
  /// Counts the state's changes, so that a copy of it can be seen to be stale. Whoever writes through
  /// address() adds one.
  uint64_t& changes(const std::string& name) const { return find(name).changes; }

 private:
  struct Entry {
    TensorType type;
    DeviceMemory memory;
    mutable uint64_t changes = 0;
  };

  const Entry& find(const std::string& name) const;

  Backend& backend_;
  std::map<std::string, Entry> states_;
};

}  // namespace sidelight
