#include "report/page/page.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/page/canvas.hpp"
#include "report/page/curves.hpp"
#include "report/page/detail_views.hpp"
#include "report/page/encoder_views.hpp"
#include "report/page/key_figures.hpp"
#include "report/page/methods.hpp"
#include "report/page/recorded_settings.hpp"
#include "report/page/score_plots.hpp"

namespace sidelight {
namespace {

void remove_earlier_plots(const fs::path& folder) {
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    if (file.extension() == ".svg" && file_starts_with(file, Canvas::svg_start)) {
      // The table first, since only the picture shows whose the two are.
      fs::remove(fs::path(file).replace_extension(".csv"));
      fs::remove(file);
    }
  }
}

void save_plots(const fs::path& folder, const std::map<std::string, Plot>& plots) {
  create_folder(folder);
  remove_earlier_plots(folder);
  for (const auto& [name, plot] : plots) {
    for (const char* ending : {".svg", ".csv"}) {
      if (const fs::path taken = folder / (name + ending); fs::exists(taken) && !fs::is_empty(taken)) {
        throw InputError("{} exists and is not one of a report's plots; move it, or choose another --out",
                         taken.string());
      }
    }
  }
  for (const auto& [name, plot] : plots) {
    // They can be drawn again, so they do not wait for the disk.
    OutputFile(folder / (name + ".svg"), OutputFile::Mode::replace).write(plot.svg);
    OutputFile(folder / (name + ".csv"), OutputFile::Mode::replace).write(csv_text(plot.data));
  }
}

/// Adds the sections of a report to a page.
class Sections {
 public:
  Sections(Document& page, const std::vector<Subject>& subjects)
      : page_(page),
        subjects_(subjects),
        verdicts_(judge_scores(subjects)),
        leader_(leading_subject(subjects, verdicts_)),
        is_comparison_(!is_one_run(subjects)) {
    detailed_.push_back(&leader_);
    for (const Subject& subject : subjects) {
      if (&subject != &leader_ && !subject.runs.empty() && detailed_.size() < most_detailed_subjects) {
        detailed_.push_back(&subject);
      }
    }
  }

  /// Only the first is open, so that the scores stay on the first screen.
  void troubles() {
    using enum Verdict::Tone;
    std::vector<Verdict> found = judge_training(subjects_);
    for (const Subject& subject : subjects_) {
      if (subject.diverged > 0) {
        found.push_back({bad, subject.name + " diverged",
                         fmt::format("{} of its runs did, and are left out.", subject.diverged)});
      }
      if (!subject.runs.empty() && !subject.runs[0].results) {
        found.push_back({unclear, subject.name + " is unfinished",
                         "It has no scores until `train` has taken it to its end, or `eval` has scored it."});
      } else if (!subject.runs.empty() && fs::exists(subject.runs[0].folder.interim_results())) {
        found.push_back({unclear, subject.name + " is unfinished",
                         fmt::format("Its scores are those after {} steps.", subject.steps())});
      }
    }
    if (verdicts_.empty() && leader_.runs[0].results) {
      found.push_back(
          {unclear, "Nothing was scored", "Give `eval` an [eval.NAME] table with labelled sets."});
    }
    const size_t open = verdicts_.empty() ? found.size() : std::min<size_t>(found.size(), 1);
    const auto add = std::bind_front(&Document::verdict, &page_);
    std::ranges::for_each(std::span(found).first(open), add);
    if (const auto rest = std::span(found).subspan(open); !rest.empty()) {
      page_.folded(fmt::format("{} more {}", rest.size(), rest.size() > 1 ? "warnings" : "warning"),
                   [&] { std::ranges::for_each(rest, add); });
    }
  }

  void answers() {
    const std::vector<const EvaluationResult*> evaluations = all_evaluations(subjects_);
    for (const EvaluationResult* evaluation : evaluations) {
      if (evaluation != evaluations[0]) {
        page_.heading(2, "Evaluation " + evaluation->name);
      }
      answer(*evaluation);
    }
    if (!evaluations.empty()) {
      page_.aside(reading_help(*evaluations[0]));
    }
  }

  void mistakes() {
    section("Mistakes", has_scores, [&](const Subject& subject) {
      for (const EvaluationResult& evaluation : subject.evaluations()) {
        if (const auto worst = subject.worst_images.find(evaluation.name);
            worst != subject.worst_images.end()) {
          page_.plots({worst->second}, name_start(subject));
        } else if (!evaluation.classes.empty() &&
                   evaluation.trained.at(evaluation.leading_classifier()).metrics["accuracy"] == 1) {
          page_.paragraph(
              fmt::format("{}: all {} images got the right answer.", evaluation.name, evaluation.images));
        } else if (!subject.missing_pictures.empty()) {
          page_.aside(subject.missing_pictures);
        }
        page_.plots(plot_mistakes(subject, evaluation, is_comparison_));
        fold_details(evaluation, "doubtful_labels");
      }
    });
  }

