#include "report/page/methods.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/encoding.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "formats/csv_records.hpp"
#include "report/page/key_figures.hpp"
#include "report/page/recorded_settings.hpp"
#include "train/provenance.hpp"

namespace sidelight {
namespace {

/// Such as "a, b and c".
std::string in_words(std::vector<std::string> parts) {
  if (parts.size() < 2) {
    return join(parts);
  }
  const std::string last = parts.back();
  parts.pop_back();
  return join(parts) + " and " + last;
}

class Methods {
 public:
  explicit Methods(const Subject& subject)
      : subject_(subject),
        results_(subject.runs[0].results.value()),
        settings_(subject.runs[0].folder),
        training_(read_provenance(subject.runs[0].folder)) {}

  std::string software() const {
    std::set<std::string> versions = training_.versions;
    if (!results_.version.empty()) {
      versions.insert(results_.version);
    }
    return fmt::format("Images were analysed with Sidelight{}.",
                       versions.empty() ? "" : " " + in_words({versions.begin(), versions.end()}));
  }

  std::string data() const {
    std::map<std::string, int64_t> sizes = training_.set_sizes;
    sizes.insert(results_.set_sizes.begin(), results_.set_sizes.end());
    std::vector<std::string> sets;
    for (const auto& [name, size] : sizes) {
      const std::string named = settings_.text("data." + name + ".dataset");
      sets.push_back(fmt::format("{} {} set had {} images{}", sets.empty() ? "The" : "the", name, size,
                                 named.empty() ? "" : " of " + named));
    }
    const std::string format =
        options_in("data.main", {"size", "channels", "samples", "resize", "normalise"});
    return (sets.empty() ? "" : in_words(sets) + ". ") + "All images were brought to one format" + format +
           ".";
  }

  std::string encoder() const {
    const bool is_pretrained = settings_.has("encoder.weights");
    return fmt::format("The encoder, {}{}, {} {}.", settings_.text("encoder.plugin"),
                       is_pretrained ? "" : options_in("encoder"),
                       subject_.was_trained() ? "started from" : "was not trained, and had",
                       is_pretrained ? weights_in("encoder") : "random weights");
  }

  std::string training() const {
    if (!subject_.was_trained()) {
      return "";
    }
    std::string text = fmt::format(
        "It was trained by the method {}{}{} for {} in batches of {}{}, with the optimiser {}{}.",
        settings_.text("method.plugin"), options_in("method"),
        settings_.has("teacher.weights") ? " from a teacher with " + weights_in("teacher") : "",
        results_.steps > 0 ? fmt::format("{} steps", results_.steps)
                           : settings_.text("train.epochs") + " epochs",
        settings_.text("train.batch_size"),
        settings_.trains_on_side()
            ? fmt::format(", about {:.3g}% of them side images", 100 * settings_.number("data.side.ratio"))
            : "",
        settings_.text("optimiser.name"),
        options_in("optimiser", {"learning_rate", "weight_decay", "schedule"}));
    for (const std::string& name : settings_.tables_in("regularizer")) {
      text += fmt::format(" The loss had the regularizer {}{}.", name, options_in("regularizer." + name));
    }
    if (settings_.has("lora")) {
      text += fmt::format(" The encoder was adapted by LoRA{}.", options_in("lora", {"rank"}));
    }
    if (settings_.has("train.start_from")) {
      text += " Training continued from the state of an earlier run.";
    }
    if (!training_.devices.empty()) {
      text +=
          fmt::format(" Training ran on {}.", in_words({training_.devices.begin(), training_.devices.end()}));
    }
    return text;
  }

  std::string lens() const {
    // Outlines do without the run's lens.
    const auto evaluations = subject_.evaluations();
    if (!settings_.has("lens") ||
        (!evaluations.empty() && std::ranges::none_of(evaluations, &EvaluationResult::has_lens))) {
      return "";
    }
    return fmt::format(
        "A lens, fitted without labels on {} images, pooled the features from the patches that were least "
        "like those.",
        settings_.has_side_lens() ? "the side" : "a sample of the main");
  }

