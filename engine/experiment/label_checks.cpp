#include "experiment/label_checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/random.hpp"
#include "base/text.hpp"
#include "data/rows/spelling.hpp"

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
    return warnings_;
  }

 private:
  /// Null if the set is absent, or there is none.
  std::shared_ptr<const ImageSet> labelled_set(const char* role, const std::string& name) const {
    std::shared_ptr<const ImageSet> set = name.empty() ? nullptr : data_.open_if_present(name);
    if (set != nullptr && !set->has_labels()) {
      settings_.refuse(
          key_in(table_, role),
          fmt::format("is data.{}, which has no labels; put each image in a folder named after "
                      "its class, or name a table's column as `columns.label`, or choose another set",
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
                      "both the same `label_columns` or `label_separator`, and `multi_label = true`",
                      name, evaluation_.fit));
    }
    const std::set<std::string> known = labels_in_use(fit);
    const std::set<std::string> used = labels_in_use(set);
    std::set<std::string> known_keys;
    std::ranges::transform(known, std::inserter(known_keys, known_keys.end()), spelling_key);
    std::vector<std::string> unknown;
    std::ranges::copy_if(used, std::back_inserter(unknown),
                         [&](const std::string& label) { return !known_keys.contains(spelling_key(label)); });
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
