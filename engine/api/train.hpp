#pragma once

#include <optional>

#include "api/run.hpp"

namespace sidelight {

struct TrainRequest {
  /// Pauses after this many steps, without changing the schedule.
  std::optional<int64_t> stop_at;
  /// Runs op by op, and names the first that gives a non-finite value.
  bool debug = false;
  /// The tensors to write into the run's folder `dump`, with their gradients. Any implies `debug`.
  std::vector<std::string> dump;
};

/// Trains or resumes, then evaluates. The run is unfinished if it was paused.
Run train(const Context& context, const ManifestSource& manifest, const fs::path& out,
          const TrainRequest& request = {});

/// Subjects such as "steps", each with what the manifest makes of it.
using Facts = std::vector<std::pair<std::string, std::string>>;
/// Validates a manifest, and plans its step.
Facts check(const Context& context, const ManifestSource& manifest);

/// These two train several runs, and give their results to the Context's output. They return the run to go on
/// with, or nothing if they were stopped.
std::optional<Run> sweep(const Context& context, const ManifestSource& manifest,
                         const Destination& destination);
std::optional<Run> demo(const Context& context, const fs::path& out);

}  // namespace sidelight
