#include <algorithm>

#include "base/console.hpp"
#include "cli/commands.hpp"
#include "cli/run_results.hpp"
#include "report/page/page.hpp"

namespace sidelight {

void report_command(const std::vector<std::string>& runs, const Destination& out,
                    const DeviceArguments& device) {
  std::vector<Subject> subjects;
  std::vector<std::string> names;
  for (const std::string& folder : runs) {
    const RunFolder run{folder};
    run.read_manifest();
    const auto results =
        fs::exists(run.results()) ? std::optional(read_results(run.results())) : std::nullopt;
    subjects.push_back({.name = run_name(folder), .runs = {{run, results}}});
    names.push_back(subjects.back().name);
  }
  const fs::path usual = runs.size() == 1 ? subjects[0].runs[0].folder.report() : "comparison.html";
  const fs::path& file = out.path.empty() ? usual : out.path;
  claim_output({file, out.is_forced}, {"report", {".html"}, is_report});

  for (size_t index = 0; index < subjects.size(); ++index) {
    if (std::ranges::count(names, subjects[index].name) > 1) {
      subjects[index].name = runs[index];
    }
    if (index < most_detailed_subjects) {
      add_pictures(subjects[index], device);
    }
  }
  write_report(file, runs.size() == 1 ? names[0] : fmt::format("Comparison of {} runs", runs.size()),
               subjects);
  print_verdicts(subjects);
  say("The report is {}", file.string());
}

}  // namespace sidelight
