#include "formats/codec_module.hpp"

#include <map>
#include <mutex>

#include "base/error.hpp"
#include "base/shared_library.hpp"

namespace sidelight {
namespace {

using ModuleEntry = decltype(&sidelight_open_image);

/// Null if there is no such module.
ModuleEntry entry_of(std::string_view module) {
  static std::mutex lock;
  static std::map<std::string, ModuleEntry, std::less<>> entries;
  const std::scoped_lock held(lock);
  if (const auto found = entries.find(module); found != entries.end()) {
    return found->second;
  }
  const fs::path library = library_folder() / SIDELIGHT_CODEC_FOLDER / (std::string(module) + ".so");
  const auto entry = fs::exists(library)
                         ? reinterpret_cast<ModuleEntry>(load_function(library, "sidelight_open_image"))
                         : nullptr;
  entries.emplace(module, entry);
  return entry;
}

}  // namespace

bool has_codec_module(std::string_view module) {
  return entry_of(module) != nullptr;
}

std::unique_ptr<ImageReader> open_with_module(std::string_view module, std::string_view format,
                                              InputFile file, const std::string& axes) {
  const ModuleEntry entry = entry_of(module);
  if (entry == nullptr) {
    throw InputError(
        "{} is a {} file, whose reader the slim archive leaves out; use the full archive, sidelight.tar.xz, "
        "or a pack that it has made with `sidelight data pack`",
        file.path().string(), format);
  }
  std::unique_ptr<ImageReader> opened;
  entry(std::move(file), axes, opened);
  return opened;
}

}  // namespace sidelight
