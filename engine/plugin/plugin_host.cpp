#include "plugin/plugin_host.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "plugin/encoder_choice.hpp"

namespace sidelight {
namespace {

/// Names the plugin that failed. The error is marked as complete, so a plugin that called it adds nothing.
void check_plugin_call(const sl_error* error, const Plugin& plugin) {
  if (error != nullptr) {
    const bool is_complete = error->code == SL_REFUSED;
    throw sl::Error(
        is_complete ? error->message : fmt::format("{} failed: {}", plugin.describe(), error->message),
        SL_REFUSED);
  }
}

void update_layer_mark(ActiveTrace& trace) {
  trace.tracer.set_in_layer(trace.is_in_encoder || !trace.outer_paths.empty());
}

void note_depths(std::span<StateDeclaration> encoder) {
  const auto count = static_cast<double>(std::ranges::count(encoder, true, &StateDeclaration::is_trained));
  int64_t earlier = 0;
  for (StateDeclaration& state : encoder) {
    if (state.is_trained) {
      state.depth = static_cast<double>(earlier++) / count;
    }
  }
}

}  // namespace

PluginHost::PluginHost(Settings& manifest_settings, const PluginRegistry& registry, ModelInputs model_inputs)
    : settings(manifest_settings),
      inputs(std::move(model_inputs)),
      registry_(registry),
      weights_(inputs.weights != nullptr
                   ? std::make_unique<StoredWeights>(find_encoder_in(*inputs.weights, registry, settings))
                   : nullptr),
      encoder_plugin_(read_encoder_plugin(manifest_settings, registry, weights_.get())) {}

PluginInstance& PluginHost::create(int32_t kind, const std::string& name, const std::string& key,
                                   const std::string& table, const std::string& path,
                                   const Attributes& facts) {
  Plugin plugin;
  try {
    plugin = registry_.find(kind, name);
  } catch (const InputError& reason) {
    settings.refuse(key, reason.what());
  }
  PluginInstance& instance = instances_.emplace_back(plugin, table);
  instance.facts = facts;
  instance.root = add_scope(instance, path);
  if (kind == SL_ENCODER) {
    static const StoredWeights no_weights;
    instance.weights.emplace(weights_ != nullptr ? *weights_ : no_weights);
  }
  void* object = nullptr;
  check_plugin_call(plugin.table->create(instance.root, &object), plugin);
  instance.object = {object, plugin.table->destroy};
  return instance;
}

sl_scope PluginHost::create_encoder(const std::string& path, const Attributes& traits) {
  need_creation("an encoder");
  if (traits.contains("frozen_teacher")) {
    return open_frozen_teacher();
  }
  Attributes facts{{"patch", 0}};
  for (const auto& [trait, value] : traits) {
    if (trait == "channels") {
      facts.emplace(trait, value);
    } else if (trait != "features") {
      throw sl::Error(fmt::format("it asks for an encoder with '{}', which needs a newer Sidelight", trait));
    }
  }
  const size_t earlier_states = states.size();
  PluginInstance& encoder = create(SL_ENCODER, encoder_plugin_, "encoder.plugin", "encoder", path, facts);
  if (!encoder.facts.contains("width")) {
    throw sl::Error(encoder.plugin.describe() + " does not call Setup::set_width", SL_REFUSED);
  }
  encoder.facts.emplace("token_width", encoder.facts.at("width"));
  note_depths(std::span(states).subspan(earlier_states));
  if (weights_ != nullptr) {
    const auto stem = encoder.facts.find("stem");
    encoder.weights->start(std::span(states).subspan(earlier_states), encoder.root.data->path,
                           stem == encoder.facts.end() ? "" : stem->second.as<std::string>(), settings);
  }
  if (inputs.lora) {
    add_adapters(earlier_states, path);
  }
  if (const auto features = traits.find("features"); features != traits.end()) {
    const auto width = encoder.facts.at("width").as<int64_t>();
    const size_t backbone_states = states.size();
    encoder.last_layer.emplace(sl::Setup(encoder.root).child("fc"), width, features->second.as<int64_t>());
    encoder.weights->start_if_they_fit(std::span(states).subspan(backbone_states), encoder.root.data->path);
    encoder.facts.insert_or_assign("backbone_width", width);
    encoder.facts.insert_or_assign("width", features->second);
  }
  if (first_encoder == nullptr) {
    first_encoder = &encoder;
  }
  return encoder.root;
}

sl_scope PluginHost::open_frozen_teacher() {
  if (!frozen_network_.trace) {
    frozen_network_ = inputs.open_teacher();
    frozen_teacher_.facts = frozen_network_.facts;
    frozen_teacher_.root = add_scope(frozen_teacher_, "engine.teacher");
  }
  return frozen_teacher_.root;
}

void PluginHost::add_adapters(size_t first_state, const std::string& path) {
  const std::span encoder = std::span(states).subspan(first_state);
  for (Adapter& adapter : freeze_and_adapt(encoder, path, *inputs.lora, settings)) {
    adapters_[static_cast<int64_t>(first_state + adapter.weight)] = add_state(std::move(adapter.down));
    add_state(std::move(adapter.up));
  }
}

sl_scope PluginHost::add_scope(PluginInstance& instance, const std::string& path) {
  return {&host_table(), &scopes_.emplace_back(this, &instance, path)};
}

sl_scope PluginHost::child(const sl_scope_data& parent, const std::string& name) {
  need_creation("a module");
  return add_scope(*parent.instance, key_in(parent.path, name));
}

int64_t PluginHost::declare_state(const sl_scope_data& scope, const std::string& name,
                                  const Attributes& traits) {
  need_creation("a parameter or state");
  return add_state({key_in(scope.path, name), traits});
}

int64_t PluginHost::add_state(StateDeclaration state) {
  if (!state_names_.insert(state.name).second) {
    throw InputError("the state {} is declared twice; give each layer its own Setup::child", state.name);
  }
  if (state.name.starts_with("engine.")) {
    throw InputError("the state {} needs another name: those under 'engine' are the host's", state.name);
  }
  states.push_back(std::move(state));
  return std::ssize(states) - 1;
}

int64_t PluginHost::declare_teacher(const std::string& name, std::span<const sl_scope> modules,
                                    int64_t momentum) {
  need_creation("a teacher");
  TeacherEntry teacher{.name = name, .momentum = schedules.at(momentum).name};
  const int64_t originals = std::ssize(states);
  for (int64_t state = 0; state < originals; ++state) {
    const auto owns_it = [&](sl_scope module) {
      return states[state].name.starts_with(module.data->path + ".");
    };
    if (std::ranges::none_of(modules, owns_it)) {
      continue;
    }
    if (states[state].is_frozen) {
      teacher.copies[state] = state;
    } else {
      StateDeclaration copy = states[state];
      copy.name = key_in(name, copy.name);
      copy.is_trained = false;
      teacher.copies[state] = add_state(std::move(copy));
    }
  }
  teachers.push_back(std::move(teacher));
  return std::ssize(teachers) - 1;
}

void PluginHost::evaluate_teacher(int64_t teacher) {
  const auto is_of_encoder = [&](const auto& copy) {
    return states[copy.first].name.starts_with(first_encoder->root.data->path + ".");
  };
  if (first_encoder == nullptr || std::ranges::none_of(teachers.at(teacher).copies, is_of_encoder)) {
    throw InputError("'{}' cannot be evaluated, since it has no copy of the first encoder",
                     teachers.at(teacher).name);
  }
  evaluated_teacher = teacher;
}

int64_t PluginHost::declare_schedule(const std::string& name, sl_schedule schedule) {
  ScheduleEntry entry{name, {schedule.closure, schedule.release}, schedule.evaluate};
  need_creation("a schedule");
  need_free_metric_name(name);
  schedules.push_back(std::move(entry));
  return std::ssize(schedules) - 1;
}

void PluginHost::declare_view(const ViewDeclaration& view) {
  need_creation("a view");
  if (!is_plain_name(view.name) || std::ranges::count(views, view.name, &ViewDeclaration::name) > 0) {
    throw InputError("the view '{}' needs a name of its own, of letters, digits, '_' and '-'", view.name);
  }
  if (views.empty() && (view.kind.count == 0 || view.kind.scale != 1 || !view.kind.component.empty())) {
    throw InputError("the first view, '{}', must show the whole image at full size", view.name);
  }
  views.push_back(view);
}

void PluginHost::need_creation(const char* what) const {
  if (!is_creating_) {
    throw InputError("{} can be declared only in the plugin's constructor", what);
  }
}

void PluginHost::need_free_metric_name(const std::string& name) const {
  constexpr std::array reserved{"step", "epoch", "loss", "learning_rate", "gradient_norm"};
  bool is_taken =
      std::ranges::count(reserved, name) > 0 || std::ranges::count(schedules, name, &ScheduleEntry::name) > 0;
  if (active_trace != nullptr) {
    for (const auto* list : {&active_trace->step.terms, &active_trace->step.metrics}) {
      is_taken |= std::ranges::count(*list, name, &NamedScalar::name) > 0;
    }
  }
  if (is_taken || !is_plain_name(name)) {
    throw InputError("'{}' is already logged, or has other characters than letters, digits, '_' and '-'",
                     name);
  }
}

ActiveTrace& PluginHost::trace() const {
  if (active_trace == nullptr) {
    throw InputError("tensors exist only while a step is traced, not in the plugin's constructor");
  }
  return *active_trace;
}

void PluginHost::run(const PluginInstance& instance, sl_frame& frame) const {
  const std::string& path = instance.root.data->path;
  const std::string outer_path = trace().tracer.path();
  trace().tracer.set_path(path.empty() ? instance.plugin.table->name : path_in_use(path));
  const std::string outer_author = std::exchange(trace().tracer.author, instance.plugin.describe());
  check_plugin_call(instance.plugin.table->trace(instance.object.get(), instance.root, &frame),
                    instance.plugin);
  trace().tracer.set_path(outer_path);
  trace().tracer.author = outer_author;
}

void PluginHost::run_after_update(const PluginInstance& instance) const {
  trace().tracer.set_path(fmt::format("{} (after the update)", instance.plugin.table->name));
  check_plugin_call(instance.plugin.table->after_update(instance.object.get()), instance.plugin);
}

void PluginHost::encode(const PluginInstance& instance, sl_frame& frame) const {
  const bool is_masked = frame.lists.contains("keep") || frame.lists.contains("replace");
  if (&instance == &frozen_teacher_) {
    if (is_masked) {
      throw InputError("the frozen teacher sees whole views, and takes no mask");
    }
    frame.lists = frozen_network_.trace(trace().tracer, frame.lists["images"].at(0));
    return;
  }
  if (is_masked && instance.facts.at("patch").as<int64_t>() == 0) {
    throw InputError("masking needs an encoder with tokens, and {} has none", instance.plugin.describe());
  }
  const Tensor images = frame.lists["images"].at(0);
  const Shape expected{images.size(0),
                       instance.facts.at(instance.last_layer ? "backbone_width" : "width").as<int64_t>()};
  trace().is_in_encoder = true;
  update_layer_mark(trace());
  run(instance, frame);
  trace().is_in_encoder = false;
  Tensors& features = frame.lists["features"];
  if (features.size() != 1 || features[0].shape() != expected) {
    throw sl::Error(fmt::format("{} must output `features` of the shape {}", instance.plugin.describe(),
                                format_shape(expected)),
                    SL_REFUSED);
  }
  if (instance.last_layer) {
    features[0] = (*instance.last_layer)(features[0]);
  }
  enter_module(instance.root.data->path);
  features[0] = leave_module(images, features[0]);
  if (&instance == first_encoder && trace().teacher == nullptr) {
    trace().frames[0].lists["published.features"].push_back(features[0]);
  }
}

void PluginHost::enter_module(const std::string& path) const {
  trace().outer_paths.push_back(trace().tracer.path());
  trace().tracer.set_path(path_in_use(path));
  update_layer_mark(trace());
}

Tensor PluginHost::leave_module(const Tensor& input, const Tensor& output) const {
  ActiveTrace& active = trace();
  const Tensor result = active.hook ? active.hook({active.tracer.path(), input, output}) : output;
  active.tracer.set_path(active.outer_paths.at(active.outer_paths.size() - 1));
  active.outer_paths.pop_back();
  update_layer_mark(active);
  return result;
}

std::string PluginHost::path_in_use(const std::string& path) const {
  return trace().teacher == nullptr ? path : key_in(trace().teacher->name, path);
}

const StateDeclaration& PluginHost::state_in_use(int64_t state) const {
  const TeacherEntry* teacher = trace().teacher;
  if (teacher == nullptr) {
    return states.at(state);
  }
  if (!teacher->copies.contains(state)) {
    throw InputError(
        "'{}' has no copy of {}; give its module to Setup::teacher, or use it outside the teacher",
        teacher->name, states.at(state).name);
  }
  return states[teacher->copies.at(state)];
}

Tensor PluginHost::read_state(int64_t state) const {
  const StateDeclaration& used = state_in_use(state);
  Tracer& tracer = trace().tracer;
  const Tensor value = tracer.read_state(used.name, {tracer.real(), used.shape});
  if (!adapters_.contains(state)) {
    return value;
  }
  const LowRankSum parts{value, read_state(adapters_.at(state)), read_state(adapters_.at(state) + 1)};
  const Tensor change = matmul(parts.up, reshape(parts.down, {parts.down.size(0), -1}));
  const Tensor sum = value + reshape(change, used.shape);
  // An evaluation keeps the sum, which an export folds into one weight.
  if (trace().is_training) {
    tracer.apply_in_parts(sum, parts);
  }
  return sum;
}

void PluginHost::write_state(int64_t state, const Tensor& value) const {
  if (states.at(state).is_frozen) {
    throw InputError("it assigns to {}, which [lora] freezes; add that to lora.unfrozen", states[state].name);
  }
  if (states.at(state).is_trained && !trace().is_after_update) {
    throw InputError("{} is a parameter, so it can be assigned to only in after_update", states[state].name);
  }
  const StateDeclaration& used = state_in_use(state);
  trace().tracer.write_state(used.name, {trace().tracer.real(), used.shape}, value);
}

Tensor PluginHost::draw(const std::string& distribution, const Shape& shape) const {
  ActiveTrace& active = trace();
  if (!active.is_training) {
    throw InputError("random numbers can be drawn only in training, not in an evaluation");
  }
  if (shape.empty() || element_count(shape) == 0) {
    throw InputError("random numbers need at least one row, not the shape {}", format_shape(shape));
  }
  if (distribution != "uniform" && distribution != "normal") {
    throw InputError("it asks for {} random numbers, which need a newer Sidelight", distribution);
  }
  const std::string& path = active.tracer.path();
  return active.tracer.input(fmt::format("{}{}.{}{}", random_input_prefix, path, active.draws[path]++,
                                         distribution == "normal" ? normal_input_suffix : ""),
                             shape);
}

void PluginHost::add_own_loss(const std::string& module, const std::string& name,
                              const Tensor& scalar) const {
  const auto is_its_parameter = [&](const StateDeclaration& state) {
    return state.is_trained && state.name.starts_with(module + ".");
  };
  if (std::ranges::none_of(states, is_its_parameter)) {
    throw InputError("the loss '{}' is for the module '{}', which has no parameters", name, module);
  }
  StepTrace& step = trace().step;
  add_scalar(step.metrics, name, scalar);
  Tensor& total = step.own_losses[module];
  total = total.defined() ? total + step.metrics.back().value : step.metrics.back().value;
}

void PluginHost::add_scalar(std::vector<NamedScalar>& list, const std::string& name,
                            const Tensor& scalar) const {
  need_free_metric_name(name);
  if (scalar.elements() != 1 || trace().tracer.type_of(scalar).dtype != trace().tracer.real()) {
    throw InputError("'{}' must be one number, not {}; reduce it with sum or mean", name,
                     format_shape(scalar.shape()));
  }
  list.push_back({name, reshape(scalar, {})});
}

sl::Value PluginHost::fact(const sl_scope_data& scope, const std::string& name) {
  if (name == "training") {
    return trace().is_training;
  }
  if (name == "frozen_statistics") {
    return trace().freezes_statistics && scope.instance->plugin.table->kind == SL_ENCODER;
  }
  if (name == "teaching") {
    return trace().teacher != nullptr;
  }
  if (name == "path") {
    return scope.path;
  }
  if (table_of(name) == "given") {
    return settings.find(key_in(scope.instance->table, name_of(name))) != nullptr;
  }
  if (const std::string prefix = "has."; name.starts_with(prefix)) {
    return settings.find(name.substr(prefix.size())) != nullptr;
  }
  if (const auto own = scope.instance->facts.find(name); own != scope.instance->facts.end()) {
    return own->second;
  }
  uses_labels |= is_creating_ && name == "classes";
  try {
    if (const std::optional<sl::Value> value = inputs.facts(name)) {
      return *value;
    }
  } catch (const InputError& refusal) {
    throw sl::Error(refusal.what(), SL_REFUSED);
  }
  throw InputError("it asks for the fact '{}', which this version of Sidelight does not have", name);
}

}  // namespace sidelight
