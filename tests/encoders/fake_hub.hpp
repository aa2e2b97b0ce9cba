#pragma once

#include "loopback_server.hpp"

namespace sidelight::testing {

/// A hub with the model "lab/net" on loopback, and an empty cache, which the HF_ variables name meanwhile.
/// Like the real one, it redirects the download of a large file to another server.
class FakeHub {
 public:
  LoopbackServer server;
  LoopbackServer store;
  ScratchFolder home;

  /// Adds a commit, in which `files` are all the files, and moves the branch `main` to it.
  void publish(const std::string& commit, const std::map<std::string, std::string>& files);
  fs::path cached_model() const { return home / "hub/models--lab--net"; }

 private:
  ScopedVariable endpoint_{"HF_ENDPOINT", server.url() + "/"};
  ScopedVariable home_{"HF_HOME", home.path().string()};
  ScopedVariable cache_{"HF_HUB_CACHE", std::nullopt};
  ScopedVariable old_cache_{"HUGGINGFACE_HUB_CACHE", std::nullopt};
  ScopedVariable offline_{"HF_HUB_OFFLINE", std::nullopt};
  ScopedVariable token_{"HF_TOKEN", std::nullopt};
  ScopedVariable old_token_{"HUGGING_FACE_HUB_TOKEN", std::nullopt};
  ScopedVariable token_file_{"HF_TOKEN_PATH", std::nullopt};
  ScopedVariable no_token_{"HF_HUB_DISABLE_IMPLICIT_TOKEN", std::nullopt};
};

}  // namespace sidelight::testing
