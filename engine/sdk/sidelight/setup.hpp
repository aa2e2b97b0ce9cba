// What a plugin declares while it is created: options, parameters, state, schedules, views and encoders.
#pragma once

#include <sidelight/limits.hpp>
#include <sidelight/schedules.hpp>
#include <sidelight/tensor.hpp>

#include <functional>

namespace sl {

/// How a parameter starts. The draw depends only on the run's seed and the parameter's name.
namespace init {
inline Attributes constant(double value) {
  return {{"fill", value}};
}
inline Attributes uniform(double bound) {
  return {{"uniform", bound}};
}
inline Attributes normal(double deviation) {
  return {{"normal", deviation}};
}
inline Attributes identity() {
  return {{"diagonal", 1.0}};
}
}  // namespace init

/// A named tensor that outlives a step. The host owns it and keeps it in checkpoints.
/// While tracing it stands for its current value.
class State {
 public:
  State(sl_scope scope, int64_t id) : scope_(scope), id_(id) {}

  operator Tensor() const {
    sl_tensor value;
    detail::check(scope_.table->read_state(scope_, id_, &value));
    return Tensor(value);
  }
  /// Later reads, in this step and the next, see `value`. No gradient flows through a write.
  void assign(const Tensor& value) const {
    detail::check(scope_.table->write_state(scope_, id_, value.handle()));
  }

 private:
  sl_scope scope_;
  int64_t id_;
};

/// State that the optimiser trains.
using Parameter = State;

/// A scalar that is computed anew for each step, and logged. While tracing it stands for that scalar.
class Schedule {
 public:
  Schedule(sl_scope scope, int64_t id) : scope_(scope), id_(id) {}
  int64_t id() const { return id_; }

  operator Tensor() const {
    sl_tensor value;
    detail::check(scope_.table->read_schedule(scope_, id_, &value));
    return Tensor(value);
  }

 private:
  sl_scope scope_;
  int64_t id_;
};

/// A copy of some modules whose parameters follow theirs as a moving average. It has running statistics
/// of its own.
class Teacher {
 public:
  Teacher(sl_scope scope, int64_t id) : scope_(scope), id_(id) {}

  /// Calls a function in which those modules stand for their copies. No gradient flows into its result.
  template <typename Function, typename... Arguments>
  Tensor operator()(const Function& function, const Arguments&... arguments) const {
    detail::check(scope_.table->enter_teacher(scope_, id_));
    const Tensor result = function(arguments...);
    detail::check(scope_.table->leave_teacher(scope_));
    return apply_op("stop_gradient", {result})[0];
  }

 private:
  sl_scope scope_;
  int64_t id_;
};

namespace detail {

inline Value fact(sl_scope scope, const char* name) {
  sl_value value;
  check(scope.table->fact(scope, name, &value));
  return from_c(value);
}

/// Named lists of tensors that pass between the host and a plugin.
class Frame {
 public:
  Frame(sl_scope scope, sl_frame* frame) : scope_(scope), frame_(frame) {}

  sl_scope scope() const { return scope_; }
  Tensors get(const std::string& name) const {
    sl_tensors tensors;
    check(scope_.table->get(frame_, name.c_str(), &tensors));
    return from_c(tensors);
  }
  void put(const std::string& name, const Tensors& tensors) const {
    check(scope_.table->put(frame_, name.c_str(), CTensors(tensors)));
  }

 private:
  sl_scope scope_;
  sl_frame* frame_;
};

}  // namespace detail

/// The encoder that the manifest names, as a method sees it.
class Encoder {
 public:
  explicit Encoder(sl_scope scope) : scope_(scope) {}
  sl_scope scope() const { return scope_; }

  /// The number of features.
  int64_t width() const { return detail::fact(scope_, "width").as<int64_t>(); }

  /// Images to [batch, width] features.
  Tensor operator()(const Tensor& images) const { return outputs(images).at("features"); }

  /// `features`, and whichever of `map` and `tokens` the encoder has.
  std::map<std::string, Tensor> outputs(const Tensor& images) const {
    sl_frame* handle = nullptr;
    detail::check(scope_.table->create_frame(scope_, &handle));
    const detail::Frame frame(scope_, handle);
    frame.put("images", {images});
    detail::check(scope_.table->call_encoder(scope_, handle));

    std::map<std::string, Tensor> named;
    for (const char* name : {"features", "map", "tokens"}) {
      for (const Tensor& output : frame.get(name)) {
        named[name] = output;
      }
    }
    return named;
  }

 private:
  sl_scope scope_;
};

/// A place in the model's tree. Names declared through it get its path in front.
class Setup {
 public:
  explicit Setup(sl_scope scope) : scope_(scope) {}
  sl_scope scope() const { return scope_; }

  Setup child(const std::string& name) const {
    sl_scope child;
    detail::check(scope_.table->child(scope_, name.c_str(), &child));
    return Setup(child);
  }

  // Each declares a key of the plugin's manifest table and returns its value. The default gives the type.

