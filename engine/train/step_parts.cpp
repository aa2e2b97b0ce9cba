#include "train/step_parts.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "runtime/call_cost.hpp"

namespace sidelight {
namespace {

/// In as few equal parts as fit, or else in those that need least. What the whole batch takes guides the
/// search.
std::optional<Plan> plan_in_parts(const Graph& step, const BatchRows& rows, const Compute& compute,
                                  size_t whole_bytes) {
  if (find_norm_across_images(step) != nullptr) {
    return std::nullopt;
  }
  const auto times_too_large = [&](size_t bytes) {
    return static_cast<double>(bytes) / static_cast<double>(compute.memory_limit);
  };
  std::optional<Plan> least;
  // A part's views may run one after another, and then need less than their rows suggest.
  double fewest = times_too_large(whole_bytes) / 2;
  for (int64_t parts = 2; parts <= rows.count; ++parts) {
    if (rows.count % parts != 0 || (static_cast<double>(parts) < fewest && parts < rows.count)) {
      continue;
    }
    Plan plan(run_in_parts(step, rows.inputs, parts), compute.backend,
              {.activations = compute.activations, .memory_limit = compute.memory_limit});
    if (plan.total_bytes() <= compute.memory_limit) {
      return plan;
    }
    if (plan.state_bytes() >= compute.memory_limit) {
      break;
    }
    // Each plan takes time, so numbers that are close together are not all tried.
    fewest = static_cast<double>(parts) * std::max(times_too_large(plan.total_bytes()), 1.25);
    if (!least || plan.total_bytes() < least->total_bytes()) {
      least = std::move(plan);
    }
  }
  return least;
}

/// For a step that cannot be planned whole. About a quarter of its values are held at once.
size_t guess_bytes(const Graph& step) {
  size_t bytes = 0;
  for (const Node& node : step.nodes) {
    bytes += node.call.outputs[0].bytes();
  }
  return bytes / 4;
}

}  // namespace

double work_in(const Plan& plan) {
  const std::vector<Node>& nodes = plan.graph().nodes;
  const auto work_between = [&](size_t first, size_t end) {
    double work = 0;
    for (size_t node = first; node < end; ++node) {
      work += work_of(nodes[node].call);
    }
    return work;
  };
  double work = work_between(0, nodes.size());
  for (const Loop& loop : plan.loops()) {
    work += static_cast<double>(plan.parts() - 1) * work_between(loop.first, loop.end);
  }
  return work;
}

Plan plan_within_limit(const Graph& step, const BatchRows& rows, const Compute& compute, bool prefers_whole) {
  const auto whole_within = [&](size_t limit) {
    return Plan(step, compute.backend, {.activations = compute.activations, .memory_limit = limit});
  };
  const auto fits = [&](const Plan& plan) { return plan.total_bytes() <= compute.memory_limit; };
  size_t whole_bytes = 0;
  try {
    Plan plain = whole_within(SIZE_MAX);
    if (fits(plain)) {
      return plain;
    }
    whole_bytes = plain.total_bytes();
  } catch (const InputError&) {
    throw;
  } catch (const Error&) {
    // A GPU's libraries have no kernels for tensors past some size.
    if (std::optional<Plan> parted = plan_in_parts(step, rows, compute, guess_bytes(step))) {
      return std::move(*parted);
    }
    throw;
  }
  Plan whole = whole_within(compute.memory_limit);
  std::optional<Plan> parted =
      fits(whole) && prefers_whole ? std::nullopt : plan_in_parts(step, rows, compute, whole_bytes);
  const bool takes_parts = parted && (fits(whole) ? fits(*parted) && work_in(*parted) < work_in(whole)
                                                  : parted->total_bytes() < whole.total_bytes());
  return takes_parts ? std::move(*parted) : std::move(whole);
}

}  // namespace sidelight