  std::string evaluation(const EvaluationResult& result) const {
    const std::string table = "eval." + result.name;
    const PredictorKind predictor = result.predictors()[0];
    const bool is_by_folds = result.is_by_folds();
    const std::string groups =
        result.groups < result.images ? fmt::format(" in {} groups", result.groups) : "";
    std::string text = fmt::format(
        "A {} {}{} was ", predictor.title,
        result.classes.empty() ? "predictor" : fmt::format("classifier of {} classes", result.classes.size()),
        result.classes.empty() ? (settings_.has(table + ".outlines") ? " of outlines" : " of a number") : "");
    text += is_by_folds
                ? fmt::format("scored by {}-fold cross-validation on {} images of the {} set{}{}.",
                              settings_.text(table + ".folds"), result.images, settings_.text(table + ".fit"),
                              groups, groups.empty() ? "" : ", with each group in one fold")
                : fmt::format("fitted on the {} set and scored on {} images of the {} set{}.",
                              settings_.text(table + ".fit"), result.images, settings_.text(table + ".score"),
                              groups);
    const std::string overlap = settings_.text(table + ".overlap");
    if (subject_.was_trained() && settings_.text(table + (is_by_folds ? ".fit" : ".score")) == "main") {
      text += " The encoder had been trained on those images.";
    } else if (overlap == "any" || overlap == "unlabelled") {
      text += fmt::format(" Images that had been seen before were not left out{}.",
                          options_in(table, {"overlap"}));
    }
    if (result.has_validation_set()) {
      text += fmt::format(" Its settings were chosen on the {} set.", settings_.text(table + ".validate"));
    }
    if (settings_.text(table + ".class_weights") == "balanced") {
      text += " Each class had the same weight.";
    }
    if (!result.lensed.empty()) {
      text += " Whether to use the lens was chosen without the scored images.";
    }
    return text + score(result, predictor.name);
  }

  std::string seeds() const {
    std::vector<std::string> all;
    all.reserve(subject_.runs.size());
    for (const RunRecord& run : subject_.runs) {
      all.push_back(RecordedSettings(run.folder).text("seed"));
    }
    return fmt::format("The random {} {}.", all.size() > 1 ? "seeds were" : "seed was", in_words(all));
  }

  /// The engine knows no plugin, so a table beside it says which paper a setting comes from.
  std::string citations() const {
    const fs::path file = library_folder() / "papers.csv";
    const std::string text = fs::exists(file) ? read_file(file) : "";
    std::vector<std::string> titles;
    for (CsvRecords records(text, ',', file.string()); records.next();) {
      const std::vector<std::string>& row = records.cells();
      const std::string title = "“" + row.back() + "”";
      if (row.size() == 3 && has_setting(row[0], row[1]) && std::ranges::count(titles, title) == 0) {
        titles.push_back(title);
      }
    }
    return titles.empty() ? ""
                          : "The published methods that were used are described in " + in_words(titles) + ".";
  }

 private:
  /// Without a value, whether the key or table is there. Of weights, a part of their name on the hub.
  bool has_setting(const std::string& key, const std::string& value) const {
    if (name_of(key) == "weights") {
      return is_from_hub(table_of(key)) && lower_case(settings_.text(key)).find(value) != std::string::npos;
    }
    return settings_.has(key) && (value.empty() || settings_.text(key) == value);
  }

  /// A model's revision is a commit, and a file's is a longer digest.
  bool is_from_hub(const std::string& table) const {
    constexpr size_t commit_length = 40;
    const std::string name = settings_.text(table + ".weights");
    return settings_.text(table + ".revision").size() == commit_length && split(name, '/').size() == 2 &&
           !name.starts_with('.') && !name.starts_with('/');
  }

  std::string weights_in(const std::string& table) const {
    const std::string revision = settings_.text(table + ".revision").substr(0, 12);
    if (is_from_hub(table)) {
      return fmt::format("the pretrained weights {} (revision {})", settings_.text(table + ".weights"),
                         revision);
    }
    return "weights from a local file" + (revision.empty() ? "" : " (SHA-256 " + revision + "…)");
  }

