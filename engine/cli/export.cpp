#include "base/console.hpp"
#include "cli/commands.hpp"
#include "cli/run_results.hpp"
#include "export/onnx_export.hpp"

namespace sidelight {
namespace {

void refuse_files_of_run(const RunFolder& run, const fs::path& out) {
  const fs::path wanted = fs::weakly_canonical(out);
  for (const fs::path& own : {run.checkpoint(), run.previous_checkpoint(), run.next_checkpoint(),
                              run.encoder(), run.classifier(wanted.parent_path().filename())}) {
    if (wanted == fs::weakly_canonical(own)) {
      throw InputError("--out {} is one of the run's own files; choose another", out.string());
    }
  }
}

}  // namespace

void export_command(const RunFolder& run, const std::string& classifier, const fs::path& out) {
  need_output_file(out, {".onnx", ".safetensors"});
  refuse_files_of_run(run, out);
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
}

}  // namespace sidelight
