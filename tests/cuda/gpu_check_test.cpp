// `sidelight gpu-check` on the emulator, and on backends that each have one mistake.
#include <catch2/catch_test_macros.hpp>

#include "emulated_program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

void check_all_pass(const std::string& variant) {
  CHECK_THAT(EmulatedProgram(variant).on_gpu({"gpu-check"}),
             says("step simclr, bf16") && says("checks passed"));
}

/// Of the checks with `filter` in their names, which the backend without the mistake passes.
std::string failures_of(const std::string& mutant, const std::string& filter) {
  return EmulatedProgram(mutant).on_gpu({"gpu-check", filter}, 1);
}

TEST_CASE("gpu-check passes on the emulator") {
  check_all_pass("cuda");
}

TEST_CASE("gpu-check passes on the emulator under AddressSanitizer") {
  check_all_pass("sanitized");
}

TEST_CASE("gpu-check catches a swapped stride") {
  CHECK_THAT(failures_of("swapped_stride", "conv"), says("FAIL") && !says("emulated GPU:"));
}

TEST_CASE("gpu-check catches a missing transpose") {
  CHECK_THAT(failures_of("missing_transpose", "matmul"), says("FAIL"));
}

TEST_CASE("gpu-check catches a scalar frozen at capture, in the first step that replays it") {
  CHECK_THAT(failures_of("frozen_scalar", "step simclr, f32"), says("FAIL") && says("in step 3"));
}

TEST_CASE("gpu-check catches a missing barrier") {
  CHECK_THAT(failures_of("missing_barrier", "softmax"), says("FAIL") && !says("emulated GPU:"));
}

TEST_CASE("AddressSanitizer catches an overrun of a workspace inside the arena") {
  CHECK_THAT(failures_of("sanitized_overrun", "step simclr, f32"),
             says("use-after-poison") && says("SquarePieces"));
}

TEST_CASE("a run catches a download that is read without waiting") {
  const TinyProject project;
  CHECK_THAT(EmulatedProgram("missing_wait").run(train_words(project, "run", {"--device", "cuda"})).output,
             says("diverged at step 0"));
}

TEST_CASE("a first run stops at a wrong kernel, before it trains") {
  const TinyProject project;
  // On square maps, swapping the strides of all three tensors changes nothing.
  const Words words = train_words(project, "run", {"--set=data.main.size=[8, 6]"});
  CHECK_THAT(EmulatedProgram("swapped_stride").on_gpu(words, 1), says("computes wrongly") && says("conv2d"));
  CHECK(read_json_lines(project / "run/metrics.jsonl").empty());
}

}  // namespace
}  // namespace sidelight::testing
