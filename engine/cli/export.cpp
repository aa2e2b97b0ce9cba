#include <algorithm>

#include "base/console.hpp"
#include "cli/commands.hpp"
#include "cli/run_results.hpp"
#include "export/onnx_export.hpp"
#include "export/portable_encoder.hpp"
#include "report/csv_table.hpp"

namespace sidelight {
namespace {

bool is_export(const fs::path& file) {
  if (file.extension() == ".onnx") {
    // The first two fields: the version of the format, and the producer.
    return file_starts_with(file, "\x08\x08\x12\x09Sidelight");
  }
  try {
    const SafetensorsReader reader(file);
    return std::ranges::all_of(std::array{"format_version", "step", "size", "mean", "std"},
                               [&](const char* key) { return reader.metadata().contains(key); });
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

void export_command(const RunFolder& run, const std::string& classifier, const Destination& destination) {
  const fs::path& out = destination.path;
  // Next to nothing is computed, and this backend has every precision on every machine.
  Session session(run.read_manifest(), {.device = "reference"}, WeightsUse::none);
  claim_output(destination, {"export", {".onnx", ".safetensors"}, is_export}, session.experiment);
  const RunPosition position = session.load_model(run);
  std::optional<Classifier> saved;
  if (!classifier.empty()) {
    saved = load_classifier(run, classifier);
    saved->install_encoder(session.states, session.compute.real);
  }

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
  write_encoder(out, session.experiment, session.states, position.step,
                portable_changes(session.experiment, session.compute, session.states));
  say("Wrote the {}encoder to {}. Its metadata give the size, mean and std of its input.",
      saved ? "fine-tuned " : "", out.string());
  if (session.experiment.lens) {
    say("It is the encoder alone; an export to .onnx has the lens too.");
  }
}

}  // namespace sidelight
