#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/median.hpp"
#include "verify/benchmark.hpp"
#include "verify/calls.hpp"

namespace sidelight {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;
constexpr double giga = 1e9;

Json with_cost(Json entry, const Cost& cost, const Benchmark& benchmark) {
  entry["launches"] = cost.launches;
  entry["seconds"] = cost.seconds;
  entry["share"] = cost.seconds / benchmark.total.seconds;
  entry["gflop_per_s"] = cost.flops / cost.seconds / giga;
  entry["gb_per_s"] = cost.bytes / cost.seconds / giga;
  // JSON has no infinity, and null means that nothing was measured.
  entry["error"] = cost.error ? Json(std::min(*cost.error, std::numeric_limits<double>::max())) : Json();
  return entry;
}

Json rates_of(const Benchmark& benchmark) {
  if (benchmark.step_seconds.empty()) {
    return {};
  }
  const auto [fastest, slowest] = std::ranges::minmax(benchmark.step_seconds);
  return {{"median", benchmark.images_per_s(median(benchmark.step_seconds))},
          {"min", benchmark.images_per_s(slowest)},
          {"max", benchmark.images_per_s(fastest)}};
}

Json types_of(const std::vector<TensorType>& types) {
  Json list = Json::array();
  for (const TensorType& type : types) {
    list.push_back({{"dtype", name_of(type.dtype)}, {"shape", type.shape}});
  }
  return list;
}

}  // namespace

void write_benchmark(const fs::path& file, const Benchmark& benchmark) {
  Json document{
      {"format_version", format_version},
      {"manifest", benchmark.manifest.empty() ? Json() : Json(benchmark.manifest)},
      {"version", SIDELIGHT_VERSION},
      {"device", benchmark.device},
      {"hardware", benchmark.hardware},
      {"instruction_set", benchmark.instruction_set.empty() ? Json() : Json(benchmark.instruction_set)},
      {"precision", benchmark.precision},
      {"threads", benchmark.threads},
      {"batch_size", benchmark.batch_size},
      {"step_seconds", benchmark.step_seconds},
      {"images_per_s", rates_of(benchmark)},
      {"launches", benchmark.launches},
      {"moved_bytes", benchmark.moved_bytes},
      {"planned_bytes", benchmark.planned_bytes},
      {"peak_bytes", benchmark.peak_bytes ? Json(*benchmark.peak_bytes) : Json()}};
  document["settings"] = benchmark.settings;
  if (!benchmark.calls.empty()) {
    document["machine"] = {{"gflop_per_s", benchmark.peak.flops_per_s / giga},
                           {"gb_per_s", benchmark.peak.bytes_per_s / giga}};
  }
  for (const OpCost& op : benchmark.ops) {
    document["ops"].push_back(with_cost({{"op", op.op}}, op, benchmark));
  }
  for (const CallCost& call : benchmark.calls) {
    const Json entry{{"op", call.call.op},
                     {"description", describe_call(call.call)},
                     {"module", call.module},
                     {"inputs", types_of(call.call.inputs)},
                     {"outputs", types_of(call.call.outputs)}};
    document["calls"].push_back(with_cost(entry, call, benchmark));
  }
  write_file_atomically(file, document.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace sidelight
