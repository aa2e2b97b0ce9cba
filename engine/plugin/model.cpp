#include "plugin/model.hpp"

#include <fmt/format.h>

#include "plugin/encoder_choice.hpp"
#include "plugin/plugin_host.hpp"

namespace sidelight {
namespace {

/// The user chose the plugins, so a failure in one becomes an InputError.
template <typename Body>
auto blaming_plugins(const Body& body) {
  try {
    return body();
  } catch (const sl::Error& error) {
    throw InputError("{}", error.what());
  }
}

/// Lets plugins make tensors until the end of the scope.
class TraceScope {
 public:
  TraceScope(PluginHost& host, ActiveTrace& trace) : host_(host) { host.active_trace = &trace; }
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope() { host_.active_trace = nullptr; }

 private:
  PluginHost& host_;
};

/// Recipes with SGD or LARS are tuned for networks with batch norm, and collapse others in a few steps.
void prefer_encoder_optimiser(const PluginInstance& encoder, Settings& settings) {
  const std::string key = "optimiser.name";
  const sl::Value* of_method = settings.suggestion(key);
  const bool is_adaptive = of_method != nullptr && (*of_method == "adam" || *of_method == "adamw");
  if (encoder.facts.contains("optimiser") && settings.find(key) == nullptr && !is_adaptive) {
    settings.drop_suggestions("optimiser");
    settings.suggest(key, encoder.facts.at("optimiser"));
  }
}

std::vector<ViewDeclaration> usual_views() {
  return {ViewDeclaration("first"), ViewDeclaration("second")};
}

void create_plugins(PluginHost& host) {
  Settings& settings = host.settings;
  if (settings.find("method") == nullptr && settings.find("encoder.weights") != nullptr) {
    host.create_encoder("encoder", read_last_layer(settings, host.inputs.weights));
    host.views = {ViewDeclaration("first")};
    host.end_creation();
    return;
  }
  settings.mark_idle(last_layer_key, "method.plugin", "with a method, which makes its own last layer");
  const PluginInstance& method = host.create(
      SL_METHOD,
      settings.required_text("method.plugin",
                             {"The method. Only `eval` on pretrained weights does without", "required"}),
      "method.plugin", "method", "");
  if (host.first_encoder == nullptr) {
    throw InputError("{} creates no encoder; call Setup::encoder in its constructor",
                     method.plugin.describe());
  }
  prefer_encoder_optimiser(*host.first_encoder, settings);
  if (host.views.empty()) {
    host.views = usual_views();
  }
  for (const std::string& name : settings.tables_in("regularizer")) {
    const std::string table = key_in("regularizer", name);
    settings.keep_table(table);
    host.create(SL_REGULARIZER, name, table, table, table);
  }
  // A method may suggest options for a regularizer that the manifest does not use.
  for (const std::string& name : settings.suggested_tables_in("regularizer")) {
    if (settings.find(key_in("regularizer", name)) == nullptr) {
      settings.drop_suggestions(key_in("regularizer", name));
    }
  }
  host.end_creation();
}

void offer_views(const std::vector<ViewDeclaration>& declared, const Tensors& views, sl_frame& frame) {
  frame.lists["views"] = views;
  size_t next = 0;
  for (const ViewDeclaration& view : declared) {
    for (int64_t copy = 0; copy < view.kind.count; ++copy) {
      frame.lists["views." + view.name].push_back(views.at(next++));
    }
  }
}

Tensor add_terms(Tensor total, std::span<const NamedScalar> terms) {
  for (const NamedScalar& term : terms) {
    total = total.defined() ? total + term.value : term.value;
  }
  return total;
}

void trace_method(PluginHost& host, const Tensors& views) {
  ActiveTrace& trace = host.trace();
  sl_frame& frame = trace.frames[0];
  const PluginInstance& method = host.instances().front();
  offer_views(host.views, views, frame);
  if (host.uses_labels) {
    const auto rows = host.fact(*method.root.data, "main_rows").as<int64_t>();
    frame.lists["labels"] = {trace.tracer.input(labels_input, {DType::i64, {rows, 1}})};
  }

  blaming_plugins([&] { host.run(method, frame); });
  if (trace.step.terms.empty()) {
    throw InputError("{} adds no loss; call Step::loss", method.plugin.describe());
  }
  for (const auto& [name, tensors] : frame.lists) {
    if (table_of(name) == "published") {
      trace.step.published[name_of(name)] = tensors;
    }
  }
}

/// Traces the method into a throwaway graph, to see how wide a tensor that it publishes is.
int64_t published_width(PluginHost& host, const std::string& name) {
  const ViewShapes& view_shapes = host.inputs.view_shapes;
  const PluginInstance& method = host.instances().front();
  if (method.object == nullptr || host.active_trace != nullptr || !view_shapes) {
    throw sl::Error("only a regularizer's constructor can call Setup::published_width");
  }
  Tracer tracer(DType::f32);
  Tensors views;
  for (const Shape& shape : view_shapes(host.views)) {
    views.push_back(tracer.input("view." + std::to_string(views.size()), shape));
  }
  ActiveTrace trace{.tracer = tracer, .is_training = true};
  const TraceScope scope(host, trace);
  trace_method(host, views);
  const Tensors& published = trace.step.published[name];
  if (published.empty()) {
    throw sl::Error(fmt::format("it needs '{}', which {} does not publish", name, method.plugin.describe()));
  }
  return published[0].size(-1);
}

Integers view_size(const PluginHost& host, const std::string& name) {
  const std::vector<ViewDeclaration> views = host.views.empty() ? usual_views() : host.views;
  size_t earlier_copies = 0;
  for (const ViewDeclaration& view : views) {
    if (view.name == name && view.kind.count > 0 && host.inputs.view_shapes) {
      const Shape shape = host.inputs.view_shapes(views).at(earlier_copies);
      return {shape[1], shape[2]};
    }
    earlier_copies += view.kind.count;
  }
  throw sl::Error(
      fmt::format("it asks for the size of the view '{}'; declare that first with Setup::view", name));
}

}  // namespace

Model::Model(Settings& settings, const PluginRegistry& registry, ModelInputs inputs) {
  inputs.facts = [this,
                  facts = std::move(inputs.facts)](const std::string& name) -> std::optional<sl::Value> {
    if (table_of(name) == "published_width") {
      return published_width(*host_, name_of(name));
    }
    if (table_of(name) == "view_size") {
      return view_size(*host_, name_of(name));
    }
    return facts(name);
  };
  host_ = std::make_unique<PluginHost>(settings, registry, std::move(inputs));
  blaming_plugins([&] { create_plugins(*host_); });
}

Model::~Model() = default;

const std::vector<StateDeclaration>& Model::states() const {
  return host_->states;
}

const std::vector<ViewDeclaration>& Model::views() const {
  return host_->views;
}

std::string Model::encoder_path() const {
  return host_->first_encoder->root.data->path;
}

std::vector<StateDeclaration> Model::encoder_states() const {
  std::vector<StateDeclaration> found;
  for (int64_t state = 0; state < std::ssize(states()); ++state) {
    if (states()[state].name.starts_with(encoder_path() + ".")) {
      const std::optional<int64_t>& teacher = host_->evaluated_teacher;
      const int64_t used = teacher ? host_->teachers[*teacher].copies.at(state) : state;
      found.emplace_back(states()[state]).name = states()[used].name;
    }
  }
  return found;
}

int64_t Model::patch_size() const {
  return host_->first_encoder->facts.at("patch").as<int64_t>();
}

bool Model::has_method() const {
  return host_->instances().front().plugin.table->kind == SL_METHOD;
}

void Model::need_method() const {
  if (!has_method()) {
    host_->settings.refuse("method.plugin",
                           "is required for training; add `plugin = \"...\"` under [method], or score the "
                           "weights as they are with `sidelight eval`");
  }
}

std::optional<std::string> Model::loss_waiver() const {
  for (const PluginInstance& instance : host_->instances()) {
    if (const auto reason = instance.facts.find("loss_waiver"); reason != instance.facts.end()) {
      return reason->second.as<std::string>();
    }
  }
  return std::nullopt;
}

std::map<std::string, double> Model::scheduled_values(const sl::Progress& progress) const {
  const sl_progress now{sizeof(sl_progress), progress.step, progress.total_steps, progress.steps_per_epoch};
  std::map<std::string, double> values;
  for (const PluginHost::ScheduleEntry& schedule : host_->schedules) {
    if (const sl_error* error = schedule.evaluate(schedule.closure.get(), &now, &values[schedule.name])) {
      throw InputError("the schedule '{}' failed at step {}: {}", schedule.name, progress.step,
                       error->message);
    }
  }
  return values;
}

StepTrace Model::trace_step(Tracer& tracer, const Tensors& views, ModuleHook hook,
                            bool freezes_statistics) const {
  need_method();
  ActiveTrace trace{.tracer = tracer,
                    .is_training = true,
                    .freezes_statistics = freezes_statistics,
                    .hook = std::move(hook)};
  const TraceScope scope(*host_, trace);
  trace_method(*host_, views);
  tracer.set_path("the sum of the loss terms");
  trace.step.method_terms = trace.step.terms.size();
  const Tensor base_loss = add_terms({}, trace.step.terms);
  sl_frame& frame = trace.frames[0];
  frame.lists["base_loss"] = {base_loss};

  for (const PluginInstance& instance : host_->instances()) {
    if (instance.plugin.table->kind == SL_REGULARIZER) {
      blaming_plugins([&] { host_->run(instance, frame); });
    }
  }
  trace.step.loss = add_terms(base_loss, std::span(trace.step.terms).subspan(trace.step.method_terms));
  return trace.step;
}

void Model::trace_after_update(Tracer& tracer) const {
  ActiveTrace trace{.tracer = tracer, .is_training = true, .is_after_update = true};
  const TraceScope scope(*host_, trace);
  for (const PluginInstance& instance : host_->instances()) {
    blaming_plugins([&] { host_->run_after_update(instance); });
  }
  for (const TeacherEntry& teacher : host_->teachers) {
    tracer.set_path("the update of " + teacher.name);
    const Tensor share = 1 - tracer.input(teacher.momentum, Shape{});
    for (const auto& [original, copy] : teacher.copies) {
      if (states()[original].is_trained) {
        const TensorType type{tracer.real(), states()[original].shape};
        const Tensor old = tracer.read_state(states()[copy].name, type);
        const Tensor gap = tracer.read_state(states()[original].name, type) - old;
        tracer.write_state(states()[copy].name, type, old + share * gap);
      }
    }
  }
}

std::map<std::string, Tensors> Model::trace_encoder(Tracer& tracer, const Tensor& images, Mode mode) const {
  ActiveTrace trace{.tracer = tracer, .is_training = mode == Mode::training};
  if (host_->evaluated_teacher) {
    trace.teacher = &host_->teachers[*host_->evaluated_teacher];
  }
  const TraceScope scope(*host_, trace);
  sl_frame frame{{{"images", {images}}}};
  blaming_plugins([&] { host_->encode(*host_->first_encoder, frame); });
  return frame.lists;
}

}  // namespace sidelight
