// The one place that decides whether a command may write a file that the user names.
#pragma once

#include "api/inputs.hpp"
#include "experiment/experiment.hpp"

namespace sidelight {

struct OutputKind {
  const char* command;
  /// Such as ".csv". Empty for any.
  std::vector<std::string> endings;
  /// Whether a regular file is that command's earlier output.
  std::function<bool(const fs::path&)> is_ours;
};

/// Call it before the work. It creates the file's folder, or throws InputError: for a wrong ending, for a
/// run's own file, and unless it is forced, for a file that holds anything but earlier output of that kind.
void claim_output(const Destination& out, const OutputKind& kind);

/// Also refuses, forced or not, what the manifest reads, and a file that would join one of its sets.
void claim_output(const Destination& out, const OutputKind& kind, const Settings& settings,
                  const DataSets& data);

inline void claim_output(const Destination& out, const OutputKind& kind, const Experiment& experiment) {
  claim_output(out, kind, experiment.settings(), experiment.data);
}

}  // namespace sidelight
