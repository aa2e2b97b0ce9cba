#include <sidelight/limits.hpp>

#include <algorithm>
#include <cstdlib>

#include "api/detail/manifests.hpp"
#include "api/detail/outputs.hpp"
#include "api/detail/session.hpp"
#include "base/context.hpp"
#include "base/median.hpp"
#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "report/csv_table.hpp"
#include "report/text_tables.hpp"
#include "runtime/switches.hpp"
#include "verify/benchmark.hpp"
#include "verify/calls.hpp"
#include "verify/commands/commands.hpp"

namespace sidelight {
namespace {

constexpr double billion = 1e9;
constexpr double least_share_shown = 0.002;

OutputKind benchmark_kind() {
  return {"bench", {".json"}, [](const fs::path& file) {
            return file_starts_with(file, "{\n \"format_version\": 1,\n \"manifest\": ");
          }};
}

Benchmark with_manifest(const ManifestSource& manifest, const Destination& out, BenchmarkOptions options) {
  const Session session(load(manifest), WeightsUse::if_available);
  claim_output(out, benchmark_kind(), session.experiment);
  if (session.experiment.data.is_size_assumed()) {
    remark("warning: the images' size is assumed, because they are absent; set data.main.size");
  }
  Benchmark benchmark = benchmark_steps(session.experiment, session.compute, options);
  benchmark.manifest = manifest.file.string();
  for (const auto& [key, value] : session.experiment.settings().resolved()) {
    benchmark.settings[key] = format_value(value);
  }
  return benchmark;
}

Benchmark without_manifest(const std::vector<std::string>& overrides, BenchmarkOptions options) {
  const std::map<std::string, DType> precisions{
      {"f32", DType::f32}, {"bf16", DType::bf16}, {"f64", DType::f64}};
  Settings settings(parse_manifest("", "the command line", overrides));
  const auto name = settings.get<std::string>("train.precision", "auto", /*help=*/{},
                                              sl::one_of({"auto", "f32", "bf16", "f64"}));
  settings.refuse_unknown_keys();

  const std::unique_ptr<Backend> backend = open_device();
  const DType usual =
      backend->name() != "reference" && backend->computes_in(DType::bf16) ? DType::bf16 : DType::f32;
  const DType precision = name == "auto" ? usual : precisions.at(name);
  if (!backend->computes_in(precision)) {
    settings.refuse("train.precision",
                    fmt::format("is {}, which the {} backend does not have on {}; use \"auto\" or \"f32\"",
                                name, backend->name(), backend->hardware()));
  }
  return benchmark_typical_calls({.backend = *backend,
                                  .real = precision == DType::f64 ? DType::f64 : DType::f32,
                                  .threads = current_context().threads,
                                  .activations = precision == DType::bf16 ? DType::bf16 : DType::f32},
                                 options);
}

void add_environment(Benchmark& benchmark) {
  for (const char* variable :
       {switches_variable, "ONEDNN_MAX_CPU_ISA", "OMP_PROC_BIND", "OMP_PLACES", "OMP_WAIT_POLICY"}) {
    if (const char* value = std::getenv(variable)) {
      benchmark.settings[variable] = value;
    }
  }
  if (benchmark.device == "cpu") {
    benchmark.instruction_set = reinterpret_cast<const char* (*)()>(
        load_function(library_folder() / "backends/cpu.so", "sidelight_instruction_set"))();
  }
}

std::vector<std::string> row_of(const std::string& name, const Cost& cost, const Benchmark& benchmark) {
  const double flops_per_s = cost.flops / cost.seconds;
  const double bytes_per_s = cost.bytes / cost.seconds;
  return {name,
          std::to_string(cost.launches),
          fmt::format("{:.2f}", 1000 * cost.seconds),
          format_percent(cost.seconds / benchmark.total.seconds),
          cost.flops > 0 ? fmt::format("{:.1f}", flops_per_s / billion) : "-",
          cost.flops > 0 ? fmt::format("{:.0f}%", 100 * flops_per_s / benchmark.peak.flops_per_s) : "-",
          fmt::format("{:.1f}", bytes_per_s / billion),
          fmt::format("{:.0f}%", 100 * bytes_per_s / benchmark.peak.bytes_per_s),
          cost.error ? fmt::format("{:.0e}", *cost.error) : "-"};
}

/// The op, with only as much of its shapes as tells it from the other typical calls.
std::string short_name(const OpCall& call) {
  std::string name = call.op;
  for (size_t input = 0; input < std::min<size_t>(call.inputs.size(), 2); ++input) {
    name += " " + describe_type(call.inputs[input]);
  }
  return name;
}

void print_breakdown(const Benchmark& benchmark) {
  std::vector<std::vector<std::string>> rows{
      {"op", "launches", "ms", "share", "GFLOP/s", "of peak", "GB/s", "of peak", "error"}};
  if (benchmark.manifest.empty()) {
    for (const CallCost& call : benchmark.calls) {
      if (call.seconds >= least_share_shown * benchmark.total.seconds) {
        rows.push_back(row_of(short_name(call.call), call, benchmark));
      }
    }
  } else {
    for (const OpCost& op : benchmark.ops) {
      rows.push_back(row_of(op.op, op, benchmark));
    }
  }
  rows.push_back(row_of("all", benchmark.total, benchmark));
  say("  machine   {:.1f} GFLOP/s in a matrix product, {:.1f} GB/s in a copy",
      benchmark.peak.flops_per_s / billion, benchmark.peak.bytes_per_s / billion);
  say("\n{}\n", format_table(rows));
  say("Winograd convolutions can exceed 100%, since FLOPs are counted by the direct formula, and so can "
      "bytes that a cache holds.");
}

void print_summary(const Benchmark& benchmark) {
  say("{} on {} ({}), {}, {} threads", benchmark.manifest.empty() ? "Typical calls" : benchmark.manifest,
      benchmark.device, benchmark.hardware, benchmark.precision, benchmark.threads);
  if (!benchmark.step_seconds.empty()) {
    const double usual = median(benchmark.step_seconds);
    const auto [fastest, slowest] = std::ranges::minmax(benchmark.step_seconds);
    say("  speed     {:.1f} images/s ({:.1f} to {:.1f} over {} steps); {:.1f} ms a step of {} images",
        benchmark.images_per_s(usual), benchmark.images_per_s(slowest), benchmark.images_per_s(fastest),
        benchmark.step_seconds.size(), 1000 * usual, benchmark.batch_size);
  }
  say("  a step    {} launches, which move {}", benchmark.launches,
      format_bytes(static_cast<size_t>(benchmark.moved_bytes)));
  say("  memory    {} planned{}", format_bytes(benchmark.planned_bytes),
      benchmark.peak_bytes ? ", " + format_bytes(*benchmark.peak_bytes) + " at the process's peak" : "");
}

}  // namespace

void bench(const Context& context, const BenchRequest& request) {
  const ContextScope scope(context);
  const auto& [manifest, out, steps, only_steps] = request;
  const BenchmarkOptions options{steps, only_steps};
  if (manifest.file.empty()) {
    claim_output(out, benchmark_kind());
  }
  Benchmark benchmark = manifest.file.empty() ? without_manifest(manifest.overrides, options)
                                              : with_manifest(manifest, out, options);
  add_environment(benchmark);
  print_summary(benchmark);
  if (!benchmark.calls.empty()) {
    print_breakdown(benchmark);
  }
  if (!benchmark.is_loss_finite) {
    remark("warning: the loss was not finite on these images, which can change the timings");
  }
  write_benchmark(out.path, benchmark);
  say("Wrote {}", out.path.string());
}

}  // namespace sidelight