  /// Such as " (depth = 18, stem = cifar)", of the named keys or else of all. Text that may be a path is left
  /// out.
  std::string options_in(const std::string& table, const std::vector<std::string>& wanted = {}) const {
    std::vector<std::string> options;
    for (const std::string& name : wanted.empty() ? settings_.keys_in(table) : wanted) {
      const std::string value = settings_.text(key_in(table, name));
      const bool is_numbers = value.find_first_not_of("0123456789.e+-[], ") == std::string::npos;
      if (name != "plugin" && !value.empty() && (is_numbers || is_plain_name(value))) {
        options.push_back(fmt::format("{} = {}", name, value));
      }
    }
    return options.empty() ? "" : " (" + join(options) + ")";
  }

  std::string score(const EvaluationResult& result, const std::string& predictor) const {
    const Numbers scores = subject_.scores(result.name, predictor, result.metric);
    std::string text = fmt::format(" The {} was {}", result.metric_title(), format_mean(scores));
    const std::string interval = span_of_intervals(subject_, result, predictor);
    const std::string resamples = settings_.text("eval." + result.name + ".bootstrap");
    if (scores.size() > 1) {
      text += " (mean and standard deviation over the seeds)";
    } else if (interval != "-") {
      text += fmt::format(" (95% interval {}, from the variance over {}bootstrap resamples of {})", interval,
                          resamples.empty() ? "" : resamples + " ",
                          result.groups < result.images ? "whole groups" : "the images");
    }
    if (result.has_lens()) {
      text += ", against " +
              format_mean(subject_.scores(result.name, predictor, result.metric, Features::plain)) +
              " without the lens";
    }
    return text +
           (result.warnings.empty() ? "." : ". [Explain here the warning beside this score's verdict.]");
  }

  const Subject& subject_;
  const Results& results_;
  RecordedSettings settings_;
  Provenance training_;
};

/// By their keys, since a setting's name may hold a path.
std::string comparison_in_words(const std::vector<Subject>& subjects, const Subject& leader,
                                const std::string& chosen_on) {
  constexpr size_t most_keys = 6;
  const RecordedSettings own(leader.runs[0].folder);
  std::set<std::string> keys;
  std::set<std::string> tables;
  for (const Subject& other : subjects) {
    if (!other.runs.empty()) {
      const RecordedSettings theirs(other.runs[0].folder);
      for (const std::string& key : own.differences_from(theirs)) {
        keys.insert(own.has(table_of(key)) == theirs.has(table_of(key)) ? key : table_of(key));
      }
    }
  }
  for (const std::string& key : keys) {
    tables.insert(split(key, '.')[0]);
  }
  const std::set<std::string>& named = keys.size() > most_keys ? tables : keys;
  const std::map<std::string, const char*> grounds{{"validate", "on the validation set"},
                                                   {"folds", "on folds of the set that was fitted on"},
                                                   {"score", "on the scored images themselves"}};
  return fmt::format("In all, {} {} were compared{}. What follows describes {}.", subjects.size(),
                     leader.is_setting ? "settings" : "runs",
                     named.empty() ? "" : ", which differed in " + in_words({named.begin(), named.end()}),
                     grounds.contains(chosen_on)
                         ? fmt::format("the one that scored highest {}", grounds.at(chosen_on))
                         : "the first");
}

}  // namespace

std::string methods_paragraph(const std::vector<Subject>& subjects, const Subject& leader) {
  const Methods methods(leader);
  std::vector<std::string> sentences{methods.software()};
  if (subjects.size() > 1) {
    const std::vector<Verdict> verdicts = judge_scores(subjects);
    sentences.push_back(
        comparison_in_words(subjects, leader, verdicts.empty() ? "" : verdicts[0].claim.chosen_on));
  }
  sentences.insert(sentences.end(), {methods.data(), methods.encoder(), methods.training(), methods.lens()});
  for (const EvaluationResult& evaluation : leader.evaluations()) {
    sentences.push_back(methods.evaluation(evaluation));
  }
  sentences.insert(sentences.end(), {methods.seeds(), methods.citations()});
  std::erase(sentences, "");
  return join(sentences, " ");
}

}  // namespace sidelight
