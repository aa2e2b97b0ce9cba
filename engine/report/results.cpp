#include "report/results.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/json_depth.hpp"
#include "report/page/verdict.hpp"

namespace sidelight {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t most_confused_classes = 200;

/// JSON has null for NaN.
double number_from(const Json& value) {
  return value.is_null() ? NAN : value.get<double>();
}

Interval interval_from(const Json& pair) {
  return {number_from(pair.at(0)), number_from(pair.at(1))};
}

Json to_json(const Metrics& metrics) {
  Json object;
  for (const MetricField& field : metrics.fields) {
    object[field.name] = metrics[field.name];
  }
  return object;
}

Metrics metrics_from(const Json& object, const EvaluationKind& kind) {
  Metrics metrics{kind.metrics};
  for (const MetricField& field : kind.metrics) {
    metrics.values.push_back(number_from(object.at(field.name)));
  }
  return metrics;
}

void add_spread(Json& scores, const char* name, const std::vector<Metrics>& rows) {
  if (rows.empty()) {
    return;
  }
  for (const MetricField& field : rows[0].fields) {
    Numbers values;
    for (const Metrics& row : rows) {
      values.push_back(row[field.name]);
    }
    const MeanAndDeviation spread(values);
    scores[name][field.name] = {{"mean", spread.mean}, {"deviation", spread.deviation}, {"values", values}};
  }
}

std::vector<Metrics> spread_from(const Json& scores, const char* name, const EvaluationKind& kind) {
  if (!scores.contains(name)) {
    return {};
  }
  std::vector<Metrics> rows(scores.at(name).at(kind.metrics[0].name).at("values").size(), {kind.metrics});
  for (const MetricField& field : kind.metrics) {
    for (size_t index = 0; index < rows.size(); ++index) {
      rows[index].values.push_back(number_from(scores.at(name).at(field.name).at("values").at(index)));
    }
  }
  return rows;
}

Json to_json(const Scores& scores) {
  Json object = to_json(scores.metrics);
  if (!scores.intervals.empty()) {
    object["interval"] = scores.intervals;
  }
  if (!scores.selection.empty()) {
    object["selected"] = scores.selection;
  }
  add_spread(object, "folds", scores.folds);
  add_spread(object, "repeats", scores.repeats);
  for (const ClassMetrics& one : scores.by_class) {
    object["per_class"].push_back({{"images", std::llround(one.images)},
                                   {"predicted", std::llround(one.predicted)},
                                   {"precision", one.precision},
                                   {"recall", one.recall},
                                   {"f1", one.f1},
                                   {"auc", one.auc}});
  }
  if (!scores.confusion.empty() && scores.confusion.size() <= most_confused_classes) {
    object["confusion"] = scores.confusion;
  }
  if (!scores.errors.values.empty()) {
    object["errors"] = {{"freedom", scores.errors.freedom}, {"values", scores.errors.values}};
  }
  return object;
}

Scores scores_from(const Json& object, const EvaluationKind& kind) {
  Scores scores{.metrics = metrics_from(object, kind),
                .confusion = object.value("confusion", Confusion()),
                .folds = spread_from(object, "folds", kind),
                .repeats = spread_from(object, "repeats", kind),
                .selection = object.value("selected", Selection())};
  // Version 1.0.0 did not record them.
  if (object.contains("errors")) {
    scores.errors = {object.at("errors").at("values").get<Numbers>(), object.at("errors").at("freedom")};
  }
  const Json intervals = object.value("interval", Json::object());
  for (const auto& [name, pair] : intervals.items()) {
    scores.intervals[name] = interval_from(pair);
  }
  for (const Json& one : object.value("per_class", Json::array())) {
    scores.by_class.push_back({one.at("images"), one.at("predicted"), one.at("precision"), one.at("recall"),
                               one.at("f1"), number_from(one.at("auc"))});
  }
  return scores;
}

void add_predictors(Json& object, const EncoderScores& scores, const EvaluationKind& kind) {
  for (const PredictorKind& predictor : kind.predictors) {
    if (scores.contains(predictor.name)) {
      object[predictor.name] = to_json(scores.at(predictor.name));
    }
  }
}

/// The scores in `object` of each predictor that the evaluation has.
EncoderScores predictors_from(const Json& object, const Json& evaluation, const EvaluationKind& kind) {
  EncoderScores scores;
  for (const PredictorKind& predictor : kind.predictors) {
    if (!predictor.is_optional || evaluation.contains(predictor.name)) {
      scores[predictor.name] = scores_from(object.at(predictor.name), kind);
    }
  }
  return scores;
}

Json to_json(const std::vector<Verdict>& verdicts) {
  Json list = Json::array();
  for (const Verdict& verdict : verdicts) {
    const Claim& claim = verdict.claim;
    Json object{{"verdict", claim.word()}};
    for (const auto& [name, text] : {std::pair{"evaluation", claim.evaluation},
                                     {"of", claim.of},
                                     {"against", claim.against},
                                     {"chosen_on", claim.chosen_on}}) {
      if (!text.empty()) {
        object[name] = text;
      }
    }
    if (!claim.against.empty()) {
      object["difference"] = claim.difference;
      object["interval"] = claim.interval;
    }
    object["headline"] = verdict.headline;
    list.push_back(std::move(object));
  }
  return list;
}

/// An object for each row.
Json to_json(const Detail& detail) {
  Json rows = Json::array();
  for (const std::vector<Cell>& cells : detail.rows) {
    Json& row = rows.emplace_back();
    for (size_t column = 0; column < cells.size(); ++column) {
      std::visit([&](const auto& cell) { row[detail.columns[column]] = cell; }, cells[column]);
    }
  }
  return rows;
}

Detail detail_from(const Json& rows) {
  Detail detail;
  for (const auto& [column, cell] : rows.at(0).items()) {
    detail.columns.push_back(column);
  }
  for (const Json& row : rows) {
    std::vector<Cell>& cells = detail.rows.emplace_back();
    for (const std::string& column : detail.columns) {
      const Json& cell = row.at(column);
      cells.push_back(cell.is_string() ? Cell(cell.get<std::string>()) : Cell(number_from(cell)));
    }
  }
  return detail;
}

Json to_json(const EvaluationResult& result, bool was_trained) {
  Json object{{"metric", result.metric},   {"images", result.images},
              {"groups", result.groups},   {"multi_label", result.is_multi_label},
              {"classes", result.classes}, {"warnings", result.warnings},
              {"digests", result.digests}, {"gain", result.gain()}};
  if (result.kind != &usual_evaluation_kind()) {
    object["kind"] = result.kind->name;
  }
  if (result.gain_interval) {
    object["gain_interval"] = *result.gain_interval;
  }
  if (result.has_lens()) {
    object["lens_gain"] = result.lens_gain();
  }
  if (result.lens_gain_interval) {
    object["lens_gain_interval"] = *result.lens_gain_interval;
  }
  object["verdicts"] = to_json(judge_run(result, was_trained));
  add_predictors(object, result.trained, *result.kind);
  if (result.has_lens()) {
    add_predictors(object["plain"], result.plain, *result.kind);
  }
  if (!result.lensed.empty()) {
    object["uses_lens"] = !result.has_dropped_lens;
    add_predictors(object["lens"], result.lensed, *result.kind);
  }
  add_predictors(object["untrained"], result.untrained, *result.kind);
  for (const auto& [name, detail] : result.details) {
    object["details"][name] = to_json(detail);
  }
  return object;
}

EvaluationResult evaluation_from(const std::string& name, const Json& object) {
  const EvaluationKind& kind = evaluation_kind(object.value("kind", usual_evaluation_kind().name));
  EvaluationResult result{.name = name,
                          .kind = &kind,
                          .classes = object.at("classes"),
                          .is_multi_label = object.at("multi_label"),
                          .images = object.at("images"),
                          .groups = object.at("groups"),
                          .metric = kind.metric(object.at("metric").get<std::string>()).name,
                          .digests = object.at("digests"),
                          .warnings = object.at("warnings"),
                          .trained = predictors_from(object, object, kind),
                          .untrained = predictors_from(object.at("untrained"), object, kind)};
  // Runs are compared by this one, so it is required.
  result.digests["score"] = object.at("digests").at("score");
  if (object.contains("gain_interval")) {
    result.gain_interval = interval_from(object.at("gain_interval"));
  }
  if (object.contains("plain")) {
    result.plain = predictors_from(object.at("plain"), object, kind);
  }
  if (object.contains("lens")) {
    result.lensed = predictors_from(object.at("lens"), object, kind);
    result.has_dropped_lens = !object.at("uses_lens").get<bool>();
  }
  const Json details = object.value("details", Json::object());
  for (const auto& [title, rows] : details.items()) {
    result.details[title] = detail_from(rows);
  }
  if (object.contains("lens_gain_interval")) {
    result.lens_gain_interval = interval_from(object.at("lens_gain_interval"));
  }
  return result;
}

/// As dump(), but a list of numbers stays on one line.
void append_json(const Json& value, const std::string& indent, std::string& text) {
  if (!value.is_structured() || value.empty() ||
      (value.is_array() && std::ranges::none_of(value, &Json::is_structured))) {
    text += value.dump(-1, ' ', false, Json::error_handler_t::replace);
    return;
  }
  const std::string inner = indent + "  ";
  const char* before = value.is_array() ? "[\n" : "{\n";
  for (const auto& [name, item] : value.items()) {
    text += std::exchange(before, ",\n") + inner + (value.is_array() ? "" : Json(name).dump() + ": ");
    append_json(item, inner, text);
  }
  text += "\n" + indent + (value.is_array() ? "]" : "}");
}

void write_json(const fs::path& file, const Json& document) {
  std::string text;
  append_json(document, "", text);
  write_file_atomically(file, text + "\n");
}

}  // namespace

