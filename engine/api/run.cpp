#include "api/run.hpp"

#include "api/detail/scoring.hpp"
#include "base/printable.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

Results results_of(const Run& run) {
  if (!run.is_finished()) {
    throw InputError("{} is unfinished, so it has no results yet; train it again to resume it",
                     run.folder().string());
  }
  return read_results(RunFolder{run.folder()}.results());
}

}  // namespace

std::string Summary::text() const {
  std::vector<std::string> lines(table.empty() ? 0 : 1, table);
  for (const Verdict& verdict : verdicts) {
    lines.push_back(verdict.headline + ". " + verdict.detail);
  }
  return join(lines, "\n");
}

fs::path Run::manifest_file() const {
  return RunFolder{folder_}.manifest();
}

fs::path Run::encoder_file() const {
  return RunFolder{folder_}.encoder();
}

fs::path Run::evaluations_folder() const {
  return RunFolder{folder_}.evaluations();
}

fs::path Run::report_file() const {
  return RunFolder{folder_}.report();
}

fs::path Run::ranking_file() const {
  return RunFolder{folder_}.ranking();
}

void Run::need_run() const {
  RunFolder{folder_}.read_manifest();
}

bool Run::is_finished() const {
  return fs::exists(RunFolder{folder_}.results());
}

bool Run::has_lens() const {
  return fs::exists(RunFolder{folder_}.lens());
}

bool Run::has_classifier() const {
  return has_default_classifier({folder_});
}

std::string Run::results_json() const {
  // Refuses a file that is damaged.
  results_of(*this);
  return read_file(RunFolder{folder_}.results());
}

Summary Run::summary() const {
  const Results results = results_of(*this);
  Summary summary = summarise(results, {folder_});
  if (results.evaluations.empty() && fs::exists(ranking_file())) {
    summary.table = printable(
        fmt::format("The images have no labels, so {} ranks them by unlike_side.", ranking_file().string()));
  }
  return summary;
}

std::vector<std::string> Run::classes(const std::string& classifier) const {
  return load_classifier({folder_}, classifier).classes;
}

}  // namespace sidelight
