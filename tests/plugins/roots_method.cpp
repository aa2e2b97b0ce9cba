#include <sidelight/plugin.hpp>

namespace {

/// Takes square roots whose gradients are not finite, or nearly so.
struct RootsMethod : sl::Method {
  sl::Encoder encoder;
  std::string fault;

  explicit RootsMethod(sl::Setup& setup)
      : encoder(setup.encoder()), fault(setup.option("fault", "none", "What to do wrong")) {}

  void step(sl::Step& step) override {
    const auto first = encoder(step.view(0));
    const auto second = encoder(step.view(1));
    step.publish("embedding", {first, second});
    step.loss("distance", sum(square(first - second)));

    const auto zeros = first - stop_gradient(first);
    if (fault == "zero") {
      step.loss("root", sum(sqrt(zeros)));  // The root of zero.
    } else if (fault == "tiny") {
      step.loss("root", 1e3 * sum(sqrt(zeros + 1e-36)));  // The root of nearly zero.
    }
    // Its gradient comes first and is infinite, but the ReLU discards it.
    step.loss("harmless", sum(sqrt(relu(zeros - 1))));
  }
};

}  // namespace

SIDELIGHT_METHOD("roots", RootsMethod)
