// The real cuDNN, planning for cards that are only described to it.
#include <dlfcn.h>

#include <catch2/catch_test_macros.hpp>

#include <set>

#include "base/stopwatch.hpp"
#include "cuda/lowering/library_calls.hpp"
#include "cuda/lowering/lowering.hpp"
#include "cuda/nvidia/nccl_library.hpp"
#include "eval/features.hpp"
#include "runtime/host_backend.hpp"
#include "support/errors.hpp"
#include "support/manifest_runs.hpp"
#include "support/scratch.hpp"
#include "train/step_graph.hpp"
#include "verify/calls.hpp"
#include "verify/checks.hpp"
#include "verify/op_cases.hpp"

namespace sidelight::testing {
namespace {

const fs::path source = SIDELIGHT_SOURCE;

struct Card {
  std::string name;
  int architecture;
};

cuda::Cudnn described(const Card& card) {
  return {read_file(source / "tests/cuda/plans" / (card.name + ".json")), card.architecture};
}

/// Gets the calls that the cuda backend would get, and notes what that would ask of cuDNN, and for which
/// manifest.
class CallRecorder : public HostBackend {
 public:
  CallRecorder() : HostBackend({}) {}

  fs::path manifest;
  std::map<cuda::Convolution, fs::path> convolutions;
  std::map<cuda::Attention, fs::path> attentions;
  std::vector<OpCall> library_calls;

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
    if (call.op.starts_with("conv2d") || call.op.starts_with("attention")) {
      library_calls.push_back(call);
    }
    if (call.op.starts_with("conv2d")) {
      convolutions.emplace(cuda::convolution_for(call), manifest);
    } else if (call.op.starts_with("attention") && call.inputs[0].dtype == DType::bf16) {
      attentions.emplace(cuda::attention_for(call), manifest);
    }
    return {};
  }
};

/// Each with the overrides that choose one of its runs.
std::set<std::pair<fs::path, std::vector<std::string>>> shipped_manifests() {
  std::set<std::pair<fs::path, std::vector<std::string>>> manifests;
  for (const char* folder : {"configs", "bench/workloads", "plugins/checks/real"}) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(source / folder)) {
      if (entry.path().extension() == ".toml") {
        for (const std::vector<std::string>& overrides : overrides_of_each_run(entry.path())) {
          manifests.emplace(entry.path(), overrides);
        }
      }
    }
  }
  return manifests;
}

template <typename Problem>
void check_plans(cuda::Cudnn& cudnn, const std::map<Problem, fs::path>& problems, const std::string& kind) {
  const Stopwatch stopwatch;
  size_t largest_workspace = 0;
  for (const auto& [problem, manifest] : problems) {
    INFO(manifest);
    CHECK_NOTHROW(largest_workspace = std::max(largest_workspace, cudnn.plan(problem).workspace_bytes));
  }
  fmt::print("{} {} in {:.0f} s, with at most {} MB of workspace\n", problems.size(), kind,
             stopwatch.seconds(), largest_workspace / 1'000'000);
}

void check_card(const Card& card, CallRecorder calls) {
  INFO(card.name);
  const bool has_bf16 = card.architecture >= 80;
  std::erase_if(calls.convolutions,
                [&](const auto& entry) { return entry.first.dtype == DType::bf16 && !has_bf16; });
  cuda::Cudnn cudnn = described(card);
  check_plans(cudnn, calls.convolutions, "convolutions for the " + card.name);
  if (has_bf16 && cuda::Cudnn::has_sound_attention()) {
    check_plans(cudnn, calls.attentions, "attentions for the " + card.name);
  }
  for (const auto& [convolution, manifest] : calls.convolutions) {
    const Shape& weight = convolution.weight.sizes;
    // cuDNN 9.10 has no tensor cores for some patch embeddings.
    const bool is_excused = weight[2] >= 8 && !cuda::Cudnn::has_sound_attention();
    if (convolution.dtype == DType::bf16 && weight[1] == convolution.x.sizes[1] && !is_excused) {
      INFO(manifest << ": pass " << static_cast<int>(convolution.pass) << " of "
                    << format_shape(convolution.x.sizes) << " with " << format_shape(weight));
      CHECK(cudnn.plan(convolution).is_on_tensor_cores);
    }
  }
}

