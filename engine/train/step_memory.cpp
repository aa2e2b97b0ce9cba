#include "train/step_memory.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace sidelight {
namespace {

struct Trial {
  int64_t rows = 0;
  /// Nothing if it cannot be planned.
  std::optional<size_t> bytes;
};

/// Throws InputError if the manifest does not allow so small a batch.
Trial try_batch(const Experiment& experiment, const Compute& compute, int64_t rows) {
  const Experiment changed(parse_manifest(format_manifest(experiment.settings().resolved()), "the manifest",
                                          {fmt::format("train.batch_size={}", rows)}),
                           WeightsUse::if_available);
  try {
    return {rows, plan_step(changed, compute).plan.total_bytes()};
  } catch (const InputError&) {
    throw;
  } catch (const Error&) {
    // A GPU's libraries have no kernels for tensors past some size.
    return {rows};
  }
}

/// Memory is nearly linear in the batch, and planning for a GPU takes seconds, so this interpolates.
int64_t next_to_try(const Trial& low, const Trial& high, size_t limit, int64_t multiple, bool must_halve) {
  double share = 0.5;
  if (low.bytes && high.bytes && !must_halve) {
    share = static_cast<double>(limit - *low.bytes) / static_cast<double>(*high.bytes - *low.bytes);
  }
  const int64_t rows = low.rows + static_cast<int64_t>(share * static_cast<double>(high.rows - low.rows));
  return std::clamp(rows / multiple * multiple, low.rows + multiple, high.rows - multiple);
}

/// 0 if there is none. One more row for each rank does not fit.
int64_t largest_batch(const Experiment& experiment, const Compute& compute, Trial too_large) {
  const size_t limit = compute.memory_limit;
  const int64_t ranks = compute.backend.ranks().count;
  Trial low{.rows = 0, .bytes = 0};
  int64_t largest = 0;
  for (int round = 1; low.rows + ranks < too_large.rows; ++round) {
    const int64_t rows =
        next_to_try(low, too_large, limit, ranks, /*must_halve=*/round > 4 && round % 2 == 1);
    try {
      const Trial trial = try_batch(experiment, compute, rows);
      const bool fits = trial.bytes && *trial.bytes <= limit;
      (fits ? low : too_large) = trial;
      largest = fits ? rows : largest;
    } catch (const InputError&) {
      low = {rows};
    }
  }
  return largest;
}

}  // namespace

std::string explain_lack_of_memory(const Experiment& experiment, const Compute& compute, size_t bytes) {
  const int64_t rows = experiment.train.batch.rows();
  const int64_t largest = largest_batch(experiment, compute, {rows, bytes});
  return fmt::format("is {}, at which a step needs {}, but {} has only {}; {}", rows, format_bytes(bytes),
                     compute.backend.is_gpu() ? "the GPU" : "this machine",
                     format_bytes(compute.memory_limit),
                     largest > 0 ? fmt::format("the largest batch that fits is {}", largest)
                                 : "no batch fits, so make the images or the networks smaller");
}

StepPlan plan_step_that_fits(const Experiment& experiment, const Compute& compute) {
  const std::string key = "train.batch_size";
  const int64_t rows = experiment.train.batch.rows();
  std::optional<StepPlan> step;
  try {
    step = plan_step(experiment, compute);
  } catch (const InputError&) {
    throw;
  } catch (const Error& failure) {
    if (const int64_t largest = largest_batch(experiment, compute, {rows}); largest > 0) {
      experiment.settings().refuse(key, fmt::format("is {}, at which {}; the largest batch that fits is {}",
                                                    rows, failure.what(), largest));
    }
    throw;
  }
  if (const size_t bytes = step->plan.total_bytes(); bytes > compute.memory_limit) {
    experiment.settings().refuse(key, explain_lack_of_memory(experiment, compute, bytes));
  }
  return std::move(*step);
}

}  // namespace sidelight
