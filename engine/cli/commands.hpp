// One function a command. Each throws on failure, and main turns that into the exit status.
#pragma once

#include "cli/session.hpp"
#include "train/trainer.hpp"
#include "verify/benchmark.hpp"

namespace sidelight {

struct ManifestArguments {
  fs::path file;
  /// Each is KEY=VALUE.
  std::vector<std::string> overrides;
};

/// Trains or resumes, then evaluates. Returns the results, or nothing if the run is paused.
std::optional<Results> train_run(const ManifestArguments& manifest, const RunFolder& run,
                                 const DeviceArguments& device, const TrainOptions& options);

void train_command(const ManifestArguments& manifest, const RunFolder& run, const DeviceArguments& device,
                   const TrainOptions& options);
void check_command(const ManifestArguments& manifest, const DeviceArguments& device);
void eval_command(const RunFolder& run, const DeviceArguments& device);
void embed_command(const RunFolder& run, const std::string& images, const std::vector<std::string>& overrides,
                   const fs::path& out, const DeviceArguments& device);
void data_get_command(const std::string& name, const std::string& mirror);
/// These two take a manifest, or the path of one set.
void data_inspect_command(const ManifestArguments& given, int threads);
void data_pack_command(const ManifestArguments& given, const fs::path& out, int threads);
void data_preview_command(const ManifestArguments& manifest, const fs::path& out,
                          const DeviceArguments& device);
void demo_command(const fs::path& out, const DeviceArguments& device);
/// The manifest's file may be empty.
void bench_command(const ManifestArguments& manifest, const fs::path& out, const DeviceArguments& device,
                   BenchmarkOptions options);
/// Runs the checks whose names hold `filter`.
void gpu_check_command(const std::string& filter, const DeviceArguments& device);

}  // namespace sidelight
