// One function a command. Each throws on failure, and main turns that into the exit status.
#pragma once

#include "cli/outputs.hpp"
#include "cli/session.hpp"
#include "experiment/following_defaults.hpp"
#include "report/results.hpp"
#include "train/trainer.hpp"
#include "verify/benchmark.hpp"
#include "verify/check_runner.hpp"

namespace sidelight {

/// Each is KEY=VALUE.
using Overrides = std::vector<std::string>;

struct ManifestArguments {
  fs::path file;
  Overrides overrides;

  Manifest load() const { return with_defaults_following(load_manifest(file, overrides)); }
};

/// New images for a run's encoder.
struct ImageArguments {
  RunFolder run;
  std::string images;
  Overrides overrides;
};

/// Trains or resumes, then evaluates. Returns the results, or nothing if the run is paused.
std::optional<Results> train_run(Manifest manifest, const RunFolder& run, const DeviceArguments& device,
                                 const TrainOptions& options);
/// Refuses whatever train_run would refuse before its first step, and writes nothing.
void check_run(Manifest manifest, const RunFolder& run, const DeviceArguments& device);

void train_command(const ManifestArguments& manifest, const RunFolder& run, const DeviceArguments& device,
                   const TrainOptions& options);
void check_command(const ManifestArguments& manifest, const DeviceArguments& device);
void demo_command(const fs::path& out, const DeviceArguments& device);
void sweep_command(const ManifestArguments& manifest, const fs::path& out, bool is_forced,
                   const DeviceArguments& device);

/// Scores a run with a manifest that may add to its own, and saves that. For an unfinished run it only prints
/// the scores, and returns nothing.
std::optional<Results> score_run(Manifest manifest, const RunFolder& run, const DeviceArguments& device,
                                 bool has_additions);
/// `more` has sets and evaluations to add; its file may be empty.
void eval_run_command(const RunFolder& run, const ManifestArguments& more, const DeviceArguments& device);
/// Of the manifest's pretrained weights. `out` may be empty.
void eval_weights_command(const ManifestArguments& manifest, const fs::path& out,
                          const DeviceArguments& device);
/// The path may be empty.
void report_command(const std::vector<std::string>& runs, const Destination& out,
                    const DeviceArguments& device);
void audit_command(const RunFolder& run, bool is_forced, const DeviceArguments& device);

void embed_command(const ImageArguments& given, const Destination& out, const DeviceArguments& device);
/// `classifier` names an evaluation. Here it may be empty for the run's default, and in an export for none.
void predict_command(const ImageArguments& given, const std::string& classifier, const Destination& out,
                     const DeviceArguments& device);
void export_command(const RunFolder& run, const std::string& classifier, const Destination& destination);

void data_get_command(const std::string& name, const std::string& mirror);
/// These two take a manifest, or the path of one set.
void data_inspect_command(const ManifestArguments& given, int threads);
void data_pack_command(const ManifestArguments& given, const Destination& out, int threads);
void data_preview_command(const ManifestArguments& manifest, const Destination& out,
                          const DeviceArguments& device);

/// `name` may be empty for all.
void plugin_list_command(const std::string& name);
void plugin_new_command(const std::string& kind, const std::string& name);
void plugin_check_command(const fs::path& file, const Overrides& overrides, const DeviceArguments& device);
void schema_command(bool as_markdown);

/// The manifest's file may be empty.
void bench_command(const ManifestArguments& manifest, const Destination& out, const DeviceArguments& device,
                   BenchmarkOptions options);

struct GpuCheckOptions {
  /// Only the checks whose names hold it run.
  std::string filter;
  bool only_small = false;
  /// For the manifests of the checks at real sizes.
  Overrides overrides;
  CheckLimits limits;
  /// May be empty.
  std::string json_file;
};
void gpu_check_command(const GpuCheckOptions& options, bool is_forced, const DeviceArguments& device);

}  // namespace sidelight
