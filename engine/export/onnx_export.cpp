#include "export/onnx_export.hpp"

#include "base/shared_library.hpp"
#include "base/text.hpp"
#include "export/onnx_graph.hpp"
#include "runtime/rewrite.hpp"

namespace sidelight {
namespace {

constexpr const char* input_name = "images";

Graph trace_model(int64_t batch, const Experiment& experiment, DType real, const Classifier* classifier) {
  const View& view = experiment.views[0];
  const int64_t channels = experiment.data.shape().channels;
  Tracer tracer(real);
  tracer.set_path("normalisation");
  const Tensor images = tracer.input(input_name, Shape{batch, view.height, view.width, channels});
  const NormalisationTensors normalisation(tracer, channels, "", experiment.normalisation.is_clipped());
  const Tensor normalised = normalisation.clip((images - normalisation.mean) / normalisation.deviation);
  const bool is_without_lens = classifier != nullptr && classifier->is_without_lens;
  const Tensor features = is_without_lens
                              ? experiment.model.trace_features(tracer, normalised, Model::Mode::evaluation)
                              : trace_run_features(tracer, experiment, normalised, Model::Mode::evaluation);
  tracer.output("features", features);
  if (classifier != nullptr) {
    classifier->need_width(features.size(1));
    tracer.output(classifier->head.gives_numbers ? "prediction" : "probabilities",
                  classifier->head.trace_probabilities(tracer, features));
  }
  Graph graph = tracer.graph();
  prune(graph);
  return graph;
}

std::map<std::string, std::string> describe(const Experiment& experiment, const Classifier* classifier) {
  std::map<std::string, std::string> metadata{
      {"input", experiment.data.shape().is_picture() ? "pictures from 0 to 1" : "measurements as stored"}};
  if (experiment.data.framing() != Framing::stretch) {
    metadata["resize"] = format_value(experiment.data.framing() == Framing::pad ? "pad" : "crop");
  }
  if (!experiment.data.channel_names().empty()) {
    metadata["channels"] = format_value(sl::Texts(experiment.data.channel_names()));
  }
  if (classifier != nullptr) {
    metadata["classes"] = format_value(sl::Texts(classifier->classes));
    metadata["multi_label"] = format_value(classifier->head.is_multi_label);
  }
  return metadata;
}

void need_one_file(const OnnxModel& model) {
  // Protobuf's limit, less room for the nodes.
  constexpr size_t most_bytes = (size_t{2} << 30U) - (size_t{16} << 20U);
  size_t bytes = 0;
  for (const auto& [name, value] : model.constants) {
    bytes += value.type().bytes();
  }
  if (bytes > most_bytes) {
    throw InputError(
        "the weights take {}, and one ONNX file holds under 2 GiB; export them as safetensors instead",
        format_bytes(bytes));
  }
}

}  // namespace

void write_onnx(const fs::path& file, const Experiment& experiment, const Compute& compute,
                StateStore& states, const Classifier* classifier) {
  const fs::path module = library_folder() / "export" / "onnx.so";
  if (!fs::exists(module)) {
    throw InputError(
        "this copy of Sidelight has no ONNX export, which the slim archive leaves out; export as "
        "safetensors, or use the full archive, sidelight.tar.xz");
  }
  if (classifier != nullptr) {
    classifier->head.write_states(states, compute.real);
  }
  const TwoTraces traces{trace_model(TwoTraces::first_batch, experiment, compute.real, classifier),
                         trace_model(TwoTraces::second_batch, experiment, compute.real, classifier)};
  const std::set<ValueId> varying = varying_values(traces);
  const View& view = experiment.views[0];
  OnnxGraph graph(traces, fold_constants(traces.first, varying, states, compute.backend),
                  {input_name, {experiment.data.shape().channels, view.height, view.width}});
  for (size_t index = 0; index < traces.first.nodes.size(); ++index) {
    if (varying.contains(traces.first.nodes[index].outputs[0])) {
      graph.convert(index);
    }
  }
  OnnxModel model = graph.finish();
  model.metadata = describe(experiment, classifier);
  need_one_file(model);

  auto* const serialise = reinterpret_cast<OnnxEntryPoint*>(load_function(module, "sidelight_onnx"));
  std::string bytes;
  if (!serialise(model, bytes)) {
    throw Error("ONNX's checker refuses the model: {}", bytes);
  }
  write_file_atomically(file, bytes);
}

}  // namespace sidelight
