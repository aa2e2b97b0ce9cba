#pragma once

#include "program.hpp"

namespace sidelight::testing {

/// The program whose cuda backend is build/emulated/VARIANT's. While it lives, first runs remember their
/// check in a scratch folder.
class EmulatedProgram {
 public:
  explicit EmulatedProgram(const std::string& variant = "cuda");

  Outcome run(const Words& arguments) const;
  /// Adds `--device cuda`, fails the test unless the status is that, and returns the output.
  std::string on_gpu(Words arguments, int status = 0) const;
  Outcome run_on_ranks(int ranks, int gpus, const Words& arguments) const;
  /// As on_gpu(), with a GPU for each rank.
  std::string on_gpus(int ranks, Words arguments) const;

 private:
  fs::path executable() const;

  std::string variant_;
  ScratchFolder cache_;
  ScopedVariable cache_home_{"XDG_CACHE_HOME", cache_.path().string()};
  ScopedVariable own_cache_{"SIDELIGHT_CACHE", std::nullopt};
};

/// Of each step.
std::vector<double> losses_of(const fs::path& run);

}  // namespace sidelight::testing
