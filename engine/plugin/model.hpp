#pragma once

#include <sidelight/schedules.hpp>

#include <memory>
#include <optional>

#include "graph/tracer.hpp"
#include "manifest/settings.hpp"
#include "plugin/lora.hpp"
#include "plugin/plugin_registry.hpp"
#include "plugin/view_declaration.hpp"
#include "weights/state_declaration.hpp"
#include "weights/weight_map.hpp"

namespace sidelight {

class PluginHost;

struct NamedScalar {
  std::string name;
  Tensor value;
};

struct StepTrace {
  Tensor loss;
  /// The loss is their sum.
  std::vector<NamedScalar> terms;
  /// So many of the terms, from the first, are the method's. The rest are the regularizers'.
  size_t method_terms = 0;
  std::vector<NamedScalar> metrics;
  /// By module path, the loss that trains that module in place of `loss`. Its terms are among the metrics.
  std::map<std::string, Tensor> own_losses;
  /// What the method has offered to regularizers.
  std::map<std::string, Tensors> published;
};

/// One call of a layer or an encoder.
struct ModuleCall {
  std::string path;
  /// Undefined for a layer of a plugin that was built with the SDK of 1.0.0.
  Tensor input;
  Tensor output;
};

/// Sees each call, and returns its output or a replacement.
using ModuleHook = std::function<Tensor(const ModuleCall& call)>;

/// Answers what a plugin asks by name; with nothing if it knows no such fact. Asking may read the manifest.
using FactSource = std::function<std::optional<sl::Value>(const std::string& name)>;
/// The shape of a batch of each copy of those views.
using ViewShapes = std::function<std::vector<Shape>(const std::vector<ViewDeclaration>& views)>;

/// A network from outside the model, which a method may call like an encoder and which never changes.
struct FrozenNetwork {
  /// Those of an encoder.
  Attributes facts;
  /// From a view to its outputs, by name.
  std::function<std::map<std::string, Tensors>(Tracer& tracer, const Tensor& images)> trace;
};

/// What a model takes from the rest of its experiment.
struct ModelInputs {
  FactSource facts;
  /// Each encoder starts from these, unless null. They must outlive the model.
  const StoredWeights* weights = nullptr;
  ViewShapes view_shapes;
  std::optional<LoraSettings> lora;
  /// Opens the manifest's [teacher], if the method asks for it.
  std::function<FrozenNetwork()> open_teacher;
};

/// The inputs that plugins may add to a step's graph: the main rows' classes, and random numbers.
constexpr const char* labels_input = "engine.labels";
constexpr std::string_view random_input_prefix = "engine.random.";
/// Ends the name of an input of normal random numbers. The others are uniform.
constexpr std::string_view normal_input_suffix = ".normal";

/// The method, encoders and regularizers of one manifest, created and ready to trace. A manifest with
/// pretrained weights may have no method, and then gives the encoder alone.
/// A failure inside a plugin is an InputError that names the plugin's file.
class Model {
 public:
  /// The settings and the registry must outlive the model.
  Model(Settings& settings, const PluginRegistry& registry, ModelInputs inputs);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  const std::vector<StateDeclaration>& states() const;
  const std::vector<ViewDeclaration>& views() const;
  /// The path of the first encoder, with which the `original` of each of encoder_states() starts.
  std::string encoder_path() const;
  /// The states of the encoder that is evaluated and exported. Where it is a teacher's copy, those of
  /// parameters still count as trained.
  std::vector<StateDeclaration> encoder_states() const;

  /// The side of the evaluated encoder's patches. 0 if it has no tokens.
  int64_t patch_size() const;

  bool has_method() const;
  /// Refuses a manifest that has none.
  void need_method() const;
  /// Why the loss need not fall, if a plugin has said so.
  std::optional<std::string> loss_waiver() const;

  /// The value of each schedule. In a graph each is the scalar input of that name.
  std::map<std::string, double> scheduled_values(const sl::Progress& progress) const;

  /// `views` has each copy of each declared view, in order.
  StepTrace trace_step(Tracer& tracer, const Tensors& views, ModuleHook hook = {},
                       bool freezes_statistics = false) const;
  /// The plugins' own rules; then each teacher moves towards the parameters as they stand in the trace.
  void trace_after_update(Tracer& tracer) const;
  enum class Mode { training, evaluation };
  /// The evaluated encoder's outputs, by name. `features` is always among them.
  std::map<std::string, Tensors> trace_encoder(Tracer& tracer, const Tensor& images, Mode mode) const;
  Tensor trace_features(Tracer& tracer, const Tensor& images, Mode mode) const {
    return trace_encoder(tracer, images, mode).at("features")[0];
  }

 private:
  std::unique_ptr<PluginHost> host_;
};

}  // namespace sidelight
