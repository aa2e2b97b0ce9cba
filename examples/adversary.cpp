// A discriminator behind a gradient reversal, from "Unsupervised Domain Adaptation by Backpropagation".
//
// The reversal makes main and side rows alike, which is the opposite of side information. It suits a side set
// from another domain, such as a second scanner, whose difference the encoder should ignore.
#include <sidelight/plugin.hpp>

#include <cmath>
#include <string>

namespace {

/// The paper's ramp from 0 to nearly `weight`. It spares the encoder an untrained discriminator's noise.
sl::Schedule reversal_ramp(const sl::Setup& setup) {
  const double weight =
      setup.option("weight", 1.0, "Factor on the reversed gradient; 0 only watches", sl::at_least(0));
  const double steepness = setup.option("steepness", 10.0, "How early the reversal rises", sl::above(0));
  return setup.schedule("reversal", [weight, steepness](const sl::Progress& now) {
    const double progress = sl::linear_ramp(0, 1, now.step, now.total_steps);
    return weight * (2 / (1 + std::exp(-steepness * progress)) - 1);
  });
}

/// Two hidden layers and one logit, as in the paper.
sl::Mlp declare_discriminator(const sl::Setup& setup, const std::string& input) {
  const int64_t hidden = setup.option("hidden", 64, "Width of both hidden layers", sl::between(1, 4096));
  return {setup.child("discriminator"),
          setup.published_width(input),
          {hidden, hidden, 1},
          sl::MlpStyle().without_norm()};
}

class Adversary : public sl::Regularizer {
 public:
  explicit Adversary(sl::Setup& setup)
      : input_(setup.option("input", "features", "What the discriminator sees",
                            sl::one_of({"features", "embedding"}))),
        discriminator_(declare_discriminator(setup, input_)),
        reversal_(reversal_ramp(setup)) {
    if (setup.side_rows() == 0) {
      throw sl::Error("it needs side rows; add [data.side] with a ratio above 0");
    }
    setup.waive_falling_loss("the encoder works against the discriminator");
    // At a constant rate it keeps up with the encoder to the end, whatever the method's optimiser is.
    setup.group("discriminator", discriminator_,
                {{"name", "adam"}, {"learning_rate", 1e-3}, {"schedule", "constant"}, {"warmup", 0.0}});
  }

  void step(sl::Step& step) override {
    const int64_t rows = step.rows();
    const auto reversed = scale_gradient(concat(step.published(input_), 0), -sl::Tensor(reversal_));
    // A row for each view. Above 0 means a main image.
    const auto logits = reshape(discriminator_(reversed), {-1, rows});
    const auto main_logits = slice(logits, 1, 0, step.main_rows());
    const auto side_logits = slice(logits, 1, step.main_rows(), rows);

    // Both sets count alike, so chance is 0.5 at any ratio. This is no own_loss, which would never reach the
    // encoder: one term trains both players, in opposite directions.
    step.loss("discrimination", (mean(softplus(-main_logits)) + mean(softplus(side_logits))) / 2);
    step.log("discriminator_accuracy", (mean(greater(main_logits, 0)) + mean(less(side_logits, 0))) / 2);
  }

 private:
  std::string input_;
  sl::Mlp discriminator_;
  sl::Schedule reversal_;
};

}  // namespace

SIDELIGHT_REGULARIZER("adversary", Adversary)
