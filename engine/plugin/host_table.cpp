// The C functions that plugins call. Each only converts its arguments and hands over to PluginHost.
#include "plugin/encoder_choice.hpp"
#include "plugin/plugin_host.hpp"

namespace sidelight {
namespace {

using sl::detail::from_c;
using sl::detail::guard;

PluginHost& host_of(sl_scope scope) {
  return *scope.data->host;
}

std::string option_key(sl_scope scope, const char* name) {
  return key_in(scope.data->instance->table, name);
}

sl_value lend(const sl::Value& value) {
  thread_local sl::Value lent = false;
  lent = value;
  return sl::detail::to_c(lent);
}

/// For calls that read the manifest, whose errors already say all that the user needs.
template <typename Body>
const sl_error* guard_refusals(const Body& body) {
  return guard([&] {
    try {
      body();
    } catch (const InputError& error) {
      throw sl::Error(error.what(), SL_REFUSED);
    }
  });
}

const sl_error* fact(sl_scope scope, const char* name, sl_value* value) {
  return guard([&] { *value = lend(host_of(scope).fact(*scope.data, name)); });
}

const sl_error* refuse(sl_scope scope, const char* option, const char* reason) {
  return guard_refusals([&] { host_of(scope).settings.refuse(option_key(scope, option), reason); });
}

const sl_error* child(sl_scope scope, const char* name, sl_scope* created) {
  return guard([&] { *created = host_of(scope).child(*scope.data, name); });
}

const sl_error* option(sl_scope scope, const char* name, sl_value fallback, const char* help,
                       sl_attributes limits, sl_value* value) {
  const sl_error* misuse = guard([&] {
    host_of(scope).need_creation("an option");
    const std::string key = option_key(scope, name);
    if (!is_plain_name(name) || name_of(key) == "plugin" || locates_weights(key)) {
      throw InputError("'{}' cannot be the name of an option", name);
    }
  });
  return misuse != nullptr ? misuse : guard_refusals([&] {
    *value = lend(host_of(scope).settings.read(option_key(scope, name), from_c(fallback),
                                               {.limits = from_c(limits), .help = help}));
  });
}

const sl_error* suggest(sl_scope scope, const char* manifest_key, sl_value value) {
  return guard([&] {
    host_of(scope).need_creation("a suggestion");
    PluginInstance& instance = *scope.data->instance;
    if (instance.plugin.table->kind == SL_ENCODER && std::string_view(manifest_key) == "optimiser.name") {
      // The method may yet suggest its own optimiser, so prefer_encoder_optimiser decides later.
      instance.facts.insert_or_assign("optimiser", from_c(value));
    } else {
      host_of(scope).settings.suggest(manifest_key, from_c(value));
    }
  });
}

const sl_error* set_fact(sl_scope scope, const char* name, sl_value value) {
  return guard([&] {
    host_of(scope).need_creation("a fact");
    if (table_of(name) == "idle") {
      const std::vector<std::string> why = from_c(value).as<sl::Texts>().list();
      host_of(scope).settings.mark_idle(option_key(scope, name_of(name).c_str()),
                                        why.at(0).empty() ? "" : option_key(scope, why[0].c_str()),
                                        why.at(1));
    } else if (std::string_view(name) == "evaluated_teacher") {
      host_of(scope).evaluate_teacher(from_c(value).as<int64_t>());
    } else {
      scope.data->instance->facts.insert_or_assign(name, from_c(value));
    }
  });
}

const sl_error* declare_state(sl_scope scope, const char* name, sl_attributes traits, int64_t* state) {
  return guard([&] { *state = host_of(scope).declare_state(*scope.data, name, from_c(traits)); });
}

const sl_error* declare_schedule(sl_scope scope, const char* name, sl_schedule schedule, int64_t* id) {
  return guard([&] { *id = host_of(scope).declare_schedule(name, schedule); });
}

const sl_error* declare_view(sl_scope scope, const char* name, sl_attributes traits) {
  return guard([&] { host_of(scope).declare_view(ViewDeclaration(name, from_c(traits))); });
}

const sl_error* create_encoder(sl_scope scope, const char* name, sl_attributes traits, sl_scope* encoder) {
  return guard_refusals([&] {
    if (scope.data->instance->plugin.table->kind == SL_ENCODER) {
      throw sl::Error("an encoder cannot create another encoder");
    }
    *encoder = host_of(scope).create_encoder(key_in(scope.data->path, name), from_c(traits));
  });
}

const sl_error* read_state(sl_scope scope, int64_t state, sl_tensor* value) {
  return guard([&] { *value = host_of(scope).read_state(state).handle(); });
}

const sl_error* write_state(sl_scope scope, int64_t state, sl_tensor value) {
  return guard([&] { host_of(scope).write_state(state, Tensor(value)); });
}

const sl_error* read_schedule(sl_scope scope, int64_t id, sl_tensor* value) {
  return guard([&] {
    const PluginHost& host = host_of(scope);
    if (!host.trace().is_training) {
      throw InputError("the schedule '{}' has no value in an evaluation", host.schedules.at(id).name);
    }
    *value = host.trace().tracer.input(host.schedules.at(id).name, Shape{}).handle();
  });
}

const sl_error* enter_module(sl_scope module) {
  return guard([&] { host_of(module).enter_module(module.data->path); });
}

const sl_error* leave_module_with_input(sl_scope module, sl_tensor input, sl_tensor* output) {
  return guard([&] { *output = host_of(module).leave_module(Tensor(input), Tensor(*output)).handle(); });
}

const sl_error* leave_module(sl_scope module, sl_tensor* output) {
  return leave_module_with_input(module, {}, output);
}

const sl_error* create_frame(sl_scope scope, sl_frame** frame) {
  return guard([&] { *frame = &host_of(scope).trace().frames.emplace_back(); });
}

const sl_error* get(sl_frame* frame, const char* name, sl_tensors* tensors) {
  return guard([&] {
    thread_local sl::detail::CTensors lent;
    lent = sl::detail::CTensors(frame->lists[name]);
    *tensors = lent;
  });
}

const sl_error* put(sl_frame* frame, const char* name, sl_tensors tensors) {
  return guard([&] { frame->lists[name] = from_c(tensors); });
}

const sl_error* call_encoder(sl_scope encoder, sl_frame* frame) {
  return guard([&] { host_of(encoder).encode(*encoder.data->instance, *frame); });
}

const sl_error* add_loss(sl_scope scope, const char* name, sl_tensor scalar) {
  return guard([&] { host_of(scope).add_scalar(host_of(scope).trace().step.terms, name, Tensor(scalar)); });
}

const sl_error* add_metric(sl_scope scope, const char* name, sl_tensor scalar) {
  return guard([&] { host_of(scope).add_scalar(host_of(scope).trace().step.metrics, name, Tensor(scalar)); });
}

const sl_error* add_own_loss(sl_scope module, const char* name, sl_tensor scalar) {
  return guard([&] { host_of(module).add_own_loss(module.data->path, name, Tensor(scalar)); });
}

const sl_error* declare_teacher(sl_scope scope, const char* name, const sl_scope* modules, size_t count,
                                int64_t momentum_schedule, int64_t* teacher) {
  return guard([&] {
    *teacher =
        host_of(scope).declare_teacher(key_in(scope.data->path, name), {modules, count}, momentum_schedule);
  });
}

const sl_error* enter_teacher(sl_scope scope, int64_t teacher) {
  return guard([&] {
    ActiveTrace& trace = host_of(scope).trace();
    if (trace.teacher != nullptr) {
      throw InputError("a teacher cannot be used inside another");
    }
    trace.teacher = &host_of(scope).teachers.at(teacher);
  });
}

const sl_error* leave_teacher(sl_scope scope) {
  return guard([&] { host_of(scope).trace().teacher = nullptr; });
}

const sl_error* draw(sl_scope scope, const char* distribution, sl_value shape, sl_tensor* numbers) {
  return guard([&] { *numbers = host_of(scope).draw(distribution, from_c(shape).as<Shape>()).handle(); });
}

WeightMap& weights_of(sl_scope scope) {
  host_of(scope).need_creation("a use of pretrained weights");
  if (!scope.data->instance->weights) {
    throw InputError("only an encoder has pretrained weights");
  }
  return *scope.data->instance->weights;
}

const sl_error* rename_weights(sl_scope scope, const char* const* from, size_t count, const char* to) {
  return guard([&] {
    weights_of(scope).rename({from, from + count},
                             to == nullptr ? std::nullopt : std::optional<std::string>(to));
  });
}

const sl_error* weight_shape(sl_scope scope, const char* name, sl_value* shape) {
  return guard([&] { *shape = lend(weights_of(scope).shape(name)); });
}

const sl_error* weights_setting(sl_scope scope, const char* key, const sl_value** value) {
  return guard([&] {
    thread_local sl_value lent;
    const Attributes& settings = weights_of(scope).settings();
    *value = nullptr;
    if (settings.contains(key)) {
      lent = lend(settings.at(key));
      *value = &lent;
    }
  });
}

}  // namespace

const sl_host_table& host_table() {
  static constexpr sl_host_table table{.size = sizeof(sl_host_table),
                                       .fact = fact,
                                       .refuse = refuse,
                                       .child = child,
                                       .option = option,
                                       .suggest = suggest,
                                       .set_fact = set_fact,
                                       .declare_state = declare_state,
                                       .declare_schedule = declare_schedule,
                                       .declare_view = declare_view,
                                       .create_encoder = create_encoder,
                                       .read_state = read_state,
                                       .write_state = write_state,
                                       .read_schedule = read_schedule,
                                       .enter_module = enter_module,
                                       .leave_module = leave_module,
                                       .create_frame = create_frame,
                                       .get = get,
                                       .put = put,
                                       .call_encoder = call_encoder,
                                       .add_loss = add_loss,
                                       .add_metric = add_metric,
                                       .add_own_loss = add_own_loss,
                                       .declare_teacher = declare_teacher,
                                       .enter_teacher = enter_teacher,
                                       .leave_teacher = leave_teacher,
                                       .draw = draw,
                                       .rename_weights = rename_weights,
                                       .weight_shape = weight_shape,
                                       .weights_setting = weights_setting,
                                       .leave_module_with_input = leave_module_with_input};
  return table;
}

}  // namespace sidelight
