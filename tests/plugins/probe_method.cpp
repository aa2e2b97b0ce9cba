#include <sidelight/plugin.hpp>

namespace {

/// A small method that uses state and a schedule, and commits the fault that its option names.
struct ProbeMethod : sl::Method {
  sl::Setup kept_setup;
  sl::Encoder encoder;
  sl::State steps;
  sl::Schedule countdown;
  sl::Teacher teacher;
  std::string fault;
  int traces = 0;
  sl::Tensor kept;

  explicit ProbeMethod(sl::Setup& setup)
      : kept_setup(setup),
        encoder(setup.encoder()),
        steps(setup.state("steps", {}, sl::init::constant(0))),
        countdown(setup.schedule("countdown",
                                 [](const sl::Progress& now) { return static_cast<double>(5 - now.step); })),
        teacher(setup.teacher("teacher", setup.schedule("momentum", [](const sl::Progress&) { return 0.5; }),
                              encoder)),
        fault(setup.option("fault", "none", "What to do wrong")) {
    setup.view("wide");
    setup.view("narrow", {{"crop_scale", sl::Numbers{0.1, 0.5}}});
    if (setup.option("suggests_sgd", false, "Whether it has a recipe with SGD")) {
      setup.suggest("optimiser", {{"name", "sgd"}, {"learning_rate", 0.5}});
    }
    if (fault == "throws") {
      throw std::runtime_error("no luck");
    }
    if (fault == "state twice") {
      setup.state("steps", {}, sl::init::constant(0));
    }
    if (fault == "early tensor") {
      kept = steps;
    }
    if (fault == "bad suggestion") {
      setup.suggest("views", {{"flop", 0.5}});
    }
  }

  void step(sl::Step& step) override {
    const auto features = encoder(step.view(fault == "third view" ? 2 : 0));
    if (fault == "no loss") {
      return;
    }
    const auto spread = mean(square(features - encoder(step.view(1))));
    step.loss("spread", fault == "counts" ? spread * ++traces : spread);
    steps.assign(steps + 1);
    step.log("steps", steps);

    if (fault == "diverges") {
      step.loss("doomed", 0.01 * log(countdown));
    } else if (fault == "not copied") {
      teacher([&] { return sl::Tensor(steps); });
    } else if (fault == "shape") {
      matmul(features, features);
    } else if (fault == "vector loss") {
      step.loss("rows", features);
    } else if (fault == "name twice") {
      step.log("spread", spread);
    } else if (fault == "late state") {
      kept_setup.state("late", {}, sl::init::constant(0));
    } else if (fault == "keeps a tensor") {
      kept = kept.defined() ? kept + spread : spread;
    }
  }
};

}  // namespace

SIDELIGHT_METHOD("probe", ProbeMethod)
