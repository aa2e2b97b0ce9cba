#include "api/detail/runs.hpp"
#include "api/detail/scoring.hpp"
#include "api/train.hpp"
#include "base/context.hpp"
#include "base/shared_library.hpp"
#include "data/catalogue/demo_task.hpp"
#include "train/run_lock.hpp"

namespace sidelight {
namespace {

/// What is already there stays, so that the demo resumes, and never replaces a user's files.
void prepare_folder(const fs::path& out, int threads) {
  create_folder(out);
  const RunLock lock(out);
  for (const char* name : {"baseline.toml", "side.toml"}) {
    const std::string text = read_file(library_folder() / "demo" / name);
    if (!fs::exists(out / name)) {
      write_file_atomically(out / name, text);
    } else if (read_file(out / name) != text) {
      throw InputError("{} is not the demo's own manifest; run it with `train`, or choose another --out",
                       (out / name).string());
    }
  }
  if (!fs::exists(out / "images")) {
    write_demo_images(out / ".images.partial", 3000, threads);
    fs::rename(out / ".images.partial", out / "images");
  }
}

std::vector<std::string> table_row(const char* encoder, const EncoderScores& scores) {
  return {encoder, format_percent(scores.at("linear").metrics["accuracy"]),
          format_percent(scores.at("knn").metrics["accuracy"])};
}

}  // namespace

std::optional<Run> demo(const Context& context, const fs::path& out) {
  const ContextScope scope(context);
  say("The task: name one of five faint shapes on a loud striped background. In the training images the\n"
      "stripes give the shape away; in the test images they do not. Side images show only the stripes.\n");
  prepare_folder(out, context.threads);

  std::vector<EvaluationResult> outcomes;
  for (const std::string variant : {"baseline", "side"}) {
    const std::optional<Results> results =
        train_run(load_manifest(out / (variant + ".toml")), {out / variant}, {});
    if (!results) {
      return std::nullopt;
    }
    outcomes.push_back(results->evaluations.at(0));
  }
  say("\nAccuracy on the test images, where chance is 20%:\n\n{}",
      format_table({{"encoder", "linear", "kNN"},
                    table_row("untrained", outcomes[0].untrained),
                    table_row("baseline", outcomes[0].trained),
                    table_row("side information", outcomes[1].trained)}));
  const fs::path page = out / "report.html";
  say("\n{}", report(context, {Run(out / "side"), Run(out / "baseline")}, {page}).text());
  say("\nWrote the images, manifests and runs in {}, and the report {}", out.string(), page.string());
  return Run(out / "side");
}

}  // namespace sidelight
