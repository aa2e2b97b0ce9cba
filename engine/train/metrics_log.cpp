#include "train/metrics_log.hpp"

#include <nlohmann/json.hpp>

#include <cmath>
#include <fstream>
#include <optional>

namespace sidelight {
namespace {

using Json = nlohmann::ordered_json;

/// Nothing at the end of the file, or at a line that is cut short or is not a step's.
std::optional<StepMetrics> read_line(std::istream& stream) {
  std::string line;
  if (!std::getline(stream, line) || stream.eof()) {
    return std::nullopt;
  }
  Json object = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object() || !object["step"].is_number_integer() || !object["epoch"].is_number_integer()) {
    return std::nullopt;
  }
  StepMetrics metrics{.step = object["step"].get<int64_t>(), .epoch = object["epoch"].get<int64_t>()};
  for (const auto& [name, value] : object.items()) {
    if (name != "step" && name != "epoch") {
      metrics.values.emplace_back(name, value.is_number() ? value.get<double>() : NAN);
    }
  }
  return metrics;
}

fs::path cut_before(const fs::path& file, int64_t first_step) {
  std::ifstream stream(file, std::ios::binary);
  if (stream) {
    std::streamoff kept_bytes = 0;
    for (auto line = read_line(stream); line && line->step < first_step; line = read_line(stream)) {
      kept_bytes = stream.tellg();
    }
    fs::resize_file(file, kept_bytes);
  }
  return file;
}

}  // namespace

MetricsLog::MetricsLog(const fs::path& file, int64_t first_step)
    : file_(cut_before(file, first_step), OutputFile::Mode::append) {}

void MetricsLog::append(const StepMetrics& metrics) {
  Json line{{"step", metrics.step}, {"epoch", metrics.epoch}};
  for (const auto& [name, value] : metrics.values) {
    line[name] = value;
  }
  file_.write(line.dump() + "\n");
}

std::vector<StepMetrics> read_metrics(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::vector<StepMetrics> steps;
  while (auto line = read_line(stream)) {
    steps.push_back(std::move(*line));
  }
  return steps;
}

}  // namespace sidelight
