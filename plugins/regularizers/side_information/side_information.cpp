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

/// Each with one batch of rows, and any tokens averaged.
sl::Tensors published_views(const sl::Step& step, const std::string& name) {
  sl::Tensors views;
  for (const sl::Tensor& published : step.published(name)) {
    const sl::Tensors parts = split_rows(published.rank() == 3 ? mean(published, 1) : published, step.rows());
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

sl::Schedule declare_ramp(const sl::Setup& setup, const char* name, double last) {
  const double hold =
      setup.option("hold", 0.1, "Share of the run before gamma starts to rise", sl::between(0, 0.99));
  if (last == 0) {
    setup.mark_idle("hold", "gamma", "on a gamma of 0");
  }
  if (last > 0 && setup.side_rows() == 0) {
    setup.refuse("gamma", "is not 0, but batches have no side rows; add [data.side] with a ratio above 0");
  }
  return setup.schedule(name, [=](const sl::Progress& now) {
    const int64_t held = now.steps_in(hold);
    return sl::linear_ramp(0, last, now.step - held, now.total_steps - 1 - held);
  });
}

sl::Tensor gradient_norm(const sl::Tensor& scalar, const sl::Tensors& inputs) {
  sl::Tensor squares = full(scalar, {}, 0);
  for (const sl::Tensor& gradient : grad(scalar, inputs)) {
    squares = squares + sum(square(gradient));
  }
  return sqrt(squares);
}

/// The gamma at which the divergence pulls on the embedding `balance` times as hard as the method's loss
/// does.
class Balance {
 public:
  Balance(const sl::Setup& setup, double balance)
      : balance_(balance),
        base_norm_(setup.state("base_norm", {}, sl::init::constant(0))),
        divergence_norm_(setup.state("divergence_norm", {}, sl::init::constant(0))) {}

  sl::Tensor gamma(const sl::Tensor& base_loss, const sl::Tensor& divergence,
                   const sl::Tensors& embedding) const {
    if (!depends_on(base_loss, embedding)) {
      throw sl::Error(
          "gamma is \"auto\", but the method's loss is not computed from the tensors that it publishes; "
          "publish the very tensors that the loss uses, or set gamma to a number");
    }
    // Both averages start at 0, so their ratio needs no correction in the first steps.
    base_norm_.assign(momentum * base_norm_ + (1 - momentum) * gradient_norm(base_loss, embedding));
    divergence_norm_.assign(momentum * divergence_norm_ +
                            (1 - momentum) * gradient_norm(divergence, embedding));
    return balance_ * base_norm_ / (divergence_norm_ + 1e-12);
  }

 private:
  static constexpr double momentum = 0.95;

  double balance_;
  sl::State base_norm_;
  sl::State divergence_norm_;
};

std::optional<Balance> declare_balance(const sl::Setup& setup, bool is_automatic) {
  const double balance = setup.option(
      "balance", 100.0, "With \"auto\": the divergence's gradient at the last step, in units of the method's",
      sl::above(0));
  if (!is_automatic) {
    setup.mark_idle("balance", "gamma", "beside a fixed gamma");
  }
  return is_automatic ? std::optional(Balance(setup, balance)) : std::nullopt;
}

/// "Self-Supervised Learning with Side Information": push the mean softmax of the main rows' embeddings
/// away from that of the side rows.
struct SideInformation : sl::Regularizer {
  /// Nothing for "auto".
  std::optional<double> last_gamma;
  std::optional<Balance> balance;
  /// Gamma itself, or with "auto" the share of it that applies.
  sl::Schedule ramp;
  bool halves_side_anchors;
  std::string softmax_input;

  explicit SideInformation(sl::Setup& setup)
      : last_gamma(
            setup.option_or_auto("gamma", "Weight of the divergence at the last step", sl::at_least(0))),
        balance(declare_balance(setup, !last_gamma)),
        ramp(declare_ramp(setup, last_gamma ? "gamma" : "gamma_ramp", last_gamma.value_or(1))),
        halves_side_anchors(setup.option("side_anchor_weight", "share", "The weight in the second cross term",
                                         sl::one_of({"share", "half"})) == "half"),
        // To weigh a cross term is to ask for that form.
        softmax_input(setup.option("softmax_input", halves_side_anchors ? "auto" : "standardised",
                                   "What the softmax is applied to. \"auto\" takes the method's own "
                                   "probabilities, or else is \"raw\"",
                                   sl::one_of({"auto", "raw", "l2", "standardised", "backbone"}))) {
    if (halves_side_anchors && softmax_input != "auto") {
      setup.mark_idle("side_anchor_weight", "softmax_input", "without the cross terms of \"auto\"");
    }
  }

  const char* embedding_name() const { return softmax_input == "backbone" ? "features" : "embedding"; }

  sl::Tensors softmax_of_embeddings(const sl::Step& step) const {
    const std::string source = embedding_name();
    sl::Tensors views = published_views(step, source);
    if (views.empty()) {
      throw sl::Error("the method publishes no '" + source + "', so side information cannot act on it");
    }
    for (sl::Tensor& view : views) {
      if (softmax_input == "l2") {
        view = unit(view);
      } else if (softmax_input == "standardised") {
        // Most losses ignore the embedding's scale, so it can grow until the softmax has no gradient.
        view = standardise(view);
      }
      view = softmax(view);
    }
    return views;
  }

  Divergence measure(const sl::Step& step) const {
    const sl::Tensors anchors = published_views(step, "anchor_probabilities");
    const sl::Tensors targets = published_views(step, "target_probabilities");
    const bool wants_probabilities = softmax_input == "auto" || step.published(embedding_name()).empty();
    const bool is_crossed = wants_probabilities && !anchors.empty() && !targets.empty();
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

  sl::Tensor fixed_term(const sl::Tensor& divergence) const {
    // At 0 the term only watches, so the backward pass is that of a run without it.
    return -(ramp * (last_gamma == 0.0 ? stop_gradient(divergence) : divergence));
  }

  sl::Tensor balanced_term(const sl::Step& step, const sl::Tensor& divergence) const {
    sl::Tensors embedding = step.published(embedding_name());
    if (embedding.empty()) {
      embedding = step.published("anchor_probabilities");
    }
    const sl::Tensor base = step.base_loss();
    const sl::Tensor gamma = ramp * balance->gamma(base, divergence, embedding);
    step.log("gamma", gamma);
    return -(gamma * divergence);
  }

  void step(sl::Step& step) override {
    const Divergence divergence = measure(step);
    step.loss("side_information",
              balance ? balanced_term(step, divergence.value) : fixed_term(divergence.value));
    step.log("divergence", divergence.value);
    step.log("divergence_ceiling", full(divergence.value, {}, divergence.ceiling));
  }
};

}  // namespace

SIDELIGHT_REGULARIZER("side_information", SideInformation)
