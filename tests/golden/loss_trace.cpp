#include "loss_trace.hpp"

#include <catch2/catch_test_macros.hpp>

namespace sidelight::testing {

StepTrace trace_replacing(GoldenCase& golden, const Experiment& experiment,
                          const Replacements& replacements) {
  std::map<std::string, size_t> calls;
  const auto replace = [&](const ModuleCall& call) {
    const Tensor result =
        replacements.contains(call.path) ? replacements.at(call.path).at(calls[call.path]++) : call.output;
    if (result.shape() != call.output.shape()) {
      throw Error("{} gives {}, not {}", call.path, format_shape(call.output.shape()),
                  format_shape(result.shape()));
    }
    return result;
  };
  experiment.initialise(golden.states, DType::f32);
  Random random(0, "images");
  const Tensor images = golden.random_input({experiment.train.batch.rows(), 4, 4, 3}, random);
  StepTrace step =
      experiment.model.trace_step(golden.tracer, Tensors(experiment.views.size(), images), replace);
  for (const auto& [path, outputs] : replacements) {
    INFO(path);
    REQUIRE(calls[path] == outputs.size());
  }

  // At the last step, gamma has its full value.
  for (const auto& [name, value] : experiment.model.scheduled_values({.step = 99, .total_steps = 100})) {
    golden.input(name, {{DType::f32, {}}, {value}});
  }
  return step;
}

Tensor scalar_named(const StepTrace& step, const std::string& name) {
  for (const std::vector<NamedScalar>* list : {&step.terms, &step.metrics}) {
    if (const auto found = std::ranges::find(*list, name, &NamedScalar::name); found != list->end()) {
      return found->value;
    }
  }
  throw Error("the step has no scalar '{}'", name);
}

void check_steps(GoldenCase& golden, const std::vector<std::string>& inputs,
                 const std::map<std::string, std::string>& states) {
  std::map<std::string, Numbers> history;
  for (int64_t step = 0; step < golden.tensor("in." + inputs.at(0)).shape()[0]; ++step) {
    for (const std::string& name : inputs) {
      golden.input(name, golden.tensor_at("in." + name, step));
    }
    NamedTensors results = golden.run();
    for (const auto& [key, state] : states) {
      results[key] = golden.states.read(state);
    }
    for (const auto& [key, value] : results) {
      std::ranges::copy(value.numbers(), std::back_inserter(history[key]));
    }
  }
  for (const auto& [key, values] : history) {
    golden.check(key, values);
  }
}

}  // namespace sidelight::testing
