#include <algorithm>

#include "api/detail/outputs.hpp"
#include "api/detail/scoring.hpp"
#include "base/context.hpp"
#include "report/page/page.hpp"

namespace sidelight {

Summary report(const Context& context, const std::vector<Run>& runs, const Destination& out) {
  const ContextScope scope(context);
  std::vector<Subject> subjects;
  std::vector<std::string> names;
  for (const Run& given : runs) {
    const RunFolder run{given.folder()};
    run.read_manifest();
    const fs::path scores = fs::exists(run.results()) ? run.results() : run.interim_results();
    const auto results = fs::exists(scores) ? std::optional(read_results(scores)) : std::nullopt;
    subjects.push_back({.name = run_name(run.folder), .runs = {{run, results}}});
    names.push_back(subjects.back().name);
  }
  claim_output(out, {"report", {".html"}, is_report});

  for (size_t index = 0; index < subjects.size(); ++index) {
    if (std::ranges::count(names, subjects[index].name) > 1) {
      subjects[index].name = runs[index].folder();
    }
  }
  add_pictures(subjects, most_detailed_subjects);
  write_report(out.path, runs.size() == 1 ? names[0] : fmt::format("Comparison of {} runs", runs.size()),
               subjects);
  return summarise(subjects);
}

}  // namespace sidelight
