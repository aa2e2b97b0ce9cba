#include "api/run.hpp"

#include "api/detail/scoring.hpp"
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

fs::path Run::encoder_file() const {
  return RunFolder{folder_}.encoder();
}

fs::path Run::evaluations_folder() const {
  return RunFolder{folder_}.evaluations();
}

fs::path Run::report_file() const {
  return RunFolder{folder_}.report();
}

void Run::need_run() const {
  RunFolder{folder_}.read_manifest();
}

bool Run::is_finished() const {
  return fs::exists(RunFolder{folder_}.results());
}

std::string Run::results_json() const {
  // Refuses a file that is damaged.
  results_of(*this);
  return read_file(RunFolder{folder_}.results());
}

Summary Run::summary() const {
  return summarise(results_of(*this), {folder_});
}

std::vector<std::string> Run::classes(const std::string& classifier) const {
  return load_classifier({folder_}, classifier).classes;
}

}  // namespace sidelight
