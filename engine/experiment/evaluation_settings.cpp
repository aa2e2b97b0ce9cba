#include "experiment/evaluation_settings.hpp"

#include <fmt/format.h>

#include <sidelight/limits.hpp>

#include <algorithm>

#include "base/text.hpp"

namespace sidelight {
namespace {

/// The classes that at least one image has.
std::set<std::string> classes_in_use(const ImageSet& set) {
  std::set<std::string> names;
  for (int64_t index = 0; index < set.size(); ++index) {
    names.insert(set.classes()[set.label(index)]);
  }
  return names;
}

}  // namespace

std::vector<EvaluationSettings> read_evaluations(Settings& settings, const DataSets& data) {
  std::vector<EvaluationSettings> evaluations;
  const sl::Attributes set_name = sl::one_of(data.names());
  for (const std::string& name : settings.tables_in("eval")) {
    const std::string table = key_in("eval", name);
    EvaluationSettings evaluation{.name = name,
                                  .fit = settings.get<std::string>(table + ".fit", "main", set_name),
                                  .score = settings.required_text(table + ".score", set_name)};
    ProbeSettings& linear = evaluation.linear;
    linear.epochs = settings.get(table + ".linear.epochs", linear.epochs, sl::between(1, 1e6));
    linear.learning_rate =
        settings.get(table + ".linear.learning_rate", linear.learning_rate, {{"above", 0}, {"max", 100}});
    linear.is_unit = settings.get(table + ".linear.unit", linear.is_unit);

    KnnSettings& knn = evaluation.knn;
    knn.neighbours = settings.get(table + ".knn.neighbours", knn.neighbours, sl::at_least(1));
    knn.is_euclidean = settings.get<std::string>(table + ".knn.metric", "cosine",
                                                 sl::one_of({"cosine", "euclidean"})) == "euclidean";
    if (!knn.is_euclidean) {
      knn.temperature = settings.get(table + ".knn.temperature", knn.temperature, sl::at_least(0.002));
    }
    evaluations.push_back(evaluation);
  }
  return evaluations;
}

std::vector<std::string> check_labels(const EvaluationSettings& evaluation, const Settings& settings,
                                      const DataSets& data) {
  const std::string table = key_in("eval", evaluation.name);
  const auto labelled_set = [&](const char* role, const std::string& name) {
    std::shared_ptr<const ImageSet> set = data.open_if_present(name);
    if (set != nullptr && set->classes().empty()) {
      settings.refuse(
          key_in(table, role),
          fmt::format("is data.{}, which has no labels; put each image in a folder named after its "
                      "class, or choose another set",
                      name));
    }
    return set;
  };
  const auto fit = labelled_set("fit", evaluation.fit);
  const auto score = labelled_set("score", evaluation.score);
  if (fit == nullptr || score == nullptr) {
    return {};
  }

  const std::set<std::string> known = classes_in_use(*fit);
  const std::set<std::string> scored = classes_in_use(*score);
  if (known.size() < 2) {
    settings.refuse(table + ".fit",
                    fmt::format("is data.{}, whose only class is '{}'; a classifier needs two",
                                evaluation.fit, *known.begin()));
  }
  std::vector<std::string> unknown;
  std::ranges::set_difference(scored, known, std::back_inserter(unknown));
  if (unknown.size() == scored.size()) {
    settings.refuse(table + ".score",
                    fmt::format("shares no class name with data.{}: '{}' is not among {}; rename the classes",
                                evaluation.fit, unknown[0], join({known.begin(), known.end()})));
  }

  std::vector<std::string> warnings;
  if (!unknown.empty()) {
    warnings.push_back(fmt::format("{}: data.{} has no images of {}, so those of data.{} will count as wrong",
                                   table, evaluation.fit, join(unknown), evaluation.score));
  }
  if (evaluation.fit == evaluation.score) {
    warnings.push_back(table +
                       " is scored on the images that it is fitted on, so its accuracies will be too high");
  }
  return warnings;
}

}  // namespace sidelight
