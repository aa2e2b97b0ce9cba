#include "api/fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/detail/manifests.hpp"
#include "api/encoder.hpp"
#include "base/numbers.hpp"
#include "base/path_pattern.hpp"
#include "base/text.hpp"
#include "data/rows/row_set.hpp"
#include "experiment/label_checks.hpp"
#include "report/csv_table.hpp"
#include "train/run_folder.hpp"

namespace sidelight {
namespace {

/// The manifest of a fit, which grows as the images and weights are looked at. The user's keys stay on top.
class FitManifest {
 public:
  explicit FitManifest(const FitRequest& request) {
    source_.overrides = request.overrides;
    add_set("main", request.images);
    if (!request.side.name.empty() || request.side.given) {
      add_set("side", request.side);
    }
    add("encoder.weights", path_as_value(request.weights));
    add("train.batch_size", "16");
    const Manifest given = load(source_);
    for (const auto& [key, entry] : given.entries) {
      given_.insert(key);
    }
    if (is_given("data.side")) {
      add("data.side.ratio", "0");
    }
  }

  bool is_given(const std::string& key) const { return given_.contains(key); }
  /// Unless the user has given that key.
  void add(const std::string& key, const std::string& value) {
    if (!is_given(key)) {
      source_.text += fmt::format("{} = {}\n", key, value);
    }
  }
  const ManifestSource& source() const { return source_; }

  /// Without its evaluations, which need keys that are not known yet.
  Manifest so_far() const {
    Manifest manifest = load(source_);
    erase_entry(manifest, "eval");
    erase_entry(manifest, "lens");
    return manifest;
  }

 private:
  void add_set(const std::string& name, const ImageSource& images) {
    if (images.given) {
      source_.images[name] = images.given;
    } else if (!fs::exists(expand_home(images.name)) && !is_pattern(expand_home(images.name))) {
      throw InputError("{} does not exist; give a folder of images or a table", images.name);
    } else {
      add("data." + name + ".path", path_as_value(images.name));
    }
  }

  ManifestSource source_;
  std::set<std::string> given_;
};

/// The images' own proportions, in whole patches, at about the area that the weights know. More than 200
/// patches cost more than they give a classifier, but outlines gain from them.
Integers suitable_size(const Experiment& experiment, bool is_for_outlines) {
  const Integers known = experiment.weights.input_size().value_or(
      Integers{experiment.data.shape().height, experiment.data.shape().width});
  const int64_t patch = experiment.model.patch_size();
  const auto step = static_cast<double>(patch > 0 ? patch : std::clamp<int64_t>(known[0] / 7, 1, 32));
  const double cells = static_cast<double>(known[0] * known[1]) / (step * step);
  const double wanted = is_for_outlines ? cells : std::min(cells, 200.0);
  const double aspect = std::clamp(natural_format(experiment.data.source("main")).aspect, 0.125, 8.0);
  const auto side = [&](double ratio) {
    return static_cast<int64_t>(std::max(std::round(std::sqrt(wanted * ratio)), 1.0) * step);
  };
  return {side(1 / aspect), side(aspect)};
}

/// Labels such as 0.37 and 12.5 are measurements. Whole numbers may be classes, unless there are a great
/// many.
bool are_measurements(const std::set<std::string>& labels, int64_t images) {
  const auto are_all = [&](auto parse) {
    return std::ranges::all_of(labels, [&](const std::string& label) { return parse(label).has_value(); });
  };
  const bool are_numbers = are_all([](const std::string& label) {
    return parse_number(label) ? parse_number(label) : parse_number(label, ',');
  });
  return are_numbers && labels.size() > 10 && (!are_all(parse_integer) || 2 * std::ssize(labels) > images);
}

/// Scores on the set's own test split if it has one, and else by folds.
void add_scoring(FitManifest& manifest, const Experiment& experiment) {
  if (manifest.is_given("eval.fit.score")) {
    return;
  }
  const std::vector<std::string>& splits = experiment.data.source("main").rows()->mixed_splits;
  if (std::ranges::count(splits, "test") > 0 && !manifest.is_given("eval.fit.folds")) {
    std::vector<std::string> others = splits;
    std::erase(others, "test");
    remark(
        "The images come with a test split, so that is scored, and the rest are fitted on; eval.fit.folds "
        "and data.main.split choose otherwise");
    manifest.add("data.main.split", format_value(sl::Texts(others)));
    manifest.add("data.test.like", "'main'");
    manifest.add("data.test.split", "'test'");
    manifest.add("eval.fit.score", "'test'");
    return;
  }
  const int64_t groups = std::ranges::max(number_groups(*experiment.data.open("main"))) + 1;
  manifest.add("eval.fit.folds", groups == 2 ? "2" : "3");
  manifest.add("eval.fit.stable_folds", "true");
}

/// Returns whether there is anything to predict.
bool add_evaluation(FitManifest& manifest, const Experiment& experiment) {
  const std::shared_ptr<const ImageSet> images = experiment.data.open("main");
  const std::set<std::string> labels = labels_in_use(*images);
  const bool is_other_kind =
      manifest.is_given("eval.fit.outlines") || manifest.is_given("eval.fit.regression");
  if (!is_other_kind && labels.size() < 2 && !manifest.is_given("eval.fit")) {
    return false;
  }
  add_scoring(manifest, experiment);
  manifest.add("eval.fit.choose_lens", "true");
  if (is_other_kind) {
    return true;
  }
  Settings settings = experiment.settings();
  if (!settings.get("data.main.exact_labels", false) && are_measurements(labels, images->size())) {
    remark("The labels are taken as numbers to predict; data.main.exact_labels = true takes them as classes");
    manifest.add("eval.fit.regression",
                 format_value(settings.get<std::string>("data.main.columns.label", "label")));
    return true;
  }
  manifest.add("eval.fit.class_weights", "'balanced'");
  manifest.add("eval.fit.learning_curve", "true");
  manifest.add("eval.fit.metric", images->is_multi_label() ? "'auc'" : "'mean_per_class'");
  return true;
}

void write_ranking(const Context& context, const Run& run, const ImageSource& images) {
  const Encoder encoder(context, run);
  const std::vector<float> scores = encoder.unlike_side(context, images).values;
  const std::vector<std::string> names = encoder.names(context, images);
  Integers order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int64_t row) { return std::isnan(scores[row]); });
  std::ranges::stable_sort(order, std::greater(), [&](int64_t row) { return scores[row]; });
  std::vector<CsvRow> rows{{"name", "unlike_side"}};
  for (const int64_t row : order) {
    rows.push_back({names[row], scores[row]});
  }
  write_file_atomically(run.ranking_file(), csv_text(rows));
}

}  // namespace

Run fit(const Context& context, const FitRequest& request, const fs::path& out) {
  const ContextScope scope(context);
  FitManifest manifest(request);
  bool predicts = false;
  {
    Manifest so_far = RunFolder{out}.continuing(manifest.so_far());
    so_far.run_folder.clear();
    const Experiment experiment(std::move(so_far));
    manifest.add("data.main.size",
                 format_value(suitable_size(experiment, manifest.is_given("eval.fit.outlines"))));
    manifest.add("lens.fit_on", manifest.is_given("data.side") ? "'side'" : "'main'");
    predicts = add_evaluation(manifest, experiment);
  }
  evaluate_weights(context, manifest.source(), out);
  const Run run(out);
  if (!predicts) {
    write_ranking(context, run, request.images.given ? request.images : ImageSource{"main"});
  }
  return run;
}

}  // namespace sidelight
