// From a run's weights to its results and report.
#pragma once

#include "api/detail/session.hpp"
#include "api/run.hpp"
#include "eval/classifier_file.hpp"
#include "report/page/subject.hpp"

namespace sidelight {

/// Fits any lens, runs the wanted evaluations, and takes the manifest's others from `earlier`. Writes
/// nothing.
struct Scoring : Evaluated {
  Scoring(const Session& session, const RunPosition& position, const std::vector<EvaluationSettings>& wanted,
          const Results& earlier = {});

  Results results;
  /// Whether the run has steps left.
  bool is_interim;
};

/// The experiment's evaluations that a finished run lacks, or has with other settings, images or labels.
std::set<std::string> outdated_evaluations(const RunFolder& run, const Experiment& experiment);
/// Adds the evaluations and sets that a run has been given since, so that their results stay.
Manifest keeping_other_evaluations(Manifest manifest, const Manifest& stored);

/// Removes the scores that it replaces. Then writes any new manifest, the lens, the classifiers, the
/// predictions, the report and, last, the results.
void save_scoring(Session& session, const RunFolder& run, const Scoring& scoring,
                  bool has_new_manifest = false);

/// Removes all that scoring has saved, since the weights are about to change.
void withdraw_scores(const RunFolder& run);

/// The classifier that an evaluation has saved; without a name, that of the first that the run had. Throws
/// InputError, with the names that there are, if the run has none.
Classifier load_classifier(const RunFolder& run, const std::string& evaluation);
bool has_default_classifier(const RunFolder& run);

/// Draws the images and what the loaded encoder makes of them, or notes why it cannot.
void add_pictures(Subject& subject, const Session& session, const std::map<std::string, Encoded>& known = {});

/// The same from the first run's checkpoint.
void add_pictures(Subject& subject);
/// For the leading subject and the first others, up to `most` in all.
void add_pictures(std::vector<Subject>& subjects, size_t most);

/// The name of the folder itself, even if it is given as ".".
std::string run_name(const fs::path& folder);

/// The scores as a table, and the verdict on each evaluation. Given a finished run, also on its training.
Summary summarise(const Results& results, const RunFolder& run = {});
/// Only the verdicts.
Summary summarise(const std::vector<Subject>& subjects);

}  // namespace sidelight
