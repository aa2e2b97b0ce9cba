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

/// Splits tensors that hold several views, so that each has one batch of rows.
sl::Tensors published_views(const sl::Step& step, const std::string& name) {
  sl::Tensors views;
  for (const sl::Tensor& published : step.published(name)) {
    const sl::Tensors parts = split_rows(published, step.main_rows() + step.side_rows());
    views.insert(views.end(), parts.begin(), parts.end());
  }
  return views;
}

/// The mean distribution of each domain's rows over all views.
struct Domains {
  sl::Tensor main;
  sl::Tensor side;

  Domains(const sl::Tensors& views, int64_t main_rows) {
    sl::Tensors main_parts;
    sl::Tensors side_parts;
    for (const sl::Tensor& view : views) {
      main_parts.push_back(slice(view, 0, 0, main_rows));
      side_parts.push_back(slice(view, 0, main_rows, view.size(0)));
    }
    main = mean(concat(main_parts, 0), 0);
    side = mean(concat(side_parts, 0), 0);
  }
};

struct Divergence {
  sl::Tensor value;
  double ceiling;
};

sl::Schedule declare_ramp(const sl::Setup& setup, double gamma) {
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
  double last_gamma;
  sl::Schedule gamma;
  std::string softmax_input;
  bool halves_side_anchors;

  explicit SideInformation(sl::Setup& setup)
      : last_gamma(
            setup.option("gamma", 640.0, "Weight of the divergence at the last step", sl::at_least(0))),
        gamma(declare_ramp(setup, last_gamma)),
        softmax_input(setup.option("softmax_input", "auto", "What the softmax is applied to",
                                   sl::one_of({"auto", "raw", "l2", "standardised", "backbone"}))),
        halves_side_anchors(setup.option("side_anchor_weight", "share", "The weight in the second cross term",
                                         sl::one_of({"share", "half"})) == "half") {}

  sl::Tensors softmax_of_embeddings(const sl::Step& step) const {
    const std::string source = softmax_input == "backbone" ? "features" : "embedding";
    sl::Tensors views = published_views(step, source);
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

  Divergence measure(const sl::Step& step) const {
    const sl::Tensors anchors = published_views(step, "anchor_probabilities");
    const sl::Tensors targets = published_views(step, "target_probabilities");
    const bool is_crossed = softmax_input == "auto" && !anchors.empty() && !targets.empty();
    const sl::Tensors views = is_crossed ? anchors : softmax_of_embeddings(step);
    if (step.side_rows() == 0) {
      return {full(views[0], {}, 0), 0};
    }

    const double main_share = static_cast<double>(step.main_rows()) / static_cast<double>(views[0].size(0));
    const Domains p(views, step.main_rows());
    if (!is_crossed) {
      return {weighted_divergence(p.main, p.side, main_share), divergence_ceiling(main_share)};
    }
    // Each domain's anchors are pushed away from the other's targets.
    const Domains q(targets, step.main_rows());
    const double side_weight = halves_side_anchors ? 0.5 : 1 - main_share;
    return {
        weighted_divergence(p.main, q.side, main_share) + weighted_divergence(p.side, q.main, side_weight),
        divergence_ceiling(main_share) + divergence_ceiling(side_weight)};
  }

  void step(sl::Step& step) override {
    const Divergence divergence = measure(step);
    // At 0 the term only watches, so the backward pass is that of a run without it.
    step.loss("side_information",
              -(gamma * (last_gamma > 0 ? divergence.value : stop_gradient(divergence.value))));
    step.log("divergence", divergence.value);
    step.log("divergence_ceiling", full(divergence.value, {}, divergence.ceiling));
  }
};

}  // namespace

SIDELIGHT_REGULARIZER("side_information", SideInformation)
