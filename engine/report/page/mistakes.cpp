#include "report/page/mistakes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/encoding.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"
#include "data/rows/rows.hpp"
#include "data/sets/image_part.hpp"
#include "formats/csv_records.hpp"
#include "report/page/picture_grid.hpp"
#include "report/thumbnails.hpp"

namespace sidelight {
namespace {

constexpr size_t most_mistakes_shown = 12;
constexpr int64_t mistake_side = 192;

/// One line of a table of predictions.
struct PredictedRow {
  const std::map<std::string, size_t>& columns;
  const std::vector<std::string>& cells;

  std::string text(const std::string& column) const {
    const auto found = columns.find(column);
    return found != columns.end() && found->second < cells.size() ? cells[found->second] : "";
  }
  double number(const std::string& column) const { return parse_number(text(column)).value_or(0); }
};

struct Mistake {
  /// Higher is worse.
  double size;
  std::string caption;
  std::string id;
  std::string name;
};

std::optional<Mistake> of_one_label(const PredictedRow& row) {
  const std::string label = row.text("label");
  const std::string predicted = row.text("prediction");
  if (label == predicted) {
    return std::nullopt;
  }
  const double probability = row.number("p_" + predicted);
  return Mistake{probability, fmt::format("{}\ntaken for {} ({:.0f}%)", label, predicted, 100 * probability)};
}

std::optional<Mistake> of_several_labels(const PredictedRow& row) {
  const std::vector<std::string> labels = split(row.text("label"), label_separator);
  const std::vector<std::string> predicted = split(row.text("prediction"), label_separator);
  if (std::ranges::is_permutation(labels, predicted)) {
    return std::nullopt;
  }
  double size = 0;
  for (const std::string& label : labels) {
    size += std::ranges::count(predicted, label) == 0 ? 1 - row.number("p_" + label) : 0;
  }
  for (const std::string& label : predicted) {
    size += std::ranges::count(labels, label) == 0 ? row.number("p_" + label) : 0;
  }
  const auto listed = [](const std::vector<std::string>& names) {
    return names.empty() ? "none" : join(names);
  };
  return Mistake{size, fmt::format("{}\ntaken for {}", listed(labels), listed(predicted))};
}

std::optional<Mistake> of_number(const PredictedRow& row) {
  const double target = row.number("target");
  const double predicted = row.number("prediction");
  return Mistake{std::abs(target - predicted), fmt::format("{:.4g}\ntaken for {:.4g}", target, predicted)};
}

std::optional<Mistake> of_outline(const PredictedRow& row) {
  const double dice = row.number("dice");
  return Mistake{1 - dice, fmt::format("Dice {}\nmask {} of the image, outline {}", format_percent(dice),
                                       format_percent(row.number("area")),
                                       format_percent(row.number("predicted_area")))};
}

/// A kind of prediction, which a column of its table tells.
struct MistakeKind {
  const char* column;
  std::optional<Mistake> (*find)(const PredictedRow& row);
  const char* note;
};

struct WorstMistakes {
  /// The worst first.
  std::vector<Mistake> worst;
  std::string note;
};

WorstMistakes read_mistakes(const fs::path& file, bool is_multi_label) {
  const std::string text = read_file(file);
  CsvRecords records(text, ',', file.string());
  std::map<std::string, size_t> columns;
  const std::vector<std::string> header = records.next() ? records.cells() : std::vector<std::string>();
  for (size_t index = 0; index < header.size(); ++index) {
    columns.emplace(header[index], index);
  }
  const std::array kinds{
      MistakeKind{"label", is_multi_label ? of_several_labels : of_one_label,
                  "The surest mistakes come first, each with its label and what it was taken for. Some may "
                  "be wrong labels."},
      MistakeKind{"target", of_number,
                  "The largest errors come first, each with its number and what it was taken for."},
      MistakeKind{"dice", of_outline, "The outlines that fit their masks least come first."}};
  const auto* const kind =
      std::ranges::find_if(kinds, [&](const MistakeKind& one) { return columns.contains(one.column); });
  if (kind == kinds.end()) {
    return {};
  }
  std::vector<Mistake> worst;
  int64_t wrong = 0;
  int64_t images = 0;
  for (; records.next(); ++images) {
    const PredictedRow row{columns, records.cells()};
    if (std::optional<Mistake> found = kind->find(row); found && found->size > 0) {
      ++wrong;
      found->id = row.text("id");
      found->name = row.text("name");
      const auto place = std::ranges::upper_bound(worst, found->size, std::greater(), &Mistake::size);
      worst.insert(place, std::move(*found));
      worst.resize(std::min(worst.size(), most_mistakes_shown));
    }
  }
  const bool is_of_classes = kind == kinds.begin();
  return {std::move(worst),
          (is_of_classes ? fmt::format("{} of the {} images got a wrong answer. ", wrong, images) : "") +
              kind->note};
}

/// For each mistake its image, or -1. An id may be a position, which moves as files are added, so it only
/// tells images of one name apart.
Integers find_images(const std::vector<Mistake>& mistakes, const ImageSet& images) {
  Integers found(mistakes.size(), -1);
  for (int64_t index = 0; index < images.size(); ++index) {
    const std::string name = images.name(index);
    for (size_t at = 0; at < mistakes.size(); ++at) {
      if (trim(name) == mistakes[at].name && (found[at] < 0 || trim(images.id(index)) == mistakes[at].id)) {
        found[at] = index;
      }
    }
  }
  return found;
}

}  // namespace

std::optional<Plot> plot_worst_images(const RunFolder& run, const EvaluationResult& evaluation,
                                      const Experiment& experiment) {
  const auto settings = std::ranges::find(experiment.evaluations, evaluation.name, &EvaluationSettings::name);
  const fs::path file = run.predictions(evaluation.name, evaluation.leading_classifier());
  if (settings == experiment.evaluations.end() || !fs::exists(file)) {
    return std::nullopt;
  }
  const auto images = experiment.data.open_if_present(settings->folds > 0 ? settings->fit : settings->score);
  if (!images) {
    return std::nullopt;
  }
  const auto [mistakes, note] = read_mistakes(file, evaluation.is_multi_label);
  Integers rows = find_images(mistakes, *images);
  Plot plot{.name = evaluation.name + "-mistakes",
            .title = evaluation.name + ": the worst mistakes",
            .data = {{"image", "mistake"}},
            .note = note + " Point at a picture to see its name."};
  std::vector<Tile> tiles;
  for (size_t at = 0; at < mistakes.size(); ++at) {
    if (rows[at] >= 0) {
      tiles.push_back({{}, mistakes[at].caption, mistakes[at].name});
      plot.data.push_back({mistakes[at].name, join(split(mistakes[at].caption, '\n'))});
    }
  }
  if (tiles.empty()) {
    return std::nullopt;
  }
  std::erase(rows, -1);
  std::vector<Bitmap> pictures = thumbnails(*select_images(images, rows), mistake_side);
  for (size_t at = 0; at < tiles.size(); ++at) {
    tiles[at].picture = std::move(pictures[at]);
  }
  plot.svg = picture_grid(plot.title, tiles, 2);
  plot.cards = picture_cards(tiles, 1);
  return plot;
}

}  // namespace sidelight
