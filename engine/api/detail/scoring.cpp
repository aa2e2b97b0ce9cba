#include "api/detail/scoring.hpp"

#include <algorithm>

#include "base/context.hpp"
#include "base/encoding.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"
#include "lens/lens_file.hpp"
#include "report/page/encoder_views.hpp"
#include "report/page/mistakes.hpp"
#include "report/page/page.hpp"
#include "report/page/verdict.hpp"
#include "report/prediction_file.hpp"

namespace sidelight {
namespace {

void save_evaluation(const RunFolder& run, const Evaluation& evaluation) {
  const EvaluationResult& result = evaluation.result;
  create_folder(run.classifier(result.name).parent_path());
  if (evaluation.save) {
    evaluation.save(run.classifier(result.name));
  }
  for (const auto& [predictor, columns] : evaluation.predictions) {
    write_predictions(run.predictions(result.name, predictor), *evaluation.scored_images, columns,
                      evaluation.folds);
  }
}

/// A classifier of the earlier lens would take the new one's features and give wrong answers, so those go
/// first.
void replace_lens(const RunFolder& run, const Scoring& scoring) {
  if (fs::exists(run.lens())) {
    for (const Evaluation& evaluation : scoring.evaluations) {
      fs::remove(run.classifier(evaluation.result.name));
    }
  }
  if (scoring.features.lens.empty()) {
    fs::remove(run.lens());
  } else {
    write_lens(run.lens(), scoring.features.lens);
  }
}

/// The one that the run has recorded. The first release recorded none, and took the first by name.
std::string default_evaluation(const RunFolder& run, const std::vector<std::string>& names) {
  if (fs::exists(run.default_evaluation())) {
    std::string recorded(trim(read_file(run.default_evaluation())));
    if (std::ranges::count(names, recorded) > 0) {
      return recorded;
    }
  }
  const auto saved =
      std::ranges::find_if(names, [&](const std::string& name) { return fs::exists(run.classifier(name)); });
  return saved != names.end() ? *saved : names[0];
}

/// Before any classifier is added, so that none takes the place of the one in use.
void record_default_evaluation(const RunFolder& run) {
  if (const std::vector<std::string> names = Settings(run.read_manifest()).tables_in("eval");
      !names.empty()) {
    create_folder(run.evaluations());
    write_file_atomically(run.default_evaluation(), default_evaluation(run, names) + "\n");
  }
}

fs::path results_file(const RunFolder& run, const Scoring& scoring) {
  return scoring.is_interim ? run.interim_results() : run.results();
}

/// So that whichever write fails, each score that is left is of the manifest and the predictions beside it.
void withdraw_earlier_scores(const RunFolder& run, const Scoring& scoring) {
  Results kept = scoring.results;
  for (const Evaluation& evaluation : scoring.evaluations) {
    std::erase_if(kept.evaluations,
                  [&](const EvaluationResult& result) { return result.name == evaluation.result.name; });
  }
  if (scoring.is_interim || fs::exists(run.results())) {
    write_results(results_file(run, scoring), kept);
  }
  remove_report(run.report());
  fs::remove(run.ranking());
  for (const Evaluation& evaluation : scoring.evaluations) {
    for (const fs::path& file : run.all_predictions(evaluation.result.name)) {
      fs::remove(file);
    }
  }
}

void add_verdicts(Summary& summary, const std::vector<Verdict>& verdicts) {
  for (const Verdict& verdict : verdicts) {
    summary.verdicts.push_back({printable(verdict.headline), printable(verdict.detail)});
  }
}

void note_missing_pictures(Subject& subject, const std::string& reason) {
  subject.missing_pictures = "There are no pictures: " + reason;
  remark("warning: the report has no pictures of {}: {}", subject.name, reason);
}

/// Once the predictions are saved.
void add_worst_images(Subject& subject, const Experiment& experiment) {
  for (const EvaluationResult& evaluation : subject.evaluations()) {
    try {
      if (std::optional<Plot> plot = plot_worst_images(subject.runs[0].folder, evaluation, experiment)) {
        subject.worst_images[evaluation.name] = std::move(*plot);
      }
    } catch (const InputError& reason) {
      remark("warning: the report does not show the mistakes of eval.{}: {}", evaluation.name, reason.what());
    }
  }
}

}  // namespace

Scoring::Scoring(const Session& session, const RunPosition& position,
                 const std::vector<EvaluationSettings>& wanted, const Results& earlier)
    : Evaluated(evaluate(session.experiment, wanted, session.compute, session.states)),
      is_interim(position.step < position.total_steps) {
  const Experiment& experiment = session.experiment;
  const auto images = static_cast<double>(position.step * experiment.train.batch.rows());
  results.images_per_s = position.seconds > 0 ? images / position.seconds : 0;
  results.steps = position.step;
  results.version = SIDELIGHT_VERSION;
  results.set_sizes = earlier.set_sizes;
  for (const EvaluationSettings& settings : experiment.evaluations) {
    const auto fresh = std::ranges::find(wanted, settings.name, &EvaluationSettings::name);
    results.evaluations.push_back(fresh != wanted.end() ? evaluations[fresh - wanted.begin()].result
                                                        : *earlier.find(settings.name));
  }
  for (const auto& [name, reader] : experiment.data.all_unreadable()) {
    results.set_sizes[name] = reader.set().size() - std::ssize(reader.reasons());
    if (const size_t count = reader.reasons().size(); count > 0) {
      remark(
          "warning: {} of the {} images of data.{} could not be read and were skipped; a finished run's "
          "unreadable.csv lists them",
          count, reader.set().size(), name);
    }
  }
}

void save_scoring(Session& session, const RunFolder& run, const Scoring& scoring, bool has_new_manifest) {
  std::vector<Subject> subjects{{.name = run_name(run.folder), .runs = {{run, scoring.results}}}};
  install_lens(scoring.features.lens, session.states, session.compute.real);
  add_pictures(subjects[0], session, scoring.features.sets);
  withdraw_earlier_scores(run, scoring);
  if (has_new_manifest) {
    run.write_manifest(session.experiment);
  }
  record_default_evaluation(run);
  run.list_unreadable(session.experiment.data);
  replace_lens(run, scoring);
  for (const Evaluation& evaluation : scoring.evaluations) {
    save_evaluation(run, evaluation);
  }
  add_worst_images(subjects[0], session.experiment);
  write_report(run.report(), subjects[0].name, subjects);
  write_results(results_file(run, scoring), scoring.results);
}

void withdraw_scores(const RunFolder& run) {
  for (const fs::path& file : {run.results(), run.interim_results(), run.lens(), run.ranking()}) {
    fs::remove(file);
  }
  remove_report(run.report());
  if (!fs::is_directory(run.evaluations())) {
    return;
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(run.evaluations())) {
    if (const std::string name = entry.path().filename(); entry.is_directory()) {
      fs::remove(run.classifier(name));
      for (const fs::path& file : run.all_predictions(name)) {
        fs::remove(file);
      }
    }
  }
}

std::set<std::string> outdated_evaluations(const RunFolder& run, const Experiment& experiment) {
  std::set<std::string> names = run.changed_evaluations(experiment);
  const Results results = fs::exists(run.results()) ? read_results(run.results()) : Results();
  for (const EvaluationSettings& evaluation : experiment.evaluations) {
    const EvaluationResult* earlier = results.find(evaluation.name);
    if (earlier == nullptr) {
      names.insert(evaluation.name);
      continue;
    }
    for (const auto& [role, digest] : digests_of(evaluation, experiment.data)) {
      if (earlier->digests.contains(role) && earlier->digests.at(role) != digest) {
        names.insert(evaluation.name);
      }
    }
  }
  return names;
}

Manifest keeping_other_evaluations(Manifest manifest, const Manifest& stored) {
  const Manifest given = manifest;
  for (const auto& [key, entry] : stored.entries) {
    const std::vector<std::string> parts = split(key, '.');
    const bool is_kept = parts[0] == "eval" || (parts[0] == "data" && parts.size() > 1 && parts[1] != "side");
    if (is_kept && (parts.size() == 1 || !given.entries.contains(key_in(parts[0], parts[1])))) {
      manifest.entries.emplace(key, entry);
    }
  }
  return manifest;
}

Classifier load_classifier(const RunFolder& run, const std::string& evaluation) {
  const std::vector<std::string> names = Settings(run.read_manifest()).tables_in("eval");
  if (names.empty()) {
    throw InputError("{0} has no evaluation, and so no classifier; `sidelight eval {0} --with FILE` adds one",
                     run.folder.string());
  }
  const std::string name = evaluation.empty() ? default_evaluation(run, names) : evaluation;
  if (std::ranges::count(names, name) == 0) {
    throw InputError("--classifier {} names no evaluation of {}; {}", name, run.folder.string(),
                     suggest_name(name, names));
  }
  if (!fs::exists(run.classifier(name))) {
    throw InputError("{} does not exist; finish the run with `train`, or write it with `eval`",
                     run.classifier(name).string());
  }
  if (evaluation.empty() && names.size() > 1) {
    remark("Using the classifier of eval.{}; --classifier chooses among {}", name, join(names));
  }
  return read_classifier(run.classifier(name));
}

bool has_default_classifier(const RunFolder& run) {
  const std::vector<std::string> names = Settings(run.read_manifest()).tables_in("eval");
  return !names.empty() && fs::exists(run.classifier(default_evaluation(run, names)));
}

void add_pictures(Subject& subject, const Session& session, const std::map<std::string, Encoded>& known) {
  try {
    subject.pictures = plot_encoder_views(session.experiment, session.compute, session.states, known);
    if (subject.pictures.empty()) {
      note_missing_pictures(subject, "its images are not on this machine.");
    }
  } catch (const InputError& reason) {
    note_missing_pictures(subject, reason.what());
  }
}

void add_pictures(Subject& subject) {
  const RunFolder& run = subject.runs[0].folder;
  try {
    Session session(run.read_manifest(), WeightsUse::none);
    session.load_model(run);
    session.load_lens(run);
    add_pictures(subject, session);
    add_worst_images(subject, session.experiment);
  } catch (const InputError& reason) {
    note_missing_pictures(subject, reason.what());
  } catch (const Diverged& reason) {
    note_missing_pictures(subject, reason.what());
  }
}

void add_pictures(std::vector<Subject>& subjects, size_t most) {
  const Subject* leader = &leading_subject(subjects, judge_scores(subjects));
  size_t others = 0;
  for (Subject& subject : subjects) {
    if (!subject.runs.empty() && (&subject == leader || ++others < most)) {
      add_pictures(subject);
    }
  }
}

std::string run_name(const fs::path& folder) {
  return fs::canonical(folder).filename().string();
}

Summary summarise(const Results& results, const RunFolder& run) {
  Summary summary;
  if (run.folder.empty()) {
    add_verdicts(summary, judge_scores({{.runs = {{run, results}}}}));
  } else {
    summary = summarise(std::vector{Subject{.name = run_name(run.folder), .runs = {{run, results}}}});
  }
  summary.table = results.evaluations.empty()
                      ? "The manifest has no [eval.NAME] table, so nothing was scored."
                      : printable(format_table(score_table(results)));
  return summary;
}

Summary summarise(const std::vector<Subject>& subjects) {
  Summary summary;
  add_verdicts(summary, judge_training(subjects));
  const std::vector<Verdict> of_scores = judge_scores(subjects);
  add_verdicts(summary, of_scores);
  if (const Subject& leader = leading_subject(subjects, of_scores); !leader.runs.empty()) {
    summary.chosen = leader.runs[0].folder.folder;
  }
  return summary;
}

}  // namespace sidelight
