#include "report/page/page.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/encoding.hpp"
#include "report/page/canvas.hpp"
#include "report/page/curves.hpp"
#include "report/page/detail_views.hpp"
#include "report/page/markup.hpp"
#include "report/page/score_plots.hpp"
#include "report/page/verdict.hpp"

namespace sidelight {
namespace {

constexpr std::string_view page_start = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sidelight: )";

constexpr std::string_view head = R"(</title>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 76rem; margin: 0 auto; padding: 1.5rem 1rem 3rem;
       color: #1c2430; background: #fff; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; margin: 0 0 1rem }
h2 { font-size: 1.25rem; margin: 2rem 0 .8rem; padding-bottom: .2rem; border-bottom: 1px solid #d5dae1 }
h3 { font-size: 1.05rem; margin: 1.4rem 0 .5rem }
.verdict { margin: .6rem 0; padding: .6rem 1rem; border-left: 5px solid; border-radius: 4px }
.verdict strong { display: block; font-size: 1.15rem }
.good { border-color: #12936a; background: #e9f7f1 }
.unclear { border-color: #c99400; background: #fdf6e0 }
.bad { border-color: #c8372d; background: #fcecea }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 21rem), 1fr)); gap: 1.2rem 1.6rem;
         margin: 1rem 0 }
figure { margin: 0; min-width: 0 }
figcaption { font-weight: 600; margin-bottom: .3rem }
figure p, .aside { margin: .2rem 0; font-size: .85rem; color: #55606e }
svg { display: block; width: 100%; height: auto }
.scroll { overflow-x: auto; margin: .8rem 0 }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .7rem; text-align: right; white-space: nowrap; border-bottom: 1px solid #e3e7ec }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
summary { cursor: pointer; margin: .4rem 0 }
pre { background: #f4f6f8; padding: 1rem; overflow-x: auto; font-size: .85rem }
</style>
)";

void remove_earlier_plots(const fs::path& folder) {
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    if (file.extension() == ".svg" && file_starts_with(file, Canvas::svg_start)) {
      // The table first, since only the picture shows whose the two are.
      fs::remove(fs::path(file).replace_extension(".csv"));
      fs::remove(file);
    }
  }
}

class Page {
 public:
  explicit Page(const std::string& title)
      : html_(fmt::format("{0}{1}{2}<h1>{1}</h1>\n", page_start, escape(title), head)) {}

  void heading(int level, const std::string& text) {
    html_ += fmt::format("<h{0}>{1}</h{0}>\n", level, escape(text));
  }
  void aside(const std::string& text) { html_ += "<p class=\"aside\">" + escape(text) + "</p>\n"; }
  void table(const TextTable& rows) { html_ += html_table(rows); }

  void folded(const std::string& summary, const std::string& markup) {
    html_ += fmt::format("<details><summary>{}</summary>\n{}</details>\n", escape(summary), markup);
  }

  void verdict(const Verdict& verdict) {
    constexpr std::array tones{"good", "unclear", "bad"};
    html_ += fmt::format("<p class=\"verdict {}\"><strong>{}</strong> {}</p>\n",
                         tones.at(static_cast<size_t>(verdict.tone)), escape(verdict.headline),
                         escape(verdict.detail));
  }

  void plots(const std::vector<Plot>& plots, const std::string& name_start = "") {
    html_ += "<div class=\"plots\">\n";
    for (const Plot& plot : plots) {
      html_ += fmt::format("<figure><figcaption>{}</figcaption>\n{}{}</figure>\n", escape(plot.title),
                           plot.svg, plot.note.empty() ? "" : "<p>" + escape(plot.note) + "</p>");
      saved_.emplace(free_name(name_start + plot.name), plot);
    }
    html_ += "</div>\n";
  }

  void write(const fs::path& file) {
    const fs::path folder = plots_folder(file);
    aside("Each plot is also in " + folder.filename().string() + ", as SVG and with its data as CSV.");
    create_folder(folder);
    remove_earlier_plots(folder);
    for (const auto& [name, plot] : saved_) {
      for (const char* ending : {".svg", ".csv"}) {
        if (const fs::path taken = folder / (name + ending); fs::exists(taken) && !fs::is_empty(taken)) {
          throw InputError("{} exists and is not one of a report's plots; move it, or choose another --out",
                           taken.string());
        }
      }
    }
    for (const auto& [name, plot] : saved_) {
      // They can be drawn again, so they do not wait for the disk.
      OutputFile(folder / (name + ".svg"), OutputFile::Mode::replace).write(plot.svg);
      OutputFile(folder / (name + ".csv"), OutputFile::Mode::replace).write(csv_text(plot.data));
    }
    write_file_atomically(file, html_ + "</html>\n");
  }

 private:
  std::string free_name(const std::string& wanted) const {
    std::string plain = lower_case(wanted.substr(0, 100));
    std::ranges::replace_if(plain, [](char letter) { return !is_plain_name({&letter, 1}); }, '-');
    std::string name = plain;
    for (int copy = 2; saved_.contains(name); ++copy) {
      name = fmt::format("{}-{}", plain, copy);
    }
    return name;
  }

  std::string html_;
  std::map<std::string, Plot> saved_;
};

std::span<const Subject> detailed(const std::vector<Subject>& subjects) {
  return std::span(subjects).first(std::min(subjects.size(), most_detailed_subjects));
}

std::vector<RunLog> read_logs(const std::vector<Subject>& subjects) {
  std::vector<RunLog> logs;
  size_t index = 0;
  for (const Subject& subject : detailed(subjects)) {
    const char* colour = series_colour(index++);
    if (!subject.runs.empty()) {
      logs.push_back({subject.name, colour, read_metrics(subject.runs[0].folder.metrics())});
    }
  }
  return logs;
}

void add_verdicts(Page& page, const std::vector<Subject>& subjects) {
  using enum Verdict::Tone;
  std::ranges::for_each(judge_training(subjects), std::bind_front(&Page::verdict, &page));
  const std::vector<Verdict> verdicts = judge_scores(subjects);
  std::ranges::for_each(verdicts, std::bind_front(&Page::verdict, &page));
  bool are_all_finished = true;
  for (const Subject& subject : subjects) {
    if (subject.diverged > 0) {
      page.verdict({bad, subject.name + " diverged",
                    fmt::format("{} of its runs did, and are left out.", subject.diverged)});
    }
    if (!subject.runs.empty() && !subject.runs[0].results) {
      are_all_finished = false;
      page.verdict({unclear, subject.name + " is unfinished",
                    "It has no scores until `train` has taken it to its end, or `eval` has scored it."});
    } else if (!subject.runs.empty() && fs::exists(subject.runs[0].folder.interim_results())) {
      page.verdict({unclear, subject.name + " is unfinished",
                    fmt::format("Its scores are those after {} steps.", subject.steps())});
    }
  }
  if (verdicts.empty() && are_all_finished) {
    page.verdict({unclear, "Nothing was scored", "Give `eval` an [eval.NAME] table with labelled sets."});
  }
}

void add_scores(Page& page, const std::vector<Subject>& subjects) {
  const bool is_comparison = subjects.size() > 1 || subjects[0].runs.size() > 1;
  for (const EvaluationResult* evaluation : all_evaluations(subjects)) {
    page.heading(2, "Evaluation " + evaluation->name);
    std::vector<Plot> plots{plot_scores(subjects, *evaluation)};
    std::string details;
    for (const Subject& subject : detailed(subjects)) {
      if (const EvaluationResult* own = subject.find(evaluation->name)) {
        std::ranges::move(plot_mistakes(subject, *own, is_comparison), std::back_inserter(plots));
        details +=
            (is_comparison ? "<h3>" + escape(subject.name) + "</h3>" + html_table(metric_table(*own)) : "") +
            (own->classes.empty() ? "" : html_table(class_table(*own)));
      }
    }
    if (!is_comparison) {
      std::ranges::move(plot_details(*evaluation), std::back_inserter(plots));
    }
    page.table(is_comparison ? comparison_table(subjects, *evaluation) : metric_table(*evaluation));
    page.aside(
        "“Untrained” is the same encoder at its starting weights. Brackets hold 95% intervals, from "
        "resampling whole groups; ± is the deviation over seeds.");
    page.plots(plots);
    if (!details.empty()) {
      page.folded(evaluation->classes.empty() ? "By run" : "By class", details);
    }
    for (const DetailTable& table : is_comparison ? std::vector<DetailTable>() : detail_tables(*evaluation)) {
      page.folded(table.title,
                  "<p class=\"aside\">" + escape(table.note) + "</p>\n" + html_table(table.rows));
    }
  }
}

void add_pictures(Page& page, const std::vector<Subject>& subjects) {
  page.heading(2, "Images and features");
  for (const Subject& subject : subjects) {
    if (subjects.size() > 1 && !(subject.pictures.empty() && subject.missing_pictures.empty())) {
      page.heading(3, subject.name);
    }
    if (!subject.missing_pictures.empty()) {
      page.aside(subject.missing_pictures);
    }
    page.plots(subject.pictures, subjects.size() > 1 ? subject.name + "-" : "");
  }
}

void add_manifests(Page& page, const std::vector<Subject>& subjects) {
  page.heading(2, "Manifests");
  for (const Subject& subject : detailed(subjects)) {
    if (!subject.runs.empty()) {
      const RunRecord& run = subject.runs[0];
      const double rate = run.results ? run.results->images_per_s : 0;
      page.folded(subject.name + (rate > 0 ? fmt::format(", trained at {:.0f} images a second", rate) : ""),
                  "<pre>" + escape(read_file(run.folder.manifest())) + "</pre>\n");
    }
  }
}

}  // namespace

bool is_report(const fs::path& file) {
  return file_starts_with(file, page_start);
}

fs::path plots_folder(const fs::path& page) {
  return page.parent_path() / (page.stem().string() + "-plots");
}

void remove_report(const fs::path& file) {
  if (is_report(file)) {
    fs::remove(file);
  }
  if (fs::is_directory(plots_folder(file))) {
    remove_earlier_plots(plots_folder(file));
  }
}

void write_report(const fs::path& file, const std::string& title, const std::vector<Subject>& subjects) {
  const std::vector<RunLog> logs = read_logs(subjects);
  Page page(title);
  add_verdicts(page, subjects);
  if (const std::vector<Plot> curves = plot_curves(logs); !curves.empty()) {
    page.heading(2, "Training");
    page.plots(curves);
  }
  if (subjects.size() > most_detailed_subjects || subjects[0].runs.size() > 1) {
    page.aside(fmt::format("Curves and matrices are of each setting's first seed, for up to {} settings.",
                           most_detailed_subjects));
  }
  add_scores(page, subjects);
  add_pictures(page, subjects);
  add_manifests(page, subjects);
  page.write(file);
}

}  // namespace sidelight
