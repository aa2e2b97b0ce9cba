#include "base/console.hpp"
#include "cli/commands.hpp"
#include "data/demo_task.hpp"
#include "train/run_lock.hpp"

namespace sidelight {
namespace {

constexpr std::string_view baseline_manifest = R"(# Barlow Twins on the main images alone.
[data.main]
path = "images/main"

[data.test]
path = "images/test"

[encoder]
plugin = "resnet"
depth = 10
width = 16
stem = "small"

[method]
plugin = "barlow_twins"
projector = [256, 256, 256]

[views]
crop_scale = [0.7, 1.0]

[optimiser]
name = "adamw"

[train]
epochs = 12
batch_size = 128

[eval.shapes]
fit = "main"
score = "test"
)";

constexpr std::string_view side_manifest = R"(# The same, with images of the nuisance in each batch.
extends = "baseline.toml"

[data.side]
path = "images/side"
ratio = 0.25

[regularizer.side_information]
gamma = 1280
)";

/// What is already there stays, so that the demo resumes, and never replaces a user's files.
void prepare_folder(const fs::path& out, int threads) {
  create_folder(out);
  const RunLock lock(out);
  for (const auto& [name, text] :
       {std::pair{"baseline.toml", baseline_manifest}, {"side.toml", side_manifest}}) {
    if (!fs::exists(out / name)) {
      write_file_atomically(out / name, text);
    } else if (read_file(out / name) != text) {
      throw InputError("{} is not the demo's own manifest; run it with `train`, or choose another --out",
                       (out / name).string());
    }
  }
  if (!fs::exists(out / "images")) {
    write_demo_images(out / ".images.partial", threads);
    fs::rename(out / ".images.partial", out / "images");
  }
}

std::vector<std::string> table_row(const char* encoder, const EncoderScores& scores) {
  return {encoder, format_percent(scores.linear.accuracy), format_percent(scores.knn.accuracy)};
}

}  // namespace

void demo_command(const fs::path& out, const DeviceArguments& device) {
  say("The task: name one of five faint shapes on a loud striped background. In the training images the\n"
      "stripes give the shape away; in the test images they do not. Side images show only the stripes.\n");
  prepare_folder(out, device.threads);

  std::vector<EvaluationResult> outcomes;
  for (const std::string variant : {"baseline", "side"}) {
    const std::optional<Results> results =
        train_run({out / (variant + ".toml")}, {out / variant}, device, {});
    if (!results) {
      return;
    }
    outcomes.push_back(results->evaluations.at(0));
  }
  say("\nAccuracy on the test images, where chance is 20%:\n\n{}",
      format_table({{"encoder", "linear", "kNN"},
                    table_row("untrained", outcomes[0].untrained),
                    table_row("baseline", outcomes[0].trained),
                    table_row("side information", outcomes[1].trained)}));
  say("\nThe images, manifests and runs are in {}; see {}", out.string(),
      RunFolder{out / "side"}.report().string());
}

}  // namespace sidelight
