// What `--device auto` and `--device cuda` say.
#include <dlfcn.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "emulated_program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

ScopedVariable with_mock_driver() {
  return {"LD_LIBRARY_PATH", SIDELIGHT_MOCK_DRIVER};
}

TEST_CASE("auto takes a usable GPU, and says so") {
  const TinyProject project;
  const ScopedVariable driver = with_mock_driver();
  CHECK_THAT(
      EmulatedProgram().run({"check", project.manifest()}).output,
      says("Using cuda (Emulated H100") && says("it has a usable GPU") && says("planned on cuda in bf16"));
}

TEST_CASE("a T4 trains in float32, and bf16 is refused on it") {
  const EmulatedProgram program;
  const TinyProject project;
  const ScopedVariable gpu("EMULATED_GPU", "T4");
  CHECK_THAT(program.on_gpu(train_words(project, "run")), says("on cuda") && says("in f32"));
  CHECK_THAT(program.on_gpu(train_words(project, "other", {"--set=train.precision=bf16"}), 2),
             says("does not have on Emulated T4"));
  CHECK_THAT(program.on_gpu({"gpu-check", "conv2d, strided", "--small"}),
             says("it has no bf16") && !says(", bf16"));
}

TEST_CASE("the real backend does not link NCCL") {
  void* backend = dlopen((fs::path(SIDELIGHT_BUILD) / "lib/sidelight/backends/cuda.so").c_str(), RTLD_NOW);
  REQUIRE(backend != nullptr);
  CHECK(dlsym(backend, "cudnnCreate") != nullptr);
  CHECK(dlsym(backend, "ncclAllReduce") == nullptr);
}

TEST_CASE("without a usable GPU, auto takes the cpu and cuda is refused, and both say what is missing") {
  const auto [state, reason] =
      GENERATE(table<std::string, std::string>({{"no driver", "no NVIDIA driver"},
                                                {"old driver", "but this build is for CUDA"},
                                                {"no device", "shows no GPU"},
                                                {"old card", "compute capability 6.0"}}));
  const EmulatedProgram program;
  const TinyProject project;
  const ScopedVariable driver = with_mock_driver();
  const ScopedVariable gpu("EMULATED_GPU", state);
  CHECK_THAT(program.run({"check", project.manifest()}).output,
             says("Using cpu") && says(reason) && says("planned on cpu"));
  CHECK_THAT(program.on_gpu(train_words(project, "run"), 2), says("no usable GPU") && says(reason));
  CHECK_FALSE(fs::exists(project / "run/checkpoint.safetensors"));
}

TEST_CASE("the real backend loads with NVIDIA's libraries, and says that there is no GPU") {
  const TinyProject project;
  const ScopedVariable hidden("CUDA_VISIBLE_DEVICES", "-1");
  const bool has_driver = dlopen("libcuda.so.1", RTLD_LAZY) != nullptr;
  const std::string reason = has_driver ? "NVIDIA driver" : "no NVIDIA driver is installed";
  CHECK_THAT(refuse({"check", project.manifest(), "--device", "cuda"}),
             says("no usable GPU") && says(reason));
  CHECK_THAT(succeed({"check", project.manifest()}), says("Using cpu") && says(reason));
}

}  // namespace
}  // namespace sidelight::testing