  bool option(const char* name, bool fallback, const char* help) const {
    return declare_option(name, fallback, help, {}).as<bool>();
  }
  int64_t option(const char* name, int64_t fallback, const char* help, const Attributes& limits = {}) const {
    return declare_option(name, fallback, help, limits).as<int64_t>();
  }
  int64_t option(const char* name, int fallback, const char* help, const Attributes& limits = {}) const {
    return option(name, int64_t{fallback}, help, limits);
  }
  double option(const char* name, double fallback, const char* help, const Attributes& limits = {}) const {
    return declare_option(name, fallback, help, limits).as<double>();
  }
  std::string option(const char* name, const char* fallback, const char* help,
                     const Attributes& limits = {}) const {
    return declare_option(name, fallback, help, limits).as<std::string>();
  }
  Integers option(const char* name, const Integers& fallback, const char* help,
                  const Attributes& limits = {}) const {
    return declare_option(name, fallback, help, limits).as<Integers>();
  }
  Numbers option(const char* name, const Numbers& fallback, const char* help,
                 const Attributes& limits = {}) const {
    return declare_option(name, fallback, help, limits).as<Numbers>();
  }
  template <typename T>
  auto option(const char* name, std::initializer_list<T> fallback, const char* help,
              const Attributes& limits = {}) const {
    using List = std::conditional_t<std::is_integral_v<T>, Integers, Numbers>;
    return option(name, List(fallback.begin(), fallback.end()), help, limits);
  }

  /// Stops with the manifest's file and line for `option`. The reason continues a sentence that starts
  /// with the option's key, such as "must be even".
  void refuse(const char* option, const std::string& reason) const {
    detail::check(scope_.table->refuse(scope_, option, reason.c_str()));
  }

  Parameter parameter(const char* name, const Shape& shape, Attributes start) const {
    start.emplace("trained", true);
    return state(name, shape, std::move(start));
  }
  State state(const char* name, const Shape& shape, Attributes start) const {
    start.emplace("shape", shape);
    int64_t id = 0;
    detail::check(scope_.table->declare_state(scope_, name, detail::CAttributes(start), &id));
    return {scope_, id};
  }

  /// `function` must depend on its argument alone, or a resumed run would differ.
  Schedule schedule(const char* name, std::function<double(const Progress&)> function) const {
    using Function = std::function<double(const Progress&)>;
    const sl_schedule callback{
        new Function(std::move(function)),
        [](void* closure, const sl_progress* now, double* value) {
          return detail::guard([&] {
            *value = (*static_cast<Function*>(closure))({now->step, now->total_steps, now->steps_per_epoch});
          });
        },
        [](void* closure) { delete static_cast<Function*>(closure); }};
    int64_t id = 0;
    detail::check(scope_.table->declare_schedule(scope_, name, callback, &id));
    return {scope_, id};
  }

  /// The channels of the images.
  int64_t channels() const { return detail::fact(scope_, "channels").as<int64_t>(); }
  /// The side rows in each training batch.
  int64_t side_rows() const { return detail::fact(scope_, "side_rows").as<int64_t>(); }

  // For methods.

  /// A new encoder from the manifest's [encoder] table. The first is the one evaluated and exported.
  Encoder encoder(const char* name = "encoder") const {
    sl_scope encoder;
    detail::check(scope_.table->create_encoder(scope_, name, {}, &encoder));
    return Encoder(encoder);
  }
  /// Starts as a copy of the modules. After each update, copy = momentum * copy + (1 - momentum) * original.
  template <typename... Modules>
  Teacher teacher(const char* name, const Schedule& momentum, const Modules&... modules) const {
    const std::vector<sl_scope> scopes{modules.scope()...};
    int64_t id = 0;
    detail::check(
        scope_.table->declare_teacher(scope_, name, scopes.data(), scopes.size(), momentum.id(), &id));
    return {scope_, id};
  }
  /// Adds a view, with this method's defaults for the keys of [views.NAME]. A method that adds none gets
  /// two, `first` and `second`.
  void view(const char* name, const Attributes& defaults = {}) const {
    detail::check(scope_.table->declare_view(scope_, name, {}));
    suggest(std::string("views.") + name, defaults);
  }
  /// This method's defaults for keys of the manifest's `views`, `views.NAME` or `optimiser` table.
  void suggest(const std::string& table, const Attributes& defaults) const {
    for (const auto& [key, value] : defaults) {
      std::string full_key = table;
      full_key.append(".").append(key);
      detail::check(scope_.table->suggest(scope_, full_key.c_str(), detail::to_c(value)));
    }
  }

  // For encoders.

  /// Says how many features the encoder gives.
  void set_width(int64_t width) const {
    detail::check(scope_.table->set_fact(scope_, "width", detail::to_c(width)));
  }

 private:
  Value declare_option(const char* name, const Value& fallback, const char* help,
                       const Attributes& limits) const {
    sl_value value;
    detail::check(scope_.table->option(scope_, name, detail::to_c(fallback), help,
                                       detail::CAttributes(limits), &value));
    return detail::from_c(value);
  }

  sl_scope scope_;
};

}  // namespace sl
