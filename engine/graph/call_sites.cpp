#include "graph/call_sites.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <utility>

#include "base/files.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

constexpr std::string_view mark_start = " {site ";

thread_local CallSites* open_sites = nullptr;

Dl_info library_at(const void* address) {
  Dl_info library{};
  dladdr(address, &library);
  return library;
}

std::string output_of(const std::string& command) {
  std::string output;
  // NOLINTNEXTLINE(bugprone-command-processor,cert-env33-c): its one name is quoted.
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(command.c_str(), "re"), pclose);
  for (int letter = 0; pipe && (letter = std::fgetc(pipe.get())) != EOF;) {
    output += static_cast<char>(letter);
  }
  return output;
}

/// The innermost that is the plugin's own, and not the SDK's or the standard library's. Empty if unknown.
std::string source_line(const std::string& library, const std::vector<size_t>& offsets) {
  std::string quoted;
  for (const char letter : library) {
    quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
  }
  const std::string lines =
      output_of(fmt::format("addr2line -i -e '{}' {:#x} 2>/dev/null", quoted, fmt::join(offsets, " ")));
  for (const std::string& line : split(lines, '\n')) {
    const std::string place = line.substr(0, line.find(" (discriminator"));
    const fs::path file = place.substr(0, place.rfind(':'));
    const bool is_of_sdk = file.parent_path().filename() == "sidelight" && file.extension() == ".hpp";
    if (file != "??" && !place.ends_with('?') && !is_of_sdk && place.find("/c++/") == std::string::npos) {
      return place;
    }
  }
  return "";
}

}  // namespace

CallSites::CallSites() : outer_(std::exchange(open_sites, this)) {}

CallSites::~CallSites() {
  open_sites = outer_;
}

std::string CallSites::mark(const char* op, const std::string& plugin, void* caller) {
  if (open_sites == nullptr) {
    return "";
  }
  const Dl_info library = library_at(caller);
  if (library.dli_fname == nullptr || library.dli_fbase == library_at(mark_start.data()).dli_fbase) {
    return "";
  }
  Site site{op, plugin, library.dli_fname};
  std::array<void*, 64> stack{};
  const auto end = stack.begin() + backtrace(stack.data(), stack.size());
  for (auto frame = std::find(stack.begin(), end, caller);
       frame != end && library_at(*frame).dli_fbase == library.dli_fbase; ++frame) {
    // A return address may belong to the next line already.
    site.offsets.push_back(static_cast<char*>(*frame) - static_cast<char*>(library.dli_fbase) - 1);
  }
  std::vector<Site>& sites = open_sites->sites_;
  const auto index = std::ranges::find(sites, site) - sites.begin();
  if (index == std::ssize(sites)) {
    sites.push_back(std::move(site));
  }
  return fmt::format("{}{}}}", mark_start, index);
}

std::string CallSites::explain(std::string message) {
  const Site* site = nullptr;
  bool is_gradient = false;
  for (size_t start = 0; open_sites != nullptr && (start = message.find(mark_start)) != std::string::npos;) {
    site = &open_sites->sites_.at(std::stoul(message.substr(start + mark_start.size())));
    message.erase(start, message.find('}', start) + 1 - start);
    is_gradient = message.substr(start).starts_with(" (backward)");
  }
  if (site == nullptr) {
    return message;
  }
  const std::string line = source_line(site->library, site->offsets);
  return fmt::format(
      "{}.\nThat is {}the {} that {} applies{}", message, is_gradient ? "the gradient of " : "", site->op,
      site->plugin.empty() ? site->library : site->plugin,
      line.empty() ? "; for its source line, build it with -g and install addr2line" : " at " + line);
}

}  // namespace sidelight
