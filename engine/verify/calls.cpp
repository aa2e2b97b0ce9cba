#include "verify/calls.hpp"

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "graph/op.hpp"
#include "manifest/manifest.hpp"

namespace sidelight {
namespace {

void add_types(std::vector<std::string>& words, const std::vector<TensorType>& types) {
  constexpr size_t most = 7;
  const size_t shown = types.size() > most ? 1 : types.size();
  for (size_t index = 0; index < shown; ++index) {
    words.push_back(describe_type(types[index]));
  }
  if (shown < types.size()) {
    words.push_back(fmt::format("and {} more", types.size() - shown));
  }
}

bool is_worth_showing(const OpCall& call, const std::string& name, const sl::Value& value) {
  if (name == "shape" || value.kind() == SL_NUMBERS) {
    return false;
  }
  const Attributes& defaults = definition_of(call).attributes;
  return !defaults.contains(name) || !(defaults.at(name) == value);
}

}  // namespace

std::string describe_type(const TensorType& type) {
  return fmt::format("{}[{}]", name_of(type.dtype), fmt::join(type.shape, ","));
}

std::string describe_call(const OpCall& call) {
  std::vector<std::string> words{call.op};
  add_types(words, call.inputs);
  words.emplace_back("->");
  add_types(words, call.outputs);
  for (const auto& [name, value] : call.attributes) {
    if (is_worth_showing(call, name, value)) {
      words.push_back(name + "=" + format_value(value));
    }
  }
  return join(words, " ");
}

}  // namespace sidelight
