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

TEST_CASE("without a usable GPU, auto takes the cpu and cuda is refused, and both say what is missing") {
  const auto [state, reason] =
      GENERATE(table<std::string, std::string>({{"no driver", "no NVIDIA driver"},
                                                {"old driver", "supports CUDA 12.4"},
                                                {"no device", "shows no GPU"},
                                                {"old card", "compute capability 7.5"}}));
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
