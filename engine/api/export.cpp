#include <algorithm>

#include "api/detail/outputs.hpp"
#include "api/detail/scoring.hpp"
#include "base/context.hpp"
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

Exported export_run(const Context& context, const Run& exported, const std::string& classifier,
                    const Destination& destination) {
  const RunFolder run{exported.folder()};
  const fs::path& out = destination.path;
  // Next to nothing is computed, and this backend has every precision on every machine.
  Context on_reference = context;
  on_reference.device = "reference";
  const ContextScope scope(on_reference);
  Session session(run.read_manifest(), WeightsUse::none);
  claim_output(destination, {"export", {".onnx", ".safetensors"}, is_export}, session.experiment);
  const RunPosition position = session.load_model(run);
  std::optional<Classifier> saved;
  if (!classifier.empty()) {
    saved = load_classifier(run, classifier);
    if (saved->output == Classifier::Output::outline) {
      throw InputError(
          "the head of eval.{} outlines, which an export cannot hold; drop --classifier, or use `predict`",
          classifier);
    }
    saved->install_encoder(session.states, session.compute.real);
  }

  if (out.extension() == ".onnx") {
    session.load_lens(run);
    write_onnx(out, session.experiment, session.compute, session.states, saved ? &*saved : nullptr);
  } else if (saved && saved->encoder.empty()) {
    throw InputError(
        "eval.{} did not fine-tune the encoder, and only ONNX can hold its head, which is also in {}; "
        "drop --classifier, or export to .onnx",
        classifier, run.classifier(classifier).string());
  } else {
    write_encoder(out, session.experiment, session.states, position.step,
                  portable_changes(session.experiment, session.compute, session.states));
  }
  const View& view = session.experiment.views[0];
  const ImageShape shape = session.experiment.data.shape();
  return {shape.channels, view.height, view.width, shape.is_picture(),
          /*lacks_lens=*/session.experiment.lens && out.extension() != ".onnx"};
}

}  // namespace sidelight
