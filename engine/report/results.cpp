#include "report/results.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace sidelight {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Metrics, accuracy, mean_per_class, macro_precision, macro_recall, macro_f1)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EncoderScores, linear, knn)

void write_results(const fs::path& file, const Results& results) {
  nlohmann::json evaluations = nlohmann::json::object();
  for (const EvaluationResult& evaluation : results.evaluations) {
    evaluations[evaluation.name] = evaluation.trained;
    evaluations[evaluation.name]["untrained"] = evaluation.untrained;
  }
  const nlohmann::json document{{"eval", evaluations}, {"images_per_s", results.images_per_s}};
  write_file_atomically(file, document.dump(2) + "\n");
}

Results read_results(const fs::path& file) {
  try {
    const nlohmann::json document = nlohmann::json::parse(read_file(file));
    Results results{.images_per_s = document.at("images_per_s").get<double>()};
    for (const auto& [name, scores] : document.at("eval").items()) {
      results.evaluations.push_back(
          {name, scores.get<EncoderScores>(), scores.at("untrained").get<EncoderScores>()});
    }
    return results;
  } catch (const nlohmann::json::exception& reason) {
    throw InputError("{} is damaged ({}); `sidelight eval` writes it anew", file.string(), reason.what());
  }
}

std::string format_percent(double fraction) {
  return fmt::format("{:.1f}%", 100 * fraction);
}

std::vector<std::vector<std::string>> accuracy_table(const Results& results) {
  std::vector<std::vector<std::string>> rows{
      {"evaluation", "linear", "untrained linear", "kNN", "untrained kNN"}};
  for (const EvaluationResult& evaluation : results.evaluations) {
    rows.push_back({evaluation.name, format_percent(evaluation.trained.linear.accuracy),
                    format_percent(evaluation.untrained.linear.accuracy),
                    format_percent(evaluation.trained.knn.accuracy),
                    format_percent(evaluation.untrained.knn.accuracy)});
  }
  return rows;
}

std::string format_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows.at(0).size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t column = 0; column < widths.size(); ++column) {
      widths[column] = std::max(widths[column], row.at(column).size());
    }
  }
  std::vector<std::string> lines;
  for (const std::vector<std::string>& row : rows) {
    std::string line = fmt::format("{:<{}}", row[0], widths[0]);
    for (size_t column = 1; column < widths.size(); ++column) {
      line += fmt::format("   {:>{}}", row[column], widths[column]);
    }
    lines.push_back(line);
  }
  return join(lines, "\n");
}

}  // namespace sidelight
