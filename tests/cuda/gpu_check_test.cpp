// `sidelight gpu-check` on the emulator, and on backends that each have one mistake.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "emulated_program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

void check_all_pass(const std::string& variant) {
  CHECK_THAT(EmulatedProgram(variant).on_gpu({"gpu-check", "--small", "--check-seconds=600"}),
             says("step simclr, bf16") && says("checks passed"));
}

/// Of the checks with `filter` in their names, which the backend without the mistake passes.
std::string failures_of(const std::string& mutant, const std::string& filter) {
  return EmulatedProgram(mutant).on_gpu({"gpu-check", filter, "--small"}, 1);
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

TEST_CASE("a first run stops at a wrong kernel that has no fallback, before it trains") {
  const TinyProject project;
  const Words words = train_words(project, "run", {"--set=method.plugin=simclr"});
  CHECK_THAT(EmulatedProgram("wrong_softmax").on_gpu(words, 1), says("computes wrongly") && says("softmax"));
  CHECK(read_json_lines(project / "run/metrics.jsonl").empty());
}

/// The rows of its JSON file.
nlohmann::json checks_of(Words words, int status) {
  const ScratchFolder scratch;
  words.insert(words.begin(), {"gpu-check", "--json", scratch / "checks.json"});
  EmulatedProgram().on_gpu(words, status);
  return read_json(scratch / "checks.json").at("checks");
}

bool has_text(const nlohmann::json& row, const char* field, const std::string& text) {
  return row.at(field).get<std::string>().find(text) != std::string::npos;
}

TEST_CASE("attention at a ViT's sizes reaches cuDNN, forward and backward") {
  const nlohmann::json rows = checks_of({"op gpu attention, 4 x", "--small"}, 0);
  CHECK(std::ranges::count_if(rows, [](const nlohmann::json& row) {
          return has_text(row, "name", "heads of 64") && has_text(row, "path", "attention by cuDNN") &&
                 has_text(row, "path", "attention_grad by cuDNN");
        }) >= 4);
}

TEST_CASE("a cuDNN whose attention is unsound gets none") {
  const ScopedVariable version("EMULATED_CUDNN", "91002");
  const nlohmann::json rows =
      checks_of({"op gpu attention, 4 x 37 tokens, 3 heads of 8, bf16", "--small"}, 0);
  CHECK(has_text(rows.at(0), "path", "attention_grad by own kernel, for an old cuDNN"));
}

TEST_CASE("gpu-check names each planted fault, and finishes the rest") {
  const auto [faults, words] =
      GENERATE(table<std::string, std::string>({{"wrong", "is wrong"},
                                                {"failing", "a planted failure"},
                                                {"unbuildable+unbuildable", "took the wrong path"},
                                                {"hang", "stopped after 4 seconds"},
                                                {"sticky", "illegal memory access"}}));
  const ScopedVariable planted("EMULATED_FAULTS", "wgrad:" + faults);
  // One process, so that the checks after a fault would meet what it left behind.
  const nlohmann::json rows =
      checks_of({"conv2d, strided", "--small", "--check-seconds=4", "--threads=1"}, 1);
  REQUIRE(rows.size() >= 4);
  for (const nlohmann::json& row : rows) {
    INFO(row.dump());
    const bool meets_fault = !has_text(row, "name", "op fallback");
    CHECK(row.at("status") == (meets_fault ? "failed" : "ok"));
    CHECK(has_text(row, "message", words) == meets_fault);
  }
}

TEST_CASE("checks that hang give way to the others, and what has not started is marked") {
  const ScopedVariable planted("EMULATED_FAULTS", "fprop:hang");
  const nlohmann::json rows =
      checks_of({"1x1", "--small", "--check-seconds=3", "--total-seconds=5", "--threads=1"}, 1);
  CHECK(rows.front().at("status") == "failed");
  CHECK(rows.back().at("status") == "ok");
  CHECK(std::ranges::any_of(rows, [](const nlohmann::json& row) { return row.at("status") == "not run"; }));
}

TEST_CASE("the checks at real sizes pass, shrunk, and catch a wrong engine and a frozen scalar") {
  const auto shrunk = [](const std::string& filter) {
    const bool is_vit = filter.find("vit") != std::string::npos;
    return Words{"gpu-check",
                 filter,
                 "--set=train.batch_size=4",
                 "--set=data.main.size=32",
                 "--set=method.projector=[64, 16]",
                 is_vit ? "--set=encoder={ depth = 1, width = 64, heads = 2 }"
                        : "--set=encoder={ stages = [1], widths = [16] }"};
  };
  CHECK_THAT(EmulatedProgram().on_gpu(shrunk(", vit")),
             says("real attention_grad, vit") && says("real replay, vit, bf16") && says("checks passed"));
  CHECK_THAT(EmulatedProgram("frozen_scalar").on_gpu(shrunk("replay, vit, f32"), 1), says("FAIL"));
  const ScopedVariable planted("EMULATED_FAULTS", "dgrad:wrong");
  CHECK_THAT(EmulatedProgram().on_gpu(shrunk("grad_input, convnext"), 1),
             says("conv2d_grad_input by cuDNN eng0"));
}

}  // namespace
}  // namespace sidelight::testing
