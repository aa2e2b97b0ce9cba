#include "train/metrics_log.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <optional>

#include "base/context.hpp"
#include "base/file_replacement.hpp"
#include "base/json_depth.hpp"

namespace sidelight {
namespace {

using Json = nlohmann::ordered_json;

/// Nothing at the end of the file, or at a line that is cut short or is not a step's.
std::optional<StepMetrics> read_line(std::istream& stream) {
  std::string line;
  if (!std::getline(stream, line) || stream.eof() || is_too_deep(line)) {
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

std::string format_line(const StepMetrics& metrics) {
  Json line{{"step", metrics.step}, {"epoch", metrics.epoch}};
  for (const auto& [name, value] : metrics.values) {
    line[name] = value;
  }
  return line.dump() + "\n";
}

/// Writes the log anew from those of its lines that are whole and in order.
void fill_gaps(const fs::path& file, int64_t steps, int64_t steps_per_epoch) {
  AtomicFile output(file);
  int64_t next = 0;
  int64_t lost = 0;
  const auto fill_up_to = [&](int64_t step) {
    for (; next < step; ++next, ++lost) {
      output.write(format_line({.step = next, .epoch = next / steps_per_epoch}));
    }
  };
  for (std::ifstream stream(file, std::ios::binary); stream.good();) {
    if (const auto line = read_line(stream); line && line->step >= next && line->step < steps) {
      fill_up_to(line->step);
      output.write(format_line(*line));
      ++next;
    }
  }
  fill_up_to(steps);
  output.commit();
  if (lost > 0) {
    remark("warning: {} had lost {} of its {} steps, which now have lines without values", file.string(),
           lost, steps);
  }
}

fs::path keep_steps(const fs::path& file, int64_t steps, int64_t steps_per_epoch) {
  std::ifstream stream(file, std::ios::binary);
  for (int64_t step = 0; step < steps; ++step) {
    if (const auto line = read_line(stream); !line || line->step != step) {
      fill_gaps(file, steps, steps_per_epoch);
      return file;
    }
  }
  std::error_code error;
  if (stream) {
    fs::resize_file(file, stream.tellg(), error);
  }
  if (error) {
    fail_to_write(file, error.value());
  }
  return file;
}

}  // namespace

std::optional<double> StepMetrics::find(std::string_view name) const {
  const auto found = std::ranges::find(values, name, &NamedNumbers::value_type::first);
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

MetricsLog::MetricsLog(const fs::path& file, int64_t first_step, int64_t steps_per_epoch)
    : file_(keep_steps(file, first_step, steps_per_epoch), OutputFile::Mode::append) {}

void MetricsLog::append(const StepMetrics& metrics) {
  file_.write(format_line(metrics));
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
