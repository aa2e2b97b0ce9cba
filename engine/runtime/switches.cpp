#include "runtime/switches.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runtime/rewrite.hpp"

namespace sidelight {
namespace {

bool has_name(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

std::vector<std::string> all_switches() {
  std::vector<std::string> names{"graphs", "fused_attention", "cudnn_convolutions", "first_run_check",
                                 "fusions"};
  names.insert(names.end(), fusion_switches().begin(), fusion_switches().end());
  return names;
}

}  // namespace

const std::vector<std::string>& fusion_switches() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all = pattern_switches();
    all.insert(all.end(), {"batch_norm_apply", "constant_nodes", "joined_products", "mask_from_x",
                           "shared_convolutions", "tensor_lists", "unread_rows"});
    return all;
  }();
  return names;
}

std::vector<std::string> disabled_switches() {
  const char* variable = std::getenv(switches_variable);
  std::string text = variable != nullptr ? variable : "";
  std::ranges::transform(text, text.begin(), [](unsigned char letter) {
    return letter == ' ' ? ',' : static_cast<char>(std::tolower(letter));
  });
  std::vector<std::string> names = split(text, ',');
  for (const std::string& name : names) {
    if (!has_name(all_switches(), name)) {
      throw InputError("{} names '{}', which is no switch; {}", switches_variable, name,
                       suggest_name(name, all_switches()));
    }
  }
  return names;
}

bool is_disabled(const std::string& name) {
  const std::vector<std::string> names = disabled_switches();
  return has_name(names, name) || (has_name(names, "fusions") && has_name(fusion_switches(), name));
}

}  // namespace sidelight
