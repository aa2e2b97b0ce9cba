#include "base/console.hpp"
#include "cli/commands.hpp"
#include "cli/run_results.hpp"
#include "export/onnx_export.hpp"

namespace sidelight {
namespace {

/// Of this run or of any other.
void refuse_files_of_runs(const RunFolder& run, const fs::path& out) {
  const fs::path wanted = fs::weakly_canonical(out);
  const RunFolder above{wanted.parent_path()};
  const RunFolder far_above{above.folder.parent_path().parent_path()};
  std::vector<fs::path> kept;
  if (fs::exists(above.manifest())) {
    kept = {above.checkpoint(), above.previous_checkpoint(), above.next_checkpoint(), above.encoder(),
            above.lens()};
  }
  if (fs::exists(far_above.manifest())) {
    kept.push_back(far_above.classifier(above.folder.filename()));
  }
  if (std::ranges::count(kept, wanted) > 0) {
    throw InputError("--out {} is one of a run's own files; choose another", out.string());
  }
  const fs::path weights = Settings(run.read_manifest()).get<std::string>("encoder.weights", "");
  if (fs::exists(weights) &&
      (fs::canonical(weights) == wanted || (fs::canonical(weights) == above.folder && fs::exists(wanted)))) {
    throw InputError("--out {} holds the weights that the run started from; choose another", out.string());
  }
}

}  // namespace

void export_command(const RunFolder& run, const std::string& classifier, const fs::path& out) {
  need_output_file(out, {".onnx", ".safetensors"});
  refuse_files_of_runs(run, out);
  // Next to nothing is computed, and this backend has every precision on every machine.
  Session session(run.read_manifest(), {.device = "reference"}, WeightsUse::none);
  const RunPosition position = session.load_model(run);
  std::optional<Classifier> saved;
  if (!classifier.empty()) {
    saved = load_classifier(run, classifier);
    saved->install_encoder(session.states, session.compute.real);
  }
  create_folder(fs::absolute(out).parent_path());

  if (out.extension() == ".onnx") {
    session.load_lens(run);
    write_onnx(out, session.experiment, session.compute, session.states, saved ? &*saved : nullptr);
    const View& view = session.experiment.views[0];
    const ImageShape shape = session.experiment.data.shape();
    say("Wrote {}. It takes `images`, float32 [batch, {}, {}, {}] {}, and gives `features`{}.", out.string(),
        shape.channels, view.height, view.width, shape.is_picture() ? "from 0 to 1" : "as they are stored",
        saved ? " and `probabilities`" : "");
    return;
  }
  if (saved && saved->encoder.empty()) {
    throw InputError(
        "eval.{} did not fine-tune the encoder, and only ONNX can hold its head, which is also in {}; "
        "drop --classifier, or export to .onnx",
        classifier, run.classifier(classifier).string());
  }
  write_encoder(out, session.experiment, session.states, position.step);
  say("Wrote the {}encoder to {}. Its metadata give the size, mean and std of its input.",
      saved ? "fine-tuned " : "", out.string());
  if (session.experiment.lens) {
    say("It is the encoder alone; an export to .onnx has the lens too.");
  }
}

}  // namespace sidelight
