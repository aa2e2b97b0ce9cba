#include "report/prediction_file.hpp"

#include <algorithm>
#include <utility>

#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"
#include "data/rows/rows.hpp"
#include "formats/csv_records.hpp"
#include "report/csv_table.hpp"

namespace sidelight {
namespace {

/// The table's reader trims cells.
int64_t find_class(const Classes& classes, std::string_view written, const fs::path& file) {
  const auto found = std::ranges::find(classes.names, trim(written), trim);
  if (found != classes.names.end()) {
    return found - classes.names.begin();
  }
  throw InputError("{} has the label '{}', which results.json lacks", file.string(), written);
}

}  // namespace

void write_predictions(const fs::path& file, const ImageSet& images, const PredictionColumns& columns,
                       const Integers& folds) {
  CsvRow header{"id", "name", "group"};
  if (!folds.empty()) {
    header.emplace_back("fold");
  }
  header.insert(header.end(), columns.names.begin(), columns.names.end());
  AtomicFile output(file);
  std::string lines = csv_line(header);
  for (int64_t index = 0; index < images.size(); ++index) {
    CsvRow row{images.id(index), images.name(index), images.group(index)};
    if (!folds.empty()) {
      row.emplace_back(static_cast<double>(folds[index]));
    }
    std::ranges::move(columns.cells(index), std::back_inserter(row));
    lines += csv_line(row);
    if (lines.size() > 1U << 20U) {
      output.write(std::exchange(lines, ""));
    }
  }
  output.write(lines);
  output.commit();
}

bool is_prediction_file(const fs::path& file) {
  return std::ranges::any_of(
      std::array{"label,prediction,p_", "prediction\n", "prediction,unlike_side\n", "unlike_side\n",
                 "mask,predicted_area\n"},
      [&](const std::string& columns) { return file_starts_with(file, "id,name,group," + columns); });
}

ClassScorer read_predictions(const fs::path& file, Classes classes) {
  const std::string text = read_file(file);
  CsvRecords records(text, ',', file.string());
  const std::vector<std::string> header = records.next() ? records.cells() : std::vector<std::string>();
  const auto label_column = static_cast<size_t>(std::ranges::find(header, "label") - header.begin());
  const size_t first_score = label_column + 2;
  Truths truths;
  ClassScores scores;
  while (records.next()) {
    const std::vector<std::string>& cells = records.cells();
    if (cells.size() != header.size() || first_score >= cells.size() ||
        cells.size() - first_score > classes.names.size()) {
      throw InputError("{}:{}: this is not a row of predictions", file.string(), records.line());
    }
    const std::string& labels = cells[label_column];
    Integers& truth = truths.emplace_back();
    for (const std::string& name :
         classes.is_multi_label ? split(labels, label_separator) : std::vector{labels}) {
      truth.push_back(find_class(classes, name, file));
    }
    std::ranges::sort(truth);
    Numbers& row = scores.emplace_back();
    for (size_t column = first_score; column < cells.size(); ++column) {
      const std::optional<double> score = parse_number(cells[column]);
      if (!score) {
        throw InputError("{}:{}: '{}' is not a probability", file.string(), records.line(), cells[column]);
      }
      row.push_back(*score);
    }
  }
  return {std::move(classes), std::move(truths), scores};
}

}  // namespace sidelight
