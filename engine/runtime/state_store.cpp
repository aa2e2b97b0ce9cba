#include "runtime/state_store.hpp"

#include "base/error.hpp"

namespace sidelight {

void StateStore::write(const std::string& name, const HostTensor& value) {
  if (!contains(name)) {
    states_.emplace(name, Entry{value.type(), backend_.allocate(value.type().bytes())});
  }
  backend_.upload(address(name, value.type()), value.data(), value.type().bytes());
  ++changes(name);
}

HostTensor StateStore::read(const std::string& name) const {
  const Entry& entry = find(name);
  HostTensor value(entry.type);
  backend_.download(value.data(), entry.memory.get(), entry.type.bytes());
  return value;
}

std::map<std::string, TensorType> StateStore::types() const {
  std::map<std::string, TensorType> types;
  for (const auto& [name, entry] : states_) {
    types.emplace(name, entry.type);
  }
  return types;
}

std::byte* StateStore::address(const std::string& name, const TensorType& type) const {
  const Entry& entry = find(name);
  if (entry.type != type) {
    throw Error("the state '{}' is {} {}, not {} {}", name, name_of(entry.type.dtype),
                format_shape(entry.type.shape), name_of(type.dtype), format_shape(type.shape));
  }
  return entry.memory.get();
}

const StateStore::Entry& StateStore::find(const std::string& name) const {
  const auto found = states_.find(name);
  if (found == states_.end()) {
    throw Error("there is no state '{}'", name);
  }
  return found->second;
}

}  // namespace sidelight
