#include "base/shared_library.hpp"

#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>

#include <list>

#include "base/error.hpp"

namespace sidelight {

fs::path library_folder() {
  return boost::dll::program_location().parent_path().parent_path() / "lib" / "sidelight";
}

void* load_function(const fs::path& library, const char* name) {
  // Never destroyed: threads and exit handlers of a library may outlive any owner.
  static auto& loaded = *new std::list<boost::dll::shared_library>;
  try {
    loaded.emplace_back(fs::absolute(library), boost::dll::load_mode::rtld_now);
  } catch (const std::system_error& error) {
    throw InputError("cannot load {}: {}", library.string(), error.what());
  }
  if (!loaded.back().has(name)) {
    throw InputError("{} does not export {}, so it was not built for Sidelight", library.string(), name);
  }
  return reinterpret_cast<void*>(&loaded.back().get<void()>(name));
}

}  // namespace sidelight
