#include "experiment/evaluation_kind.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sidelight {
namespace {

std::vector<const EvaluationKind*>& added_kinds() {
  static std::vector<const EvaluationKind*> kinds;
  return kinds;
}

}  // namespace

const MetricField& EvaluationKind::metric(std::string_view metric_name) const {
  const auto found = std::ranges::find(metrics, metric_name, &MetricField::name);
  if (found == metrics.end()) {
    throw InputError("there is no metric '{}'", metric_name);
  }
  return *found;
}

void add_evaluation_kind(const EvaluationKind& kind) {
  added_kinds().push_back(&kind);
}

const std::vector<const EvaluationKind*>& evaluation_kinds() {
  return added_kinds();
}

const EvaluationKind& evaluation_kind(std::string_view name) {
  const auto found = std::ranges::find(evaluation_kinds(), name, &EvaluationKind::name);
  if (found == evaluation_kinds().end()) {
    throw InputError("this version of Sidelight has no evaluation of the kind '{}'; upgrade it", name);
  }
  return **found;
}

const EvaluationKind& usual_evaluation_kind() {
  return evaluation_kind("classification");
}

}  // namespace sidelight
