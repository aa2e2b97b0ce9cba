#include "base/shared_library.hpp"

#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>

#include <list>
#include <mutex>

#include "base/error.hpp"

namespace sidelight {

namespace {

/// The loader's reason, and what to do about the usual ones.
std::string explain_failure(const std::string& reason) {
  const auto has = [&](const char* words) { return reason.find(words) != std::string::npos; };
  if (has("undefined symbol")) {
    return reason + ". It uses a function or variable that nothing defines; define it, or link its library";
  }
  if (has("cannot open shared object file")) {
    return reason +
           ". It needs a library that is missing; install that, or add its folder to LD_LIBRARY_PATH";
  }
  if (has("version `")) {
    return reason + ". It needs newer system libraries; rebuild it here, or with -static-libstdc++";
  }
  return reason;
}

}  // namespace

fs::path library_folder() {
  return fs::canonical(boost::dll::this_line_location()).parent_path();
}

void* load_function(const fs::path& library, const char* name) {
  // Never destroyed: threads and exit handlers of a library may outlive any owner.
  static auto& loaded = *new std::list<boost::dll::shared_library>;
  static std::mutex lock;
  const std::scoped_lock held(lock);
  try {
    loaded.emplace_back(fs::absolute(library), boost::dll::load_mode::rtld_now);
  } catch (const std::system_error& error) {
    throw InputError("cannot load {}: {}", library.string(), explain_failure(error.what()));
  }
  if (!loaded.back().has(name)) {
    throw InputError("{} does not export {}, so it was not built for Sidelight", library.string(), name);
  }
  return reinterpret_cast<void*>(&loaded.back().get<void()>(name));
}

}  // namespace sidelight
