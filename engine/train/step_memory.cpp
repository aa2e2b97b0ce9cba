#include "train/step_memory.hpp"

#include <fmt/format.h>

#include <bit>
#include <numeric>

#include "base/text.hpp"

namespace sidelight {
namespace {

/// Throws InputError if the manifest does not allow that batch.
bool fits(const Experiment& experiment, const Compute& compute, int64_t rows) {
  const Experiment changed(parse_manifest(format_manifest(experiment.settings().resolved()), "the manifest",
                                          {fmt::format("train.batch_size={}", rows)}),
                           WeightsUse::if_available);
  try {
    return plan_step(changed, compute).plan.total_bytes() <= compute.memory_limit;
  } catch (const InputError&) {
    throw;
  } catch (const Error&) {
    // A GPU's libraries have no kernels for tensors past some size.
    return false;
  }
}

/// 0 if there is none. One more row for each rank does not fit.
int64_t largest_batch(const Experiment& experiment, const Compute& compute) {
  const int64_t ranks = compute.backend.ranks().count;
  const int64_t refused = experiment.train.batch.rows();
  int64_t largest = 0;
  int64_t low = 0;
  // From a power of two, so that the batches that are tried do not depend on the one that was refused.
  auto high = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(refused / ranks)));
  while (low + 1 < high) {
    const int64_t rows_of_a_rank = std::midpoint(low, high);
    const int64_t rows = rows_of_a_rank * ranks;
    try {
      const bool does_fit = fits(experiment, compute, rows);
      (does_fit ? low : high) = rows_of_a_rank;
      largest = does_fit ? rows : largest;
    } catch (const InputError&) {
      (rows < refused ? low : high) = rows_of_a_rank;
    }
  }
  return largest;
}

const char* limit_in_words(const Experiment& experiment, const Compute& compute) {
  if (compute.memory_limit == experiment.train.memory_limit) {
    return "train.memory_limit allows";
  }
  return compute.backend.is_gpu() ? "the GPU has" : "this machine can spare";
}

}  // namespace

std::string explain_lack_of_memory(const Experiment& experiment, const Compute& compute, size_t bytes) {
  const int64_t largest = largest_batch(experiment, compute);
  return fmt::format(
      "is {}, at which a step needs {}, but {} only {}, and recomputing activations does not close the gap; "
      "{}",
      experiment.train.batch.rows(), format_bytes(bytes), limit_in_words(experiment, compute),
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
    if (const int64_t largest = largest_batch(experiment, compute); largest > 0) {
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
