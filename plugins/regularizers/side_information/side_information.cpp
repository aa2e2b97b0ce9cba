#include <sidelight/plugin.hpp>

namespace {

sl::Tensor floored_log(const sl::Tensor& probabilities) {
  return log(clamp(probabilities, 1e-12));
}

/// The Jensen-Shannon divergence in which p has the given weight, and q the rest.
sl::Tensor weighted_divergence(const sl::Tensor& p, const sl::Tensor& q, double weight) {
  const auto log_mixture = floored_log(weight * p + (1 - weight) * q);
  return weight * sum(p * (floored_log(p) - log_mixture)) +
         (1 - weight) * sum(q * (floored_log(q) - log_mixture));
}

/// The divergence when p and q share no outcome.
double divergence_ceiling(double weight) {
  return -weight * std::log(weight) - (1 - weight) * std::log(1 - weight);
}

/// The mean of some rows over all views.
sl::Tensor pool_rows(const sl::Tensors& views, int64_t first, int64_t stop) {
  sl::Tensors rows;
  for (const sl::Tensor& view : views) {
    rows.push_back(slice(view, 0, first, stop));
  }
  return mean(concat(rows, 0), 0);
}

sl::Schedule declare_gamma(const sl::Setup& setup) {
  const double gamma =
      setup.option("gamma", 640.0, "Weight of the divergence at the last step", sl::at_least(0));
  const double hold =
      setup.option("hold", 0.1, "Share of the run before gamma starts to rise", sl::between(0, 0.99));
  if (gamma > 0 && setup.side_rows() == 0) {
    setup.refuse("gamma", "is above 0, but batches have no side rows; add [data.side] with a ratio above 0");
  }
  return setup.schedule("gamma", [=](const sl::Progress& now) {
    const int64_t held = now.steps_in(hold);
    return sl::linear_ramp(0, gamma, std::max<int64_t>(now.step - held, 0), now.total_steps - 1 - held);
  });
}

/// "Self-Supervised Learning with Side Information": push the mean softmax of the main rows' embeddings
/// away from that of the side rows.
struct SideInformation : sl::Regularizer {
  sl::Schedule gamma;
  std::string softmax_input;

  explicit SideInformation(sl::Setup& setup)
      : gamma(declare_gamma(setup)),
        softmax_input(setup.option("softmax_input", "raw", "What the softmax is applied to",
                                   sl::one_of({"raw", "l2", "standardised", "backbone"}))) {}

  sl::Tensors probabilities(const sl::Step& step) const {
    const std::string source = softmax_input == "backbone" ? "features" : "embedding";
    sl::Tensors views = step.published(source);
    if (views.empty()) {
      throw sl::Error("the method publishes no '" + source + "', so side information cannot act on it");
    }
    for (sl::Tensor& view : views) {
      if (softmax_input == "l2") {
        view = unit(view);
      } else if (softmax_input == "standardised") {
        view = standardize(view);
      }
      view = softmax(view);
    }
    return views;
  }

  void step(sl::Step& step) override {
    const sl::Tensors views = probabilities(step);
    const int64_t main_rows = step.main_rows();
    const int64_t rows = main_rows + step.side_rows();

    auto divergence = full(views[0], {}, 0);
    double ceiling = 0;
    if (main_rows < rows) {
      const double main_share = static_cast<double>(main_rows) / static_cast<double>(rows);
      divergence =
          weighted_divergence(pool_rows(views, 0, main_rows), pool_rows(views, main_rows, rows), main_share);
      ceiling = divergence_ceiling(main_share);
    }
    step.loss("side_information", -(gamma * divergence));
    step.log("divergence", divergence);
    step.log("divergence_ceiling", full(divergence, {}, ceiling));
  }
};

}  // namespace

SIDELIGHT_REGULARIZER("side_information", SideInformation)
