#include "train/step_memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "base/text.hpp"

namespace sidelight {
namespace {

constexpr const char* no_batch_fits = "no batch fits, so make the images or the networks smaller";
/// A step that needs this many times the limit is refused without a search.
constexpr size_t far_too_large = 16;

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
  // These all count the rows of one rank. From a power of two, the batches that are tried do not depend on
  // the one that was refused.
  const int64_t ranks = compute.backend.ranks().count;
  const int64_t refused = experiment.train.batch.rows() / ranks;
  const auto ceiling = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(refused)));
  int64_t largest = 0;
  const auto is_small_enough = [&](int64_t rows) {
    try {
      const bool does_fit = fits(experiment, compute, rows * ranks);
      largest = does_fit ? rows : largest;
      return does_fit;
    } catch (const InputError&) {
      return rows < refused;
    }
  };
  for (int64_t low = 0;;) {
    for (int64_t high = ceiling; low + 1 < high;) {
      const int64_t rows = std::midpoint(low, high);
      (is_small_enough(rows) ? low : high) = rows;
    }
    // A larger batch can need less, because a small one's views are convolved together.
    const std::array larger{low * 5 / 4, low * 3 / 2, low * 2};
    const auto next = std::ranges::find_if(
        larger, [&](int64_t rows) { return rows > low + 1 && rows < ceiling && is_small_enough(rows); });
    if (next == larger.end()) {
      return largest * ranks;
    }
    low = *next;
  }
}

const char* limit_in_words(const Experiment& experiment, const Compute& compute) {
  if (compute.memory_limit == experiment.train.memory_limit) {
    return "train.memory_limit allows";
  }
  return compute.backend.is_gpu() ? "the GPU has" : "this machine can spare";
}

size_t weight_bytes(const Experiment& experiment, const Compute& compute) {
  size_t bytes = 0;
  for (const StateDeclaration& state : experiment.model.states()) {
    bytes += TensorType{compute.real, state.shape}.bytes();
  }
  return bytes;
}

std::string describe_gap(const Experiment& experiment, const Compute& compute, const StepPlan& step) {
  const std::string obstacle = step.norm_across_images.empty()
                                   ? ", nor does running the batch in parts"
                                   : fmt::format(
                                         ". The batch cannot run in parts, as it can with a transformer, "
                                         "because the batch norm in {} needs all images at once",
                                         step.norm_across_images);
  return fmt::format(
      "is {}, at which a step needs {}, but {} only {}, and recomputing activations does not close the "
      "gap{}; ",
      experiment.train.batch.rows(), format_bytes(step.plan.total_bytes()),
      limit_in_words(experiment, compute), format_bytes(compute.memory_limit), obstacle);
}

/// With one more plan at most, where largest_batch() takes a dozen. Activations grow as the batch does.
std::string suggest_batch(const Experiment& experiment, const Compute& compute, const Plan& plan) {
  if (plan.state_bytes() >= compute.memory_limit) {
    return no_batch_fits;
  }
  const int64_t ranks = compute.backend.ranks().count;
  const size_t row_bytes = plan.memory().arena_bytes / (experiment.train.batch.rows() / ranks) + 1;
  const int64_t rows =
      ranks * static_cast<int64_t>(std::bit_floor((compute.memory_limit - plan.state_bytes()) / row_bytes));
  const char* otherwise = "`sidelight check` finds the largest batch that fits, if any";
  try {
    return fits(experiment, compute, rows)
               ? fmt::format("a batch of {} fits, and `sidelight check` finds the largest that does", rows)
               : otherwise;
  } catch (const InputError&) {
    return otherwise;
  }
}

}  // namespace

void need_room_for_weights(const Experiment& experiment, const Compute& compute) {
  const size_t bytes = weight_bytes(experiment, compute);
  if (bytes > compute.memory_limit) {
    experiment.settings().refuse(
        "encoder", fmt::format("and the method need {} of memory for their weights alone, but {} only {}; no "
                               "batch fits, so make the networks smaller",
                               format_bytes(bytes), limit_in_words(experiment, compute),
                               format_bytes(compute.memory_limit)));
  }
}

std::string explain_lack_of_memory(const Experiment& experiment, const Compute& compute,
                                   const StepPlan& step) {
  const int64_t largest =
      weight_bytes(experiment, compute) > compute.memory_limit ? 0 : largest_batch(experiment, compute);
  return describe_gap(experiment, compute, step) +
         (largest > 0 ? fmt::format("the largest batch that fits is {}", largest) : no_batch_fits);
}

StepPlan plan_step_that_fits(const Experiment& experiment, const Compute& compute) {
  need_room_for_weights(experiment, compute);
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
    experiment.settings().refuse(
        key, bytes / far_too_large > compute.memory_limit
                 ? describe_gap(experiment, compute, *step) + suggest_batch(experiment, compute, step->plan)
                 : explain_lack_of_memory(experiment, compute, *step));
  }
  return std::move(*step);
}

}  // namespace sidelight
