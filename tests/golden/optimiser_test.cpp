#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include "experiment/optimiser.hpp"
#include "golden_case.hpp"

namespace sidelight::testing {
namespace {

OptimiserSettings optimiser_of(const GoldenCase& golden) {
  std::vector<std::string> overrides{"optimiser.name=" + golden.name.substr(0, golden.name.find('_'))};
  const std::map<std::string, std::string> key_of_setting{
      {"momentum", "momentum"},    {"weight_decay", "weight_decay"},
      {"eps", "epsilon"},          {"max_norm", "clip_norm"},
      {"trust", "trust"},          {"clip", "clip_trust"},
      {"exclude_1d", "exclude_1d"}};
  for (const auto& [setting, key] : key_of_setting) {
    if (golden.has_setting(setting)) {
      overrides.push_back(fmt::format("optimiser.{}={}", key, golden.text(setting)));
    }
  }
  if (golden.has_setting("decay_1d")) {
    overrides.push_back(fmt::format("optimiser.exclude_1d={}", golden.text("decay_1d") == "false"));
  }
  if (golden.has_setting("beta1")) {
    overrides.push_back(fmt::format("optimiser.betas=[{}, {}]", golden.text("beta1"), golden.text("beta2")));
  }
  return Experiment(golden_manifest(overrides)).optimiser;
}

TEST_CASE("optimisers") {
  for_each_case("optimisers", [](GoldenCase& golden) {
    const std::vector<std::string> parameters = golden.keys_under("out.");
    std::map<std::string, Tensor> gradients;
    for (const std::string& name : parameters) {
      golden.states.write(name, golden.tensor("in." + name));
      gradients[name] = golden.tracer.input(name, golden.tensor("in." + name).type());
    }
    trace_update(golden.tracer, optimiser_of(golden), gradients);
    create_missing_states(golden.tracer.graph(), golden.states);
    const std::unique_ptr<Executor> executor = golden.executor();

    std::map<std::string, Numbers> history;
    const Numbers rates = golden.tensor("in.lr").numbers();
    for (int64_t step = 0; step < std::ssize(rates); ++step) {
      executor->set_scalar(rate_input, rates[step]);
      executor->set_scalar(update_count_input, static_cast<double>(step + 1));
      for (const std::string& name : parameters) {
        executor->set_input(name, golden.tensor_at("in.g_" + name, step));
      }
      executor->run();
      for (const std::string& name : parameters) {
        const Numbers values = golden.states.read(name).numbers();
        history[name].insert(history[name].end(), values.begin(), values.end());
      }
    }
    for (const auto& [name, values] : history) {
      golden.check("out." + name, values);
    }
  });
}

std::function<double(const sl::Progress&)> schedule_of(const GoldenCase& golden) {
  if (golden.name == "ema_cosine") {
    return [&](const sl::Progress& now) {
      return sl::cosine_ramp(golden.number("start"), 1, now.step, now.total_steps);
    };
  }
  if (golden.name == "ema_msn") {
    // It would reach 1 at five quarters of the run.
    return [&](const sl::Progress& now) {
      return sl::linear_ramp(golden.number("start"), 1, 4 * now.step, 5 * now.total_steps);
    };
  }
  const double total = golden.number("total");
  const bool is_gamma = golden.name == "gamma";
  std::vector<std::string> overrides;
  if (is_gamma) {
    overrides = {"data.side.path=absent", "regularizer.side_information.gamma=" + golden.text("gamma"),
                 fmt::format("regularizer.side_information.hold={}", golden.number("hold") / total)};
  } else {
    const double peak = golden.number("peak");
    overrides = {fmt::format("optimiser.learning_rate={}", peak),
                 fmt::format("optimiser.warmup={}", golden.number("warmup") / total),
                 fmt::format("optimiser.end_factor={}", golden.number("end") / peak)};
    if (golden.number("warmup") > 0) {
      overrides.push_back(fmt::format("optimiser.start_factor={}", golden.number("start") / peak));
    }
  }
  return [is_gamma,
          experiment = std::make_shared<Experiment>(golden_manifest(overrides))](const sl::Progress& now) {
    return is_gamma ? experiment->model.scheduled_values(now).at("gamma")
                    : experiment->optimiser.rate.at(now);
  };
}

TEST_CASE("schedules") {
  for_each_case("schedules", [](GoldenCase& golden) {
    const auto schedule = schedule_of(golden);
    Numbers values;
    for (int64_t step = 0; step < golden.integer("total"); ++step) {
      values.push_back(schedule({.step = step, .total_steps = golden.integer("total")}));
    }
    golden.check("out.value", values);
  });
}

}  // namespace
}  // namespace sidelight::testing
