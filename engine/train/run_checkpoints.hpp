#pragma once

#include <optional>

#include "train/checkpoint.hpp"
#include "train/run_folder.hpp"

namespace sidelight {

/// A run's newest checkpoint and the one before it. Whenever the process dies, one of them is whole.
class RunCheckpoints {
 public:
  explicit RunCheckpoints(RunFolder run) : run_(std::move(run)) {}

  /// The newest or, with a warning if that is damaged or missing, the previous one. Throws InputError if
  /// neither is whole. Writes nothing.
  Checkpoint open();
  /// Of the one that was opened or saved last.
  std::optional<int64_t> step() const { return step_; }

  /// If open() had to take the previous one, makes that the newest. Call it before save().
  void discard_damaged();
  /// Changes neither file if it throws Diverged, or the disk is full.
  void save(const StateStore& states, const RunPosition& position);
  /// Makes the previous one the newest, if it is whole.
  void step_back();

 private:
  RunFolder run_;
  std::optional<int64_t> step_;
  /// Known only for one that this process has read or written.
  std::optional<int64_t> previous_step_;
  bool is_newest_damaged_ = false;
};

}  // namespace sidelight