  void heat_maps() {
    section(
        "Heat maps", [](const Subject& subject) { return !pictures_of(subject, true).empty(); },
        [&](const Subject& subject) { page_.plots(pictures_of(subject, true), name_start(subject)); });
  }

  void subgroups() {
    section("Scores by subgroup", has_scores, [&](const Subject& subject) {
      for (const EvaluationResult& evaluation : subject.evaluations()) {
        if (evaluation.details.contains("by_value")) {
          page_.beside([&] {
            page_.table(subgroup_table(evaluation));
            page_.plots({plot_subgroups(evaluation)}, name_start(subject));
          });
        }
        class_scores(evaluation);
        fold_details(evaluation, "groups");
        if (!evaluation.details.contains("by_value")) {
          page_.aside(
              fmt::format("For a score at each site, or for each value of any other column: sidelight eval "
                          "RUN --set eval.{}.by=COLUMN",
                          evaluation.name));
        }
      }
    });
  }

  void probabilities() {
    const auto has_details = [](const Subject& subject) {
      return std::ranges::any_of(subject.evaluations(), [](const auto& one) {
        return one.details.contains("thresholds") || !plot_details(one).empty();
      });
    };
    section("Probabilities and labels", has_details, [&](const Subject& subject) {
      for (const EvaluationResult& evaluation : subject.evaluations()) {
        page_.plots(plot_details(evaluation), name_start(subject));
        fold_details(evaluation, "thresholds");
      }
    });
  }

  void images() {
    section(
        "Images and features",
        [](const Subject& one) { return !one.pictures.empty() || !one.missing_pictures.empty(); },
        [&](const Subject& subject) {
          if (!subject.missing_pictures.empty()) {
            page_.aside(subject.missing_pictures);
          }
          page_.plots(pictures_of(subject, false), name_start(subject));
        });
  }

  void curves() {
    std::vector<RunLog> logs;
    for (const Subject& subject : subjects_) {
      if (std::ranges::count(detailed_, &subject) > 0) {
        const RunFolder& run = subject.runs[0].folder;
        logs.push_back({subject.name, series_colour(&subject - subjects_.data()), read_metrics(run.metrics()),
                        RecordedSettings(run).tables_in("regularizer")});
      }
    }
    const Curves curves = plot_curves(std::move(logs));
    if (curves.leading.empty()) {
      return;
    }
    page_.heading(2, "Training");
    page_.plots(curves.leading);
    page_.folded(fmt::format("{} more curves", curves.others.size()), [&] { page_.plots(curves.others); });
  }

  void settings(const fs::path& plots) {
    page_.heading(2, "Settings and files");
    for (const Subject* subject : detailed_) {
      const RunRecord& run = subject->runs[0];
      const double rate = run.results ? run.results->images_per_s : 0;
      page_.folded("The manifest of " + subject->name +
                       (rate > 0 ? fmt::format(", trained at {:.0f} images a second", rate) : ""),
                   [&] { page_.listing(read_file(run.folder.manifest())); });
    }
    if (subjects_.size() > most_detailed_subjects || leader_.runs.size() > 1) {
      page_.aside(fmt::format(
          "Pictures, curves and matrices are of each setting's first seed, for up to {} settings.",
          most_detailed_subjects));
    }
    page_.aside("Each plot is also in " + plots.filename().string() + ", as SVG and with its data as CSV.");
  }

  void methods() {
    if (leader_.runs[0].results) {
      page_.heading(2, "For a paper's methods section");
      page_.aside(
          "This is what the run has recorded. Add where the images come from, and who labelled them.");
      page_.paragraph(methods_paragraph(subjects_, leader_), "methods");
    }
  }

 private:
  static bool has_scores(const Subject& subject) { return !subject.evaluations().empty(); }

  static std::vector<Plot> pictures_of(const Subject& subject, bool are_heat_maps) {
    std::vector<Plot> plots;
    std::ranges::copy_if(subject.pictures, std::back_inserter(plots),
                         [&](const Plot& plot) { return (plot.name == heat_maps_name) == are_heat_maps; });
    return plots;
  }

  std::string name_start(const Subject& subject) const {
    return subjects_.size() > 1 ? subject.name + "-" : "";
  }

  /// Of several subjects that have such content, the first is open and the others are folded.
  void section(const char* title, const std::function<bool(const Subject&)>& has_content,
               const std::function<void(const Subject&)>& add) {
    bool is_first = true;
    for (const Subject* subject : detailed_) {
      if (!has_content(*subject)) {
        continue;
      }
      if (std::exchange(is_first, false)) {
        page_.heading(2, subjects_.size() > 1 ? fmt::format("{} of {}", title, subject->name) : title);
        add(*subject);
      } else {
        page_.folded("The same of " + subject->name, [&] { add(*subject); });
      }
    }
  }

