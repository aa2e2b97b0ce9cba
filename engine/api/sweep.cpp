#include <algorithm>
#include <cmath>
#include <utility>

#include "api/detail/manifests.hpp"
#include "api/detail/outputs.hpp"
#include "api/detail/runs.hpp"
#include "api/detail/scoring.hpp"
#include "api/train.hpp"
#include "base/context.hpp"
#include "experiment/data_checks.hpp"
#include "experiment/following_defaults.hpp"
#include "report/page/page.hpp"
#include "report/sweep_tables.hpp"
#include "train/run_lock.hpp"

namespace sidelight {
namespace {

constexpr size_t most_pictured_cells = 4;
constexpr const char* verdicts_name = "verdicts.json";

Manifest with_seed(Manifest manifest, int64_t seed) {
  apply_overrides(manifest, {fmt::format("seed={}", seed)});
  return manifest;
}

RunFolder folder_of(const fs::path& out, const SweepCell& cell, int64_t seed) {
  return {out / cell.folder / fmt::format("seed-{}", seed)};
}

/// Names the cell in any refusal.
template <typename Check>
auto in_cell(const SweepCell& cell, const Check& check) {
  try {
    return check();
  } catch (const InputError& reason) {
    throw InputError("in the sweep's runs of {}: {}", cell.title, reason.what());
  }
}

void check_published(const PublishedScores& published, const Experiment& experiment) {
  for (const auto& [key, score] : published) {
    const auto evaluation =
        std::ranges::find(experiment.evaluations, table_of(key), &EvaluationSettings::name);
    if (evaluation == experiment.evaluations.end() ||
        std::ranges::none_of(evaluation->kind->predictors, [&](const PredictorKind& one) {
          return one.name == name_of(key) || name_of(key) == "validation";
        })) {
      throw InputError(
          "published.{} is no score of its runs; name an evaluation, and a predictor such as linear", key);
    }
  }
}

int64_t steps_of(const SweepCell& cell) {
  const Experiment experiment(cell.manifest, WeightsUse::if_available);
  check_training_data(experiment);
  if (experiment.evaluations.empty()) {
    experiment.settings().refuse("eval",
                                 "has no evaluation, so there would be nothing to compare; add [eval.NAME]");
  }
  check_published(cell.published, experiment);
  const TrainSettings& train = experiment.train;
  return train.total_steps(train.batch.steps_per_epoch(experiment.data.open("main")->size()));
}

void check_runs(const SweepCell& cell, const Integers& seeds, const fs::path& out) {
  bool has_checked_new_run = false;
  for (const int64_t seed : seeds) {
    const RunFolder run = folder_of(out, cell, seed);
    // Runs that have yet to begin differ only in their seed.
    if (fs::exists(run.folder) || !std::exchange(has_checked_new_run, true)) {
      check_run(with_seed(cell.manifest, seed), run);
    }
  }
}

/// Gives the cells their steps, and refuses a fault now, and not after the runs before it.
void prepare_cells(SweepGrid& grid, const fs::path& out) {
  Integers steps;
  for (const SweepCell& cell : grid.cells) {
    steps.push_back(in_cell(cell, [&] { return steps_of(cell); }));
  }
  equalise_steps(grid, steps);
  for (const SweepCell& cell : grid.cells) {
    in_cell(cell, [&] { check_runs(cell, grid.seeds, out); });
  }
}

/// As a run does that the first release scored, or `eval` outside the sweep.
bool lacks_grounds_to_compare(const Results& results, const Experiment& experiment) {
  return std::ranges::any_of(experiment.evaluations, [&](const EvaluationSettings& settings) {
    if (results.find(settings.name) == nullptr) {
      return true;
    }
    const EvaluationResult& result = *results.find(settings.name);
    const Scores& scores = result.trained.at(result.leading_classifier());
    return (settings.folds == 0 && !scores.selection.contains("validation")) ||
           (scores.errors.values.empty() && scores.intervals.contains(result.metric) &&
            !std::isnan(scores.intervals.at(result.metric)[0]));
  });
}

/// So that an evaluation can be added to a finished sweep, or its sets changed.
void score_if_outdated(Manifest manifest, const RunFolder& run) {
  if (!fs::exists(run.results())) {
    return;
  }
  const Manifest stored = run.read_manifest();
  manifest = run.continuing(std::move(manifest));
  const Experiment experiment(manifest);
  run.check_belongs_to(experiment);
  if (run.is_lengthened_by(experiment)) {
    return;
  }
  const auto score = [&] {
    score_run(keeping_other_evaluations(manifest, stored), run, /*has_additions=*/true);
  };
  if (!outdated_evaluations(run, experiment).empty() || run.has_another_lens(experiment)) {
    score();
  }
  if (lacks_grounds_to_compare(read_results(run.results()), experiment)) {
    score();
  }
}

/// Nothing if it was stopped.
std::optional<std::vector<Subject>> train_cells(const SweepGrid& grid, const fs::path& out) {
  std::vector<Subject> subjects;
  size_t started = 0;
  for (const SweepCell& cell : grid.cells) {
    Subject& subject =
        subjects.emplace_back(Subject{.name = cell.title, .is_setting = true, .published = cell.published});
    for (const int64_t seed : grid.seeds) {
      remark("Run {} of {}: {}, seed {}", ++started, grid.cells.size() * grid.seeds.size(), cell.title, seed);
      const RunFolder run = folder_of(out, cell, seed);
      try {
        const Manifest manifest = with_seed(cell.manifest, seed);
        score_if_outdated(manifest, run);
        std::optional<Results> results = train_run(manifest, run, {});
        if (!results || is_stop_requested()) {
          return std::nullopt;
        }
        subject.runs.push_back({run, std::move(results)});
      } catch (const Diverged& reason) {
        remark("warning: {}\nThe sweep goes on without this run.", reason.what());
        ++subject.diverged;
      } catch (const Interrupted&) {
        return std::nullopt;
      }
    }
  }
  return subjects;
}

void need_own_files(const fs::path& table, const fs::path& page, bool is_forced) {
  if (fs::exists(RunFolder{table.parent_path()}.manifest())) {
    throw InputError("{} holds a run, and a sweep needs a folder of its own; choose another --out",
                     table.parent_path().string());
  }
  const auto is_summary = [](const fs::path& file) {
    return read_file(file).find(",runs,diverged,evaluation,") != std::string::npos;
  };
  claim_output({table, is_forced}, {"sweep", {}, is_summary});
  claim_output({table.parent_path() / verdicts_name, is_forced}, {"sweep", {}, is_verdict_file});
  claim_output({page, is_forced}, {"sweep", {}, is_report});
}

}  // namespace

std::optional<Run> sweep(const Context& context, const ManifestSource& manifest,
                         const Destination& destination) {
  const ContextScope scope(context);
  const fs::path& out = destination.path;
  SweepGrid grid = read_sweep(load_with_rows(manifest));
  for (SweepCell& cell : grid.cells) {
    cell.manifest = with_defaults_following(std::move(cell.manifest));
  }
  prepare_cells(grid, out);
  const fs::path table = out / "sweep.csv";
  const fs::path page = out / "report.html";
  need_own_files(table, page, destination.is_forced);
  const RunLock lock(out);
  std::optional<std::vector<Subject>> subjects = train_cells(grid, out);
  if (!subjects) {
    say("The sweep is paused. The same command resumes it.");
    return std::nullopt;
  }

  const std::vector<Verdict> of_scores = judge_scores(*subjects);
  write_file_atomically(table, csv_text(sweep_summary(grid, *subjects, of_scores)));
  std::vector<Verdict> verdicts = judge_training(*subjects);
  verdicts.insert(verdicts.begin(), of_scores.begin(), of_scores.end());
  write_verdicts(out / verdicts_name, verdicts);
  const std::vector<const EvaluationResult*> evaluations = all_evaluations(*subjects);
  if (evaluations.empty()) {
    throw Diverged("every run of the sweep diverged");
  }
  for (const EvaluationResult* evaluation : evaluations) {
    say("\n{}", format_table(comparison_table(*subjects, *evaluation)));
  }
  const Summary summary = summarise(*subjects);
  say("\n{}", summary.text());
  try {
    add_pictures(*subjects, most_pictured_cells);
  } catch (const Interrupted&) {
    say("The table is {}. The same command writes the report.", table.string());
    return std::nullopt;
  }
  write_report(page, "Sweep of " + manifest.file.filename().string(), *subjects);
  say("\nWrote the table {} and the report {}", table.string(), page.string());
  return Run(summary.chosen);
}

}  // namespace sidelight
