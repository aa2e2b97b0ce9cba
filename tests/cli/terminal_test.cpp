// What a user reads: the progress line, spellings, and the next command.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "base/text.hpp"
#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

std::string last_line(const std::string& output) {
  return split(output, '\n').back();
}

/// Runs the command that the output ends with, as a shell in that folder would.
std::string paste_next(const std::string& output, const fs::path& folder, const std::string& command) {
  INFO(output);
  REQUIRE_THAT(output, says("\nNext, "));
  REQUIRE_THAT(last_line(output), says("sidelight " + command + " "));
  const Outcome outcome = Process("bash", {"-c", "cd \"$0\" && " + last_line(output), folder}).wait();
  INFO(outcome.output);
  REQUIRE(outcome.status == 0);
  return outcome.output;
}

}  // namespace

TEST_CASE("the progress line has the method's loss and the divergence's share, and the log has the total") {
  const TinyProject project;
  const std::string output =
      succeed(train_words(project, "run", {"--set", "regularizer.side_information.gamma=100000"}));
  const nlohmann::json last = read_json_lines(project / "run/metrics.jsonl").back();
  const double of_method = last["invariance"].get<double>() + last["redundancy"].get<double>();
  CHECK(last["loss"].get<double>() < of_method - 1);
  CHECK_THAT(output, says(fmt::format(
                         "step 12/12  loss {:.4g}  divergence {:.0f}% of ceiling  ", of_method,
                         100 * last["divergence"].get<double>() / last["divergence_ceiling"].get<double>())));
}

TEST_CASE("a spelling is offered only when it is close") {
  const Words keys{"batch_size", "epochs", "k", "precision", "seed", "steps"};
  for (const auto& [wrong, meant] : std::map<std::string, std::string>{{"epocs", "epochs"},
                                                                       {"EPOCHS", "epochs"},
                                                                       {"num_epochs", "epochs"},
                                                                       {"batch", "batch_size"},
                                                                       {"batchsize", "batch_size"},
                                                                       {"percison", "precision"},
                                                                       {"kk", "k"}}) {
    CHECK_THAT(suggest_name(wrong, keys), says("did you mean '" + meant + "'?"));
  }
  for (const char* wrong : {"banana", "lr", "x", "", "workers", "size_of", "device"}) {
    CHECK(suggest_name(wrong, keys) == "valid here: " + join(keys));
  }
  CHECK(suggest_name("val", {"test"}) == "valid here: test");
  CHECK_THAT(refuse({"classify"}), says("predict") && !says("did you mean"));
  CHECK_THAT(refuse({"data", "inspcet", "."}), says("did you mean 'inspect'?"));
}

TEST_CASE("each command ends with the next, which a shell runs as it stands") {
  const TinyProject project;
  const std::string name = GENERATE("it's a $(run) *", "line\nbreak \x1b\xff'");
  const fs::path run = project / name;
  const fs::path here = project / "";
  std::string output =
      succeed(train_words(project, name, {"--stop-at", "2", "--set", "method.projector=[8, 8]"}));
  output = paste_next(output, here, "train");
  CHECK_THAT(output, says("Resuming") && says("Wrote the encoder"));
  for (const char* command : {"predict", "embed", "export"}) {
    output = paste_next(output, here, command);
    CHECK_THAT(output, says("Wrote"));
  }
  for (const char* file : {"predictions.csv", "features.npy", "encoder.onnx"}) {
    CHECK(fs::exists(run / file));
  }
}

TEST_CASE("the commands before training lead to a run") {
  const TinyProject project;
  const fs::path here = project / "";
  std::string output = succeed({"data", "inspect", project.manifest(), "--set", "train.epochs=1"});
  output = paste_next(output, here, "check");
  CHECK_THAT(paste_next(output, here, "train"), says("step 4/4"));
  output = succeed({"data", "pack", project.manifest(), "--out", project / "packed"});
  paste_next(output, here, "train");
  CHECK(fs::exists(project / "runs/packed/results.json"));
}

TEST_CASE("data on standard output stays clean") {
  CHECK(nlohmann::json::accept(succeed({"schema"})));
  CHECK_THAT(succeed({"schema", "--markdown"}), !says("Next, "));
}

}  // namespace sidelight::testing
