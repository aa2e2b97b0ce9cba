#include "verify/checked_calls.hpp"

#include <fmt/format.h>

#include <fstream>

#include "base/cache_folder.hpp"
#include "base/random.hpp"
#include "base/shared_library.hpp"
#include "manifest/manifest.hpp"
#include "verify/calls.hpp"

namespace sidelight {
namespace {

std::string hex(uint64_t hash) {
  return fmt::format("{:016x}", hash);
}

std::string key_of(const OpCall& call, const Route& route) {
  std::string text = call.op;
  for (const auto* types : {&call.inputs, &call.outputs}) {
    for (const TensorType& type : *types) {
      text += describe_type(type);
    }
    text += ';';
  }
  for (const auto& [name, value] : call.attributes) {
    text += name + '=' + format_value(value) + ';';
  }
  return hex(stable_hash(text + route.name));
}

}  // namespace

CheckedCalls::CheckedCalls(const Backend& backend) {
  const std::optional<fs::path> cache = cache_folder();
  if (!cache) {
    return;
  }
  uint64_t setting = stable_hash(backend.hardware());
  if (const fs::path kernels = library_folder() / "backends" / (backend.name() + ".so");
      fs::exists(kernels)) {
    setting = stable_hash(read_file(kernels), setting);
  }
  file_ = *cache / "checked" / hex(setting);
  // A line is the key of a call that has passed, or "failed OP ROUTE".
  std::ifstream lines(file_);
  for (std::string word, op, route; lines >> word;) {
    if (word != "failed") {
      passed_.insert(word);
    } else if (std::getline(lines >> op >> std::ws, route)) {
      failed_.emplace(op, route);
    }
  }
}

bool CheckedCalls::has_passed(const OpCall& call, const Route& route) const {
  return passed_.contains(key_of(call, route));
}

void CheckedCalls::add_passed(const OpCall& call, const Route& route) {
  append(*passed_.insert(key_of(call, route)).first);
}

bool CheckedCalls::add_failed(const std::string& op, const Route& route) {
  failed_.emplace(op, route.name);
  return append(fmt::format("failed {} {}", op, route.name));
}

bool CheckedCalls::append(const std::string& line) const {
  std::error_code is_no_error;
  fs::create_directories(file_.parent_path(), is_no_error);
  return static_cast<bool>(std::ofstream(file_, std::ios::app) << line + '\n' << std::flush);
}

}  // namespace sidelight