TEST_CASE(
    "cuDNN plans every convolution and attention of every shipped manifest for a T4, an A100 and an H100") {
  const ScratchFolder empty_cache;
  const ScopedVariable no_data("SIDELIGHT_DATA", std::nullopt);
  const ScopedVariable no_models("HF_HUB_CACHE", empty_cache.path().string());
  const ScopedVariable no_downloads("HF_HUB_OFFLINE", "1");
  const auto manifests = shipped_manifests();
  const Stopwatch stopwatch;
  CallRecorder recorder;
  for (const auto& [manifest, overrides] : manifests) {
    INFO(manifest);
    recorder.manifest = manifest;
    const Experiment experiment(load_manifest(manifest, overrides), WeightsUse::if_available);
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

  for (const Card& card : {Card{"t4", 75}, Card{"a100", 80}, Card{"h100", 90}}) {
    check_card(card, recorder);
  }
}

TEST_CASE(
    "gpu-check has each convolution of its real networks, and cuDNN fuses the attention that it expects") {
  std::string names;
  for (const Check& check : real_size_checks("", {}, 1)) {
    names += check.name + "\n";
  }
  CallRecorder recorder;
  for (const fs::path& manifest : manifests_to_check("checks/real")) {
    const Experiment experiment(load_manifest(manifest), WeightsUse::none);
    for (const DType activations : {DType::bf16, DType::f32}) {
      plan_step(experiment, {recorder, DType::f32, 1, activations});
    }
  }
  REQUIRE(recorder.library_calls.size() >= 200);
  for (const OpCall& call : recorder.library_calls) {
    INFO(describe_call(call));
    CHECK(names.find(describe_call(call).substr(call.op.size())) != std::string::npos);
  }

  recorder.attentions.clear();
  for (const OpCase& op_case : gpu_op_cases()) {
    Tracer tracer(DType::f32);
    tracer.set_in_layer(true);
    trace_case(op_case, tracer);
    if (op_case.has_fused_attention && op_case.shapes[0][0] <= cuda::most_grid_rows) {
      const Plan plan(tracer.graph(), recorder, {.activations = DType::bf16});
    }
  }
  REQUIRE(recorder.attentions.size() >= 8);
  if (cuda::Cudnn::has_sound_attention()) {
    cuda::Cudnn cudnn = described({"h100", 90});
    check_plans(cudnn, recorder.attentions, "attentions of gpu-check");
  }
}

TEST_CASE("cuDNN gives another engine for each that is barred, until none is left") {
  cuda::Cudnn cudnn = described({"h100", 90});
  const cuda::Convolution convolution =
      cuda::convolution_for({.op = "conv2d",
                             .attributes = {{"stride", 1}, {"padding", 1}, {"groups", 1}},
                             .inputs = {{DType::bf16, {64, 32, 32, 64}}, {DType::f32, {64, 64, 3, 3}}},
                             .outputs = {{DType::bf16, {64, 32, 32, 64}}}});
  cuda::Engines barred;
  const auto bar_all = [&] {
    while (barred.insert(cudnn.plan(convolution, barred).engine).second) {
    }
  };
  CHECK_THROWS_WITH(bar_all(), says("cuDNN has no engine"));
  CHECK(barred.size() >= 2);
}

TEST_CASE("NCCL is opened when it is first needed") {
  CHECK(dlopen("libnccl.so.2", RTLD_LAZY | RTLD_NOLOAD) == nullptr);
  CHECK_THAT(cuda::nccl_library().ncclGetErrorString(ncclInvalidUsage), says("invalid usage"));
}

TEST_CASE("cuDNN refuses to plan a wrong output size or an odd head size") {
  cuda::Cudnn cudnn = described({"h100", 90});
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
