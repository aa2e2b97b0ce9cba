#include "experiment/label_checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/random.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

class LabelCheck {
 public:
  LabelCheck(const EvaluationSettings& evaluation, const Settings& settings, const DataSets& data)
      : evaluation_(evaluation), settings_(settings), data_(data), table_(key_in("eval", evaluation.name)) {}

  std::vector<std::string> run() {
    const auto fit = labelled_set("fit", evaluation_.fit);
    const auto score = labelled_set("score", evaluation_.score);
    const auto validate = labelled_set("validate", evaluation_.validate);
    if (fit == nullptr) {
      return {};
    }
    check_fit_set(*fit);
    check_label_columns(*fit);
    if (score != nullptr) {
      compare("score", evaluation_.score, *score, *fit);
    }
    if (validate != nullptr) {
      compare("validate", evaluation_.validate, *validate, *fit);
    }
    if (evaluation_.fit == evaluation_.score) {
      warn("is scored on the images that it is fitted on");
    } else if (evaluation_.validate == (evaluation_.folds > 0 ? evaluation_.fit : evaluation_.score)) {
      warn("is scored on the images that it is validated on");
    }
    return warnings_;
  }

 private:
  void warn(const char* fault) {
    warnings_.push_back(fmt::format("{} {}, so its accuracies will be too high", table_, fault));
  }

  /// Null if the set is absent, or there is none.
  std::shared_ptr<const ImageSet> labelled_set(const char* role, const std::string& name) const {
    std::shared_ptr<const ImageSet> set = name.empty() ? nullptr : data_.open_if_present(name);
    if (set != nullptr && !set->has_labels()) {
      settings_.refuse(key_in(table_, role),
                       fmt::format("is data.{}, which has no labels; put each image in a folder named after "
                                   "its class, or fill each of a table's label cells, or choose another set",
                                   name));
    }
    return set;
  }

  void check_fit_set(const ImageSet& fit) const {
    const std::set<std::string> known = labels_in_use(fit);
    if (known.empty()) {
      settings_.refuse(table_ + ".fit",
                       fmt::format("is data.{}, in which no image has a label", evaluation_.fit));
    }
    if (known.size() < 2 && !fit.is_multi_label()) {
      settings_.refuse(table_ + ".fit",
                       fmt::format("is data.{}, whose only class is '{}'; a classifier needs two",
                                   evaluation_.fit, *known.begin()));
    }
    if (evaluation_.folds == 0) {
      return;
    }
    if (const int64_t groups = std::ranges::max(number_groups(fit)) + 1; groups < evaluation_.folds) {
      settings_.refuse(table_ + ".folds",
                       fmt::format("is {}, but data.{} has only {} groups or images; lower it",
                                   evaluation_.folds, evaluation_.fit, groups));
    }
  }

  void check_label_columns(const ImageSet& fit) {
    Settings settings = settings_;
    const std::set<std::string> known = labels_in_use(fit);
    const auto columns = settings.get("data." + evaluation_.fit + ".label_columns", sl::Texts());
    for (const std::string& column : columns.list()) {
      if (!known.contains(column)) {
        warnings_.push_back(
            fmt::format("{}: no image of data.{} has the label {}, so the classifier leaves it out", table_,
                        evaluation_.fit, column));
      }
    }
  }

  void compare(const char* role, const std::string& name, const ImageSet& set, const ImageSet& fit) {
    if (set.is_multi_label() != fit.is_multi_label()) {
      settings_.refuse(
          key_in(table_, role),
          fmt::format("is data.{}, but only one of that and data.{} has several labels an image; give "
                      "both the same `label_columns` or `label_separator`",
                      name, evaluation_.fit));
    }
    const std::set<std::string> known = labels_in_use(fit);
    const std::set<std::string> used = labels_in_use(set);
    std::vector<std::string> unknown;
    std::ranges::set_difference(used, known, std::back_inserter(unknown));
    if (unknown.empty()) {
      return;
    }
    if (unknown.size() == used.size()) {
      settings_.refuse(
          key_in(table_, role),
          fmt::format("shares no class name with data.{}: '{}' is not among {}; rename the classes",
                      evaluation_.fit, unknown[0], join({known.begin(), known.end()})));
    }
    warnings_.push_back(
        fmt::format("{}: data.{} has no images of {}, so those of data.{} will count as wrong", table_,
                    evaluation_.fit, join(unknown), name));
  }

  const EvaluationSettings& evaluation_;
  const Settings& settings_;
  const DataSets& data_;
  std::string table_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::set<std::string> labels_in_use(const ImageSet& set) {
  std::set<std::string> names;
  for (int64_t index = 0; index < set.size(); ++index) {
    for (std::string& name : set.labels(index)) {
      names.insert(std::move(name));
    }
  }
  return names;
}

std::string label_digest(const ImageSet& set) {
  uint64_t digest = 0;
  for (int64_t index = 0; index < set.size(); ++index) {
    // A sum, so that the order does not count.
    digest +=
        stable_hash(fmt::format("{}\n{}\n{}", set.name(index), set.group(index), join(set.labels(index))));
  }
  return fmt::format("{:016x}", digest);
}

std::vector<std::string> check_labels(const EvaluationSettings& evaluation, const Settings& settings,
                                      const DataSets& data) {
  return LabelCheck(evaluation, settings, data).run();
}

}  // namespace sidelight
