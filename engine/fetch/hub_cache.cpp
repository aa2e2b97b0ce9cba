#include "fetch/hub_cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "base/error.hpp"

namespace sidelight {
namespace {

/// `inside` Hugging Face's home folder, unless one of the variables names another place. Empty if there is no
/// home.
fs::path place_in_home(std::initializer_list<const char*> variables, const fs::path& inside) {
  std::vector<std::pair<const char*, fs::path>> places;
  for (const char* variable : variables) {
    places.emplace_back(variable, "");
  }
  places.insert(places.end(), {{"HF_HOME", inside},
                               {"XDG_CACHE_HOME", "huggingface" / inside},
                               {"HOME", ".cache/huggingface" / inside}});
  for (const auto& [variable, rest] : places) {
    if (const char* place = std::getenv(variable); place != nullptr && *place != '\0') {
      return rest.empty() ? expand_home(place) : expand_home(place) / rest;
    }
  }
  return {};
}

fs::path cache_root() {
  fs::path root = place_in_home({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, "hub");
  if (root.empty()) {
    throw InputError("there is no home folder to keep downloaded models in; set HF_HOME");
  }
  return root;
}

/// Waits for any other process that writes the same file, Python included.
class WriteLock {
 public:
  WriteLock(const fs::path& model_folder, const std::string& name) {
    const fs::path locks = model_folder.parent_path() / ".locks" / model_folder.filename();
    create_folder(locks);
    descriptor_ = ::open((locks / (name + ".lock")).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    // A file system without locks is no reason to refuse a download.
    ::flock(descriptor_, LOCK_EX);
  }
  WriteLock(const WriteLock&) = delete;
  WriteLock& operator=(const WriteLock&) = delete;
  ~WriteLock() { ::close(descriptor_); }

 private:
  int descriptor_;
};

}  // namespace

bool is_commit(std::string_view revision) {
  return revision.size() == 40 && revision.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

fs::path hub_token_file() {
  return place_in_home({"HF_TOKEN_PATH"}, "token");
}

HubCache::HubCache(const std::string& model) {
  std::string name = model;
  folder_ = cache_root() / ("models--" + name.replace(name.find('/'), 1, "--"));
}

std::optional<std::string> HubCache::commit_of(const std::string& reference) const {
  const fs::path file = folder_ / "refs" / reference;
  if (!fs::is_regular_file(file)) {
    return std::nullopt;
  }
  const std::string commit = read_file(file);
  return is_commit(commit) ? std::optional(commit) : std::nullopt;
}

void HubCache::set_commit(const std::string& reference, const std::string& commit) const {
  if (commit_of(reference) != commit) {
    const WriteLock lock(folder_, "refs");
    const fs::path file = folder_ / "refs" / reference;
    create_folder(file.parent_path());
    write_file_atomically(file, commit);
  }
}

fs::path HubCache::path_of(const std::string& commit, const std::string& file) const {
  return folder_ / "snapshots" / commit / file;
}

void HubCache::add(const std::string& commit, const std::string& file, const std::string& tag,
                   const std::function<void(AtomicFile&)>& fill) const {
  const WriteLock lock(folder_, tag);
  const fs::path blob = folder_ / "blobs" / tag;
  if (!fs::exists(blob)) {
    create_folder(blob.parent_path());
    AtomicFile output(blob);
    fill(output);
    output.commit();
  }
  const fs::path link = path_of(commit, file);
  if (fs::exists(link)) {
    return;
  }
  create_folder(link.parent_path());
  std::error_code error;
  fs::remove(link, error);  // It may be a link whose blob was deleted.
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
  if (error && !fs::copy_file(blob, link, error)) {
    throw InputError("cannot write {}: {}; set HF_HOME to another folder", link.string(), error.message());
  }
}

bool HubCache::is_known_absent(const std::string& commit, const std::string& file) const {
  return fs::exists(folder_ / ".no_exist" / commit / file);
}

void HubCache::set_absent(const std::string& commit, const std::string& file) const {
  create_folder(folder_ / ".no_exist" / commit);
  const OutputFile marker(folder_ / ".no_exist" / commit / file, OutputFile::Mode::replace);
}

}  // namespace sidelight
