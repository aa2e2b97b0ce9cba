// One model's folder in the Hugging Face cache, in the layout that Python's huggingface_hub keeps.
#pragma once

#include <functional>
#include <optional>

#include "base/files.hpp"

namespace sidelight {

bool is_commit(std::string_view revision);

/// Where `hf auth login` leaves the token. Empty if there is no home folder.
fs::path hub_token_file();

class HubCache {
 public:
  /// `model` is "owner/name". The place follows $HF_HUB_CACHE, $HF_HOME and $XDG_CACHE_HOME.
  explicit HubCache(const std::string& model);

  const fs::path& folder() const { return folder_; }

  /// Where a branch or tag pointed when it was last asked for.
  std::optional<std::string> commit_of(const std::string& reference) const;
  void set_commit(const std::string& reference, const std::string& commit) const;

  /// Where the file is or would be.
  fs::path path_of(const std::string& commit, const std::string& file) const;
  /// Calls `fill` unless content with that tag is there already. If it throws, nothing is kept.
  void add(const std::string& commit, const std::string& file, const std::string& tag,
           const std::function<void(AtomicFile&)>& fill) const;

  /// Whether the hub has said that the commit has no such file.
  bool is_known_absent(const std::string& commit, const std::string& file) const;
  void set_absent(const std::string& commit, const std::string& file) const;

 private:
  fs::path folder_;
};

}  // namespace sidelight