const EvaluationResult* Results::find(const std::string& name) const {
  const auto found = std::ranges::find(evaluations, name, &EvaluationResult::name);
  return found == evaluations.end() ? nullptr : &*found;
}

void write_results(const fs::path& file, const Results& results) {
  Json evaluations = Json::object();
  for (const EvaluationResult& evaluation : results.evaluations) {
    evaluations[evaluation.name] = to_json(evaluation, results.images_per_s > 0);
  }
  const fs::path folder = fs::absolute(file).parent_path();
  const std::vector<Verdict> of_training =
      judge_training({{.name = "the run", .runs = {{{folder}, results}}}});
  write_json(file, {{"images_per_s", results.images_per_s},
                    {"steps", results.steps},
                    {"version", results.version},
                    {"sets", results.set_sizes},
                    {"verdicts", to_json(of_training)},
                    {"eval", evaluations}});
}

void write_verdicts(const fs::path& file, const std::vector<Verdict>& verdicts) {
  write_json(file, {{"sweep_format", 1}, {"verdicts", to_json(verdicts)}});
}

bool is_verdict_file(const fs::path& file) {
  return read_file(file).starts_with("{\n  \"sweep_format\": ");
}

Results read_results(const fs::path& file) {
  try {
    const Json document = Json::parse(shallow_json(read_file(file), file.string()));
    Results results{.images_per_s = document.at("images_per_s").get<double>(),
                    .steps = document.value("steps", int64_t{0}),
                    .version = document.value("version", ""),
                    .set_sizes = document.value("sets", std::map<std::string, int64_t>())};
    for (const auto& [name, object] : document.at("eval").items()) {
      results.evaluations.push_back(evaluation_from(name, object));
    }
    return results;
  } catch (const Json::exception& reason) {
    throw InputError("{} is damaged ({}); `sidelight eval` writes it anew", file.string(), reason.what());
  }
}

}  // namespace sidelight
