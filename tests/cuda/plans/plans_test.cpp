// The real cuDNN, planning for an H100 that is only described to it.
#include <catch2/catch_test_macros.hpp>

#include <set>

#include "base/stopwatch.hpp"
#include "cuda/lowering/library_calls.hpp"
#include "cuda/lowering/lowering.hpp"
#include "eval/features.hpp"
#include "runtime/host_backend.hpp"
#include "support/errors.hpp"
#include "support/scratch.hpp"
#include "train/step_graph.hpp"

namespace sidelight::testing {
namespace {

const fs::path source = SIDELIGHT_SOURCE;

cuda::Cudnn described_h100() {
  return {read_file(source / "tests/cuda/plans/h100.json"), 90};
}

/// Gets the calls that the cuda backend would get, and notes what that would ask of cuDNN, and for which
/// manifest.
class CallRecorder : public HostBackend {
 public:
  CallRecorder() : HostBackend({}) {}

  fs::path manifest;
  std::map<cuda::Convolution, fs::path> convolutions;
  std::map<cuda::Attention, fs::path> attentions;

  std::string name() const override { return "cuda"; }
  bool is_gpu() const override { return true; }
  bool computes_in(DType dtype) const override { return dtype != DType::f64; }
  bool has_kernel(const std::string& op) const override { return cuda::lowering_table().contains(op); }
  bool takes_bf16(const OpCall& call) const override {
    const auto takes = cuda::lowering_table().at(call.op).takes_bf16;
    return takes != nullptr && takes(call);
  }

  Kernel prepare(const OpCall& call) override {
    if (!has_kernel(call.op)) {
      FAIL("the cuda backend lacks the op " << call.op);
    }
    if (call.op.starts_with("conv2d")) {
      convolutions.emplace(cuda::convolution_for(call), manifest);
    } else if (call.op.starts_with("attention") && call.inputs[0].dtype == DType::bf16) {
      attentions.emplace(cuda::attention_for(call), manifest);
    }
    return {};
  }
};

std::set<fs::path> shipped_manifests() {
  std::set<fs::path> manifests;
  for (const char* folder : {"configs", "bench/workloads"}) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(source / folder)) {
      if (entry.path().extension() == ".toml") {
        manifests.insert(entry.path());
      }
    }
  }
  return manifests;
}

template <typename Problem>
void check_plans(cuda::Cudnn& cudnn, const std::map<Problem, fs::path>& problems, const char* kind) {
  const Stopwatch stopwatch;
  size_t largest_workspace = 0;
  for (const auto& [problem, manifest] : problems) {
    INFO(manifest);
    CHECK_NOTHROW(largest_workspace = std::max(largest_workspace, cudnn.plan(problem).workspace_bytes));
  }
  fmt::print("{} {} in {:.0f} s, with at most {} MB of workspace\n", problems.size(), kind,
             stopwatch.seconds(), largest_workspace / 1'000'000);
}

TEST_CASE("cuDNN plans every convolution and attention of every shipped manifest for an H100") {
  const ScratchFolder empty_cache;
  const ScopedVariable no_data("SIDELIGHT_DATA", std::nullopt);
  const ScopedVariable no_models("HF_HUB_CACHE", empty_cache.path().string());
  const ScopedVariable no_downloads("HF_HUB_OFFLINE", "1");
  const std::set<fs::path> manifests = shipped_manifests();
  const Stopwatch stopwatch;
  CallRecorder recorder;
  for (const fs::path& manifest : manifests) {
    INFO(manifest);
    recorder.manifest = manifest;
    const Experiment experiment(load_manifest(manifest, {}), WeightsUse::if_available);
    for (const DType activations : {DType::bf16, DType::f32}) {
      if (experiment.model.has_method()) {
        plan_step(experiment, {recorder, DType::f32, 1, activations});
      }
    }
    plan_features(experiment, {recorder, DType::f32, 1});
  }
  fmt::print("{} manifests in {:.0f} s\n", manifests.size(), stopwatch.seconds());
  REQUIRE(manifests.size() >= 100);
  REQUIRE(recorder.convolutions.size() >= 100);
  REQUIRE(recorder.attentions.size() >= 2);

  cuda::Cudnn cudnn = described_h100();
  check_plans(cudnn, recorder.convolutions, "convolutions");
  check_plans(cudnn, recorder.attentions, "attentions");

  for (const auto& [convolution, manifest] : recorder.convolutions) {
    const Shape& weight = convolution.weight.sizes;
    if (convolution.dtype == DType::bf16 && weight[1] == convolution.x.sizes[1]) {
      INFO(manifest << ": pass " << static_cast<int>(convolution.pass) << " of "
                    << format_shape(convolution.x.sizes) << " with " << format_shape(weight));
      CHECK(cudnn.plan(convolution).is_on_tensor_cores);
    }
  }
}

TEST_CASE("cuDNN refuses to plan a wrong output size or an odd head size") {
  cuda::Cudnn cudnn = described_h100();
  const OpCall convolution{.op = "conv2d",
                           .attributes = {{"stride", 1}, {"padding", 1}, {"groups", 1}},
                           .inputs = {{DType::bf16, {2, 8, 8, 16}}, {DType::f32, {16, 16, 3, 3}}},
                           .outputs = {{DType::bf16, {2, 7, 7, 16}}}};
  CHECK_THROWS_WITH(cudnn.plan(cuda::convolution_for(convolution)), says("cuDNN has no engine"));
  const OpCall attention{
      .op = "attention", .attributes = {{"heads", 2}}, .inputs = {{DType::bf16, {2, 16, 72}}}};
  CHECK_THROWS_WITH(cudnn.plan(cuda::attention_for(attention)), says("cuDNN has no engine"));
}

}  // namespace
}  // namespace sidelight::testing
