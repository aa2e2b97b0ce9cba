#include <unistd.h>
#include <sidelight/plugin.hpp>

namespace {

/// Uses a group with its own optimiser and loss, a rule after the update, random numbers and a custom
/// gradient. Its option names a flaw for `plugin check` to find.
struct RulesMethod : sl::Method {
  sl::Encoder encoder;
  sl::Linear head;
  sl::Linear critic;
  std::string flaw;
  sl::Schedule weight;

  explicit RulesMethod(sl::Setup& setup)
      : encoder(setup.encoder()),
        head(setup.child("head"), encoder.width(), 4),
        critic(setup.child("critic"), 4, 1),
        flaw(setup.option("flaw", "none", "What to do wrong")),
        weight(setup.schedule("weight", [this, calls = 0](const sl::Progress& now) mutable {
          return flaw == "counts calls"                ? 1 + 0.001 * ++calls
                 : flaw == "reads its process"         ? 1 + 1e-4 * (getpid() % 1000)
                 : flaw == "rises" || flaw == "waived" ? std::exp(0.1 * static_cast<double>(now.step))
                                                       : 1;
        })) {
    setup.group("critic", critic,
                {{"name", "sgd"},
                 {"learning_rate", 0.01},
                 {"momentum", 0.0},
                 {"weight_decay", 0.0},
                 {"schedule", "constant"},
                 {"warmup", 0.0}});
    if (flaw == "waived") {
      setup.waive_falling_loss("its weight rises");
    }
    if (flaw == "crashes") {
      std::abort();
    }
  }

  void step(sl::Step& step) override {
    const auto z = head(encoder(step.view(0)));
    const auto gap = z - 3 + 0.01 * step.normal(z.shape());
    const double slope = flaw == "wrong gradient" ? 2.1 : 2;
    const auto squares = custom_gradient(
        square(gap), {gap}, [=](const sl::Tensor& gradient) { return sl::Tensors{slope * gap * gradient}; });
    step.loss("distance", weight * mean(squares));
    if (flaw == "cancels") {
      step.loss("rounding", 1e7 * sum(abs(sum(softmax(z), 1) - 1)));
    }
    step.loss("criticism", 0.01 * mean(critic(z)));
    step.own_loss("critic", 2 * mean(critic(z)), critic);
    step.log("head_length", sum(square(head.weight())));
    step.log("critic_bias", sum(critic(full(z, {1, 4}, 0))));
  }

  void after_update() override { head.weight().assign(unit(head.weight())); }
};

}  // namespace

SIDELIGHT_METHOD("rules", RulesMethod)
