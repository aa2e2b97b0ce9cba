#include "base/accents.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <memory>

#include "base/encoding.hpp"

namespace sidelight {
namespace {

std::string normalised(std::string_view text, utf8proc_option_t form) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) {
    return std::string(text);
  }
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t length =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes, form);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(bytes, std::free);
  return length < 0 ? std::string(text) : std::string(reinterpret_cast<const char*>(bytes), length);
}

bool has_two_spellings(std::string_view text) {
  return composed(text) != normalised(text, UTF8PROC_DECOMPOSE);
}

}  // namespace

std::string composed(std::string_view text) {
  return normalised(text, UTF8PROC_COMPOSE);
}

std::string folded(std::string_view text) {
  const auto form = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD);
  return lower_case(normalised(text, form));
}

std::string DiskSpellings::of(const fs::path& root, std::string_view path) {
  std::error_code error;
  if (!has_two_spellings(path) || fs::exists(root / path, error)) {
    return std::string(path);
  }
  fs::path found;
  for (const fs::path& part : fs::path(path)) {
    const fs::path folder = root / found;
    if (!has_two_spellings(part.native()) || fs::exists(folder / part, error)) {
      found /= part;
      continue;
    }
    const auto [names, is_new] = folders_.try_emplace(folder);
    if (is_new) {
      for (const fs::directory_entry& entry : fs::directory_iterator(folder.empty() ? "." : folder, error)) {
        const std::string name = entry.path().filename();
        names->second.emplace(composed(name), name);
      }
    }
    const auto name = names->second.find(composed(part.native()));
    found /= name == names->second.end() ? part.native() : name->second;
  }
  return found;
}

}  // namespace sidelight
