// Handles to what the host keeps between steps.
#pragma once

#include <sidelight/tensor.hpp>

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
  int64_t size(int64_t axis) const { return Tensor(*this).size(axis); }
  /// Later reads, in this step and the next, see `value`. No gradient flows through a write.
  void assign(const Tensor& value) const {
    detail::check(scope_.table->write_state(scope_, id_, value.handle()));
  }

 private:
  sl_scope scope_;
  int64_t id_;
};

/// State that the optimiser trains. A plugin may assign to it only in its `after_update`.
class Parameter : public State {
 public:
  explicit Parameter(const State& state) : State(state) {}
};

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

  /// Makes its copy of the first encoder the one that is evaluated and exported. Call it in the constructor.
  void evaluate() const {
    detail::check(scope_.table->set_fact(scope_, "evaluated_teacher", detail::to_c(id_)));
  }

  /// Calls a function in which those modules stand for their copies. No gradient flows into its result.
  template <typename Function, typename... Arguments>
  Tensor operator()(const Function& function, const Arguments&... arguments) const {
    detail::check(scope_.table->enter_teacher(scope_, id_));
    const Tensor result = function(arguments...);
    detail::check(scope_.table->leave_teacher(scope_));
    return detail::apply_op("stop_gradient", {result})[0];
  }

 private:
  sl_scope scope_;
  int64_t id_;
};

}  // namespace sl
