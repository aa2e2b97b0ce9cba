// A kept checkpoint is a run folder of its own, in the run's checkpoints/, so every command can use it.
#pragma once

#include "api/detail/session.hpp"
#include "train/metrics_log.hpp"

namespace sidelight {

/// The score that `train.checkpoint_best` goes by, for the log. Empty without that key.
NamedNumbers validate_for_best(const Session& session);

/// Keeps the run's checkpoint, which must hold the session's states, if the manifest asks for that step's.
void keep_checkpoint_if_due(const Session& session, const RunFolder& run, const RunPosition& position);

/// Keeps a finished run as it is, with its scores, before it trains on.
void keep_finished_run(const RunFolder& run, int64_t steps_per_epoch);

}  // namespace sidelight
