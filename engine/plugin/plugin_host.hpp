// Implements the C table that plugins call. Only Model and that table use it.
#pragma once

#include <sidelight/layers.hpp>

#include <deque>
#include <set>

#include "plugin/model.hpp"

namespace sidelight {
struct PluginInstance;
}

struct sl_scope_data {
  sidelight::PluginHost* host;
  sidelight::PluginInstance* instance;
  std::string path;
};

struct sl_frame {
  std::map<std::string, sidelight::Tensors> lists;
};

namespace sidelight {

const sl_host_table& host_table();

/// One created plugin.
struct PluginInstance {
  Plugin plugin;
  /// The manifest table that holds its options.
  std::string table;
  sl_scope root;
  /// The traits that its creator has asked for, and what it has told the host about itself.
  Attributes facts;
  /// The layer that a method has put at the end of an encoder.
  std::optional<sl::Linear> last_layer;
  /// Only for an encoder.
  std::optional<WeightMap> weights;
  std::unique_ptr<void, void (*)(void*)> object{nullptr, nullptr};
};

struct TeacherEntry {
  std::string name;
  /// The name of a schedule.
  std::string momentum;
  /// From each state of its modules to its own, or to itself if it is frozen.
  std::map<int64_t, int64_t> copies;
};

/// The state of the trace that is going on.
struct ActiveTrace {
  Tracer& tracer;
  bool is_training;
  /// The encoders' batch norms use their running statistics, and leave them as they are.
  bool freezes_statistics = false;
  ModuleHook hook;
  /// The step's frame, and then one for each call of an encoder.
  std::deque<sl_frame> frames = std::deque<sl_frame>(1);
  std::vector<std::string> outer_paths;
  bool is_in_encoder = false;
  bool is_after_update = false;
  /// The teacher whose states the modules use at the moment, if any.
  const TeacherEntry* teacher = nullptr;
  /// The random draws so far, by module path.
  std::map<std::string, int64_t> draws;
  StepTrace step;
};

class PluginHost {
 public:
  PluginHost(Settings& manifest_settings, const PluginRegistry& registry, ModelInputs model_inputs);

  // Creation.

  /// Creates the plugin `name`, which the manifest gives at `key`, with its options in `table`.
  PluginInstance& create(int32_t kind, const std::string& name, const std::string& key,
                         const std::string& table, const std::string& path, const Attributes& facts = {});
  sl_scope create_encoder(const std::string& path, const Attributes& traits);
  sl_scope child(const sl_scope_data& parent, const std::string& name);
  int64_t declare_state(const sl_scope_data& scope, const std::string& name, const Attributes& traits);
  int64_t declare_schedule(const std::string& name, sl_schedule schedule);
  int64_t declare_teacher(const std::string& name, std::span<const sl_scope> modules, int64_t momentum);
  void evaluate_teacher(int64_t teacher);
  void declare_view(const ViewDeclaration& view);
  void need_creation(const char* what) const;
  /// No declaration is accepted afterwards.
  void end_creation() { is_creating_ = false; }

  // Tracing.

  /// Throws if no trace is going on.
  ActiveTrace& trace() const;
  void run(const PluginInstance& instance, sl_frame& frame) const;
  void run_after_update(const PluginInstance& instance) const;
  /// Runs an encoder on the frame's images and checks its features.
  void encode(const PluginInstance& instance, sl_frame& frame) const;
  void enter_module(const std::string& path) const;
  Tensor leave_module(const Tensor& input, const Tensor& output) const;
  /// Inside a teacher these two use its copy of the state.
  Tensor read_state(int64_t state) const;
  void write_state(int64_t state, const Tensor& value) const;
  Tensor draw(const std::string& distribution, const Shape& shape) const;
  void add_own_loss(const std::string& module, const std::string& name, const Tensor& scalar) const;
  void add_scalar(std::vector<NamedScalar>& list, const std::string& name, const Tensor& scalar) const;

  sl::Value fact(const sl_scope_data& scope, const std::string& name);

  struct ScheduleEntry {
    std::string name;
    std::unique_ptr<void, void (*)(void*)> closure;
    decltype(sl_schedule::evaluate) evaluate;
  };

  Settings& settings;
  const ModelInputs inputs;
  std::vector<StateDeclaration> states;
  std::vector<ViewDeclaration> views;
  std::vector<ScheduleEntry> schedules;
  std::vector<TeacherEntry> teachers;
  const PluginInstance* first_encoder = nullptr;
  /// The teacher whose copy of the first encoder is evaluated, if any.
  std::optional<int64_t> evaluated_teacher;
  bool uses_labels = false;
  ActiveTrace* active_trace = nullptr;

  /// In the order of creation.
  const std::deque<PluginInstance>& instances() const { return instances_; }

 private:
  sl_scope open_frozen_teacher();
  /// To the encoder whose states are the last ones, from `first_state` on.
  void add_adapters(size_t first_state, const std::string& path);
  sl_scope add_scope(PluginInstance& instance, const std::string& path);
  int64_t add_state(StateDeclaration state);
  const StateDeclaration& state_in_use(int64_t state) const;
  std::string path_in_use(const std::string& path) const;
  void need_free_metric_name(const std::string& name) const;

  const PluginRegistry& registry_;
  /// Null if the encoders start from random weights.
  std::unique_ptr<const StoredWeights> weights_;
  std::string encoder_plugin_;
  bool is_creating_ = true;
  std::set<std::string> state_names_;
  std::deque<sl_scope_data> scopes_;
  std::deque<PluginInstance> instances_;
  /// By a frozen weight, its factor `down`. The next state is its `up`.
  std::map<int64_t, int64_t> adapters_;
  /// It has an encoder's facts and a scope, but no plugin.
  PluginInstance frozen_teacher_;
  FrozenNetwork frozen_network_;
};

}  // namespace sidelight
