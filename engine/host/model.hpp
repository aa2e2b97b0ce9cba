#pragma once

#include <sidelight/schedules.hpp>

#include <memory>

#include "graph/tracer.hpp"
#include "host/plugin_registry.hpp"
#include "host/settings.hpp"
#include "host/state_declaration.hpp"

namespace sidelight {

class PluginHost;

struct NamedScalar {
  std::string name;
  Tensor value;
};

struct StepTrace {
  Tensor loss;
  /// What the loss is the sum of.
  std::vector<NamedScalar> terms;
  std::vector<NamedScalar> metrics;
};

/// Sees the output of each module call with the module's path, and returns it or a replacement.
using ModuleHook = std::function<Tensor(const std::string& path, const Tensor& output)>;

/// The method, encoders and regularizers of one manifest, created and ready to trace.
/// A failure inside a plugin is an InputError that names the plugin's file.
class Model {
 public:
  /// `facts` are what plugins may ask for by name. The settings and the registry must outlive the model.
  Model(Settings& settings, const PluginRegistry& registry, Attributes facts);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  const std::vector<StateDeclaration>& states() const;
  const std::vector<std::string>& views() const;
  /// The path of the encoder that is evaluated and exported.
  const std::string& encoder_path() const;

  /// The value of each schedule. In a graph each is the scalar input of that name.
  std::map<std::string, double> scheduled_values(const sl::Progress& progress) const;

  StepTrace trace_step(Tracer& tracer, const Tensors& views, ModuleHook hook = {}) const;
  /// Moves each teacher towards the parameters as they stand in the trace.
  void trace_teacher_updates(Tracer& tracer) const;
  enum class Mode { training, evaluation };
  Tensor trace_features(Tracer& tracer, const Tensor& images, Mode mode) const;

 private:
  std::unique_ptr<PluginHost> host_;
};

}  // namespace sidelight