  /// The headlines and any warnings, then the figures, and only then the verdicts' reasons.
  void answer(const EvaluationResult& evaluation) {
    std::vector<Verdict> own;
    std::ranges::copy_if(verdicts_, std::back_inserter(own),
                         [&](const Verdict& verdict) { return verdict.claim.evaluation == evaluation.name; });
    for (Verdict& verdict : own) {
      const size_t warnings = std::min(verdict.detail.find(warning_start), verdict.detail.size());
      const char* meaning = !is_comparison_ && verdict.claim.of == "lens" ? lens_in_words() : "";
      page_.verdict({verdict.tone, verdict.headline,
                     meaning + (&verdict == &own.back() ? verdict.detail.substr(warnings) : "")});
      verdict.detail.resize(warnings);
    }
    const Subject& leader = leading_subject(subjects_, own);
    page_.figures(key_figures(subjects_, leader, *leader.find(evaluation.name)));
    for (const Verdict& verdict : own) {
      page_.paragraph(verdict.detail);
    }
    page_.beside([&] {
      page_.table(is_comparison_ ? table_of_subjects(evaluation)
                                 : metric_table(evaluation, leader.was_trained()));
      page_.plots({plot_scores(subjects_, evaluation)});
    });
    if (is_comparison_) {
      page_.folded("Every metric, by run", [&] {
        for (const Subject* subject : detailed_) {
          if (const EvaluationResult* result = subject->find(evaluation.name)) {
            page_.heading(3, subject->name);
            page_.table(metric_table(*result, subject->was_trained()));
          }
        }
      });
    }
  }

  const char* lens_in_words() const {
    return RecordedSettings(leader_.runs[0].folder).has_side_lens()
               ? "The lens looks at the parts of an image that are least like the side images."
               : "The lens looks at the most unusual parts of an image.";
  }

  TextTable table_of_subjects(const EvaluationResult& evaluation) const {
    TextTable rows = comparison_table(subjects_, evaluation);
    const PredictorKind predictor = shared_predictor(subjects_, evaluation);
    const auto column = static_cast<size_t>(std::ranges::find(rows[0], predictor.title) - rows[0].begin());
    for (size_t index = 0; index < subjects_.size() && column < rows[0].size(); ++index) {
      if (const std::string span = span_of_intervals(subjects_[index], evaluation, predictor.name);
          span != "-") {
        rows[1 + index][column] += "\n" + span;
      }
    }
    return rows;
  }

  std::string reading_help(const EvaluationResult& evaluation) const {
    std::string text =
        leader_.runs.size() > 1
            ? "± is the deviation over seeds, and below a score is the span of its seeds' 95% intervals."
            : "Below each score is its 95% interval, from resampling whole groups.";
    if (!evaluation.classes.empty()) {
      text +=
          " “Linear” is a linear classifier on the encoder's features, and “kNN” a vote of the most similar "
          "images.";
    }

    if (std::ranges::any_of(subjects_, &Subject::was_trained)) {
      text += " “Untrained” is the same encoder at its starting weights.";
    }
    return text;
  }

  void class_scores(const EvaluationResult& evaluation) {
    constexpr size_t most_open_classes = 30;
    const auto add = [&] {
      page_.table(class_table(evaluation));
      page_.aside(
          "Recall is the share of a class's images that were found. Precision is the share of its "
          "predictions that were right.");
    };
    if (evaluation.classes.size() > most_open_classes) {
      page_.folded(evaluation.name + ": by class", add);
    } else if (!evaluation.classes.empty()) {
      add();
    }
  }

  void fold_details(const EvaluationResult& evaluation, const std::string& name) {
    if (const std::optional<DetailTable> table = detail_table(evaluation, name)) {
      page_.folded(table->title, [&] {
        page_.aside(table->note);
        page_.table(table->rows);
      });
    }
  }

  Document& page_;
  const std::vector<Subject>& subjects_;
  std::vector<Verdict> verdicts_;
  const Subject& leader_;
  bool is_comparison_;
  /// Those with more than their scores on the page, the leader first.
  std::vector<const Subject*> detailed_;
};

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
  Document page(title);
  Sections add(page, subjects);
  add.troubles();
  add.answers();
  add.mistakes();
  add.heat_maps();
  add.subgroups();
  add.probabilities();
  add.images();
  add.curves();
  add.settings(plots_folder(file));
  add.methods();
  save_plots(plots_folder(file), page.all_plots());
  write_file_atomically(file, page.html());
}

}  // namespace sidelight
