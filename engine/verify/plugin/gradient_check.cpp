#include "verify/plugin/gradient_check.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/rewrite.hpp"
#include "verify/oracle.hpp"
#include "verify/synthetic_batches.hpp"

namespace sidelight {
namespace {

/// Small enough that hardly any ReLU changes sides.
constexpr double nudge = 1e-8;
constexpr double gradient_bound = 1e-4;
constexpr size_t most_directions = 12;
constexpr std::string_view held_prefix = "held.";

std::string loss_output(size_t objective) {
  return "loss." + std::to_string(objective);
}

Graph without_writes(Graph graph) {
  for (auto& [name, use] : graph.states) {
    use.after = use.before;
  }
  return graph;
}

/// The results of stop_gradient that the losses read become inputs.
Graph with_held_values(Graph graph) {
  std::set<ValueId> held;
  std::erase_if(graph.nodes, [&](const Node& node) {
    return node.call.op == "stop_gradient" && held.insert(node.outputs[0]).second;
  });
  prune(graph);
  std::vector<ValueId> read = graph.results();
  for (const Node& node : graph.nodes) {
    read.insert(read.end(), node.inputs.begin(), node.inputs.end());
  }
  for (const ValueId value : read) {
    if (held.contains(value)) {
      graph.inputs[std::string(held_prefix) + std::to_string(value)] = value;
    }
  }
  return graph;
}

class GradientCheck {
 public:
  explicit GradientCheck(const Experiment& experiment)
      : experiment_(experiment), batches_(experiment), states_(reference_backend()) {
    Tracer tracer(DType::f64);
    tracer.ignore_surrogates();
    const StepTrace step = experiment.model.trace_step(tracer, trace_views(tracer, experiment));
    const std::vector<Objective> objectives = objectives_of(tracer, experiment.model, step);
    for (const Objective& objective : objectives) {
      tracer.output(loss_output(parameters_.size()), objective.loss);
      parameters_.push_back(objective.names);
    }
    const Graph forward = with_held_values(without_writes(tracer.graph()));
    for (const Objective& objective : objectives) {
      const Tensors gradients = grad(objective.loss, objective.parameters);
      for (size_t index = 0; index < gradients.size(); ++index) {
        tracer.output(objective.names[index], gradients[index]);
      }
    }
    Graph backward = without_writes(tracer.graph());
    for (const auto& [name, value] : forward.inputs) {
      if (name.starts_with(held_prefix)) {
        backward.outputs[name] = value;
      }
    }
    batches_.initialise(backward, DType::f64, states_);
    forward_.emplace(Plan(forward, reference_backend(), {.fuse = false}), states_);
    backward_.emplace(Plan(backward, reference_backend(), {.fuse = false}), states_);
  }

  Finding run(int64_t draw) {
    prepare(draw);
    Finding worst{.bound = gradient_bound};
    for (size_t objective = 0; objective < parameters_.size(); ++objective) {
      const std::span<const std::string> names = parameters_[objective];
      const size_t length = (names.size() + most_directions - 1) / most_directions;
      for (size_t first = 0; first < names.size(); first += length) {
        const std::span<const std::string> some =
            names.subspan(first, std::min(length, names.size() - first));
        Finding finding = compare_along(objective, some, draw);
        // One at a time, to name the worst.
        for (size_t index = 0; index < some.size() && some.size() > 1 && !finding.passes(); ++index) {
          finding.keep_worse(compare_along(objective, some.subspan(index, 1), draw));
        }
        worst.keep_worse(finding);
      }
    }
    return worst;
  }

 private:
  Numbers direction(const std::string& name, const char* purpose, int64_t draw, size_t size) const {
    Random random(experiment_.seed, purpose + name, draw);
    Numbers numbers(size);
    std::ranges::generate(numbers, [&] { return random.normal(); });
    return numbers;
  }

  void move(const std::string& name, const HostTensor& from, const Numbers& along, double length) {
    Numbers numbers = from.numbers();
    std::ranges::transform(numbers, along, numbers.begin(),
                           [&](double x, double step) { return x + length * step; });
    states_.write(name, {from.type(), numbers});
  }

  void prepare(int64_t draw) {
    // Away from the starting values, whose zeros hide gradients and sit on kinks.
    for (const std::vector<std::string>& names : parameters_) {
      for (const std::string& name : names) {
        const HostTensor value = states_.read(name);
        move(name, value, direction(name, "shake ", draw, value.type().elements()), 0.01);
      }
    }
    for (Executor* executor : {&*backward_, &*forward_}) {
      // Late in a run, where schedules have left 0.
      feed_schedules(experiment_, {.step = 70, .total_steps = 100, .steps_per_epoch = 10}, *executor);
      batches_.feed(draw, *executor);
    }
    backward_->run();
    for (const auto& [name, value] : forward_->plan().graph().inputs) {
      if (name.starts_with(held_prefix)) {
        forward_->set_input(name, backward_->output(name));
      }
    }
  }

  Finding compare_along(size_t objective, std::span<const std::string> names, int64_t draw) {
    NamedTensors start;
    std::map<std::string, Numbers> directions;
    double expected = 0;
    for (const std::string& name : names) {
      start[name] = states_.read(name);
      const Numbers gradient = backward_->output(name).numbers();
      directions[name] = direction(name, "direction ", draw, gradient.size());
      expected += std::inner_product(gradient.begin(), gradient.end(), directions[name].begin(), 0.0);
    }
    const auto loss_at = [&](double length) {
      for (const std::string& name : names) {
        move(name, start.at(name), directions.at(name), length);
      }
      forward_->run();
      return forward_->scalar(loss_output(objective));
    };
    const double above = loss_at(nudge);
    const double measured = (above - loss_at(-nudge)) / (2 * nudge);
    for (const auto& [name, value] : start) {
      states_.write(name, value);
    }
    // A slope far below the loss is lost in the rounding of that.
    const double scale = std::max({std::abs(expected), std::abs(measured), 0.01 * std::abs(above), 0.01});
    const double error = std::abs(measured - expected) / scale;
    return {std::isnan(error) ? HUGE_VAL : error, gradient_bound,
            names.size() == 1 ? names[0] : names.front() + " to " + names.back()};
  }

  const Experiment& experiment_;
  SyntheticBatches batches_;
  StateStore states_;
  /// For each objective.
  std::vector<std::vector<std::string>> parameters_;
  std::optional<Executor> forward_;
  std::optional<Executor> backward_;
};

}  // namespace

Finding check_gradients(const Experiment& experiment) {
  GradientCheck check(experiment);
  return allow_for_kinks(std::bind_front(&GradientCheck::run, &check));
}

}  // namespace sidelight
