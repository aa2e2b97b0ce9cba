#include "train/run_checkpoints.hpp"

#include <utility>

#include "base/context.hpp"
#include "base/file_replacement.hpp"

namespace sidelight {

Checkpoint RunCheckpoints::open() {
  std::string faults;
  for (const fs::path& file : {run_.checkpoint(), run_.previous_checkpoint()}) {
    try {
      Checkpoint checkpoint(file);
      step_ = checkpoint.position().step;
      is_newest_damaged_ = !faults.empty();
      if (is_newest_damaged_) {
        remark("warning: {}Using {}, from step {}.", faults, file.string(), *step_);
      }
      return checkpoint;
    } catch (const DamagedCheckpoint& fault) {
      faults += fmt::format("{}.\n", fault.what());
    }
  }
  throw InputError("{}The run has no checkpoint left; restore one from a copy, or train into another folder",
                   faults);
}

void RunCheckpoints::discard_damaged() {
  if (std::exchange(is_newest_damaged_, false)) {
    rename_durably(run_.previous_checkpoint(), run_.checkpoint());
  }
}

void RunCheckpoints::save(const StateStore& states, const RunPosition& position) {
  write_checkpoint(run_.next_checkpoint(), states, position);
  if (step_ && fs::exists(run_.checkpoint())) {
    rename_durably(run_.checkpoint(), run_.previous_checkpoint());
    previous_step_ = step_;
  }
  rename_durably(run_.next_checkpoint(), run_.checkpoint());
  step_ = position.step;
}

void RunCheckpoints::step_back() {
  if (!previous_step_) {
    try {
      previous_step_ = Checkpoint(run_.previous_checkpoint()).position().step;
    } catch (const InputError&) {
      return;
    }
  }
  rename_durably(run_.previous_checkpoint(), run_.checkpoint());
  step_ = std::exchange(previous_step_, std::nullopt);
}

}  // namespace sidelight
