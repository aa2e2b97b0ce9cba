// "Self-Supervised Learning with Side Information". A batch holds main images and side images, which show
// only the nuisance. To any method's loss this adds a term that pushes the two kinds apart:
//
//   L = L_method − γ · JSD_α(p_main, p_side)
//
//   JSD_α(p, q) = α · KL(p ‖ m) + (1 − α) · KL(q ‖ m),   where m = α · p + (1 − α) · q
//
// p_main and p_side are the mean softmax of each kind's embeddings, and α is the main images' share of the
// batch.
#include <sidelight/plugin.hpp>

#include <cmath>

#include "distributions.hpp"
#include "gamma.hpp"

namespace side_information {
namespace {

struct Divergence {
  sl::Tensor value;
  /// Its largest possible value, which it has when p and q share no outcome.
  double ceiling;
};

Divergence jensen_shannon(const sl::Tensor& p, const sl::Tensor& q, double alpha) {
  const auto safe_log = [](const sl::Tensor& probabilities) { return log(clamp(probabilities, 1e-12)); };
  const sl::Tensor log_m = safe_log(alpha * p + (1 - alpha) * q);
  const auto kl_to_m = [&](const sl::Tensor& from) { return sum(from * (safe_log(from) - log_m)); };
  return {alpha * kl_to_m(p) + (1 - alpha) * kl_to_m(q),
          -alpha * std::log(alpha) - (1 - alpha) * std::log(1 - alpha)};
}

struct SideInformation : sl::Regularizer {
  Gamma gamma;
  Distributions distributions;

  explicit SideInformation(sl::Setup& setup) : gamma(setup), distributions(setup) {}

  void step(sl::Step& step) override {
    const auto [divergence, ceiling] = measure(step);
    step.loss("side_information", -gamma.times(divergence, step, distributions.source(step)));
    step.log("divergence", divergence);
    step.log("divergence_ceiling", full(divergence, {}, ceiling));
  }

  Divergence measure(const sl::Step& step) const {
    if (step.side_rows() == 0) {
      return {full(distributions.source(step)[0], {}, 0), 0};
    }
    const double alpha = static_cast<double>(step.main_rows()) / static_cast<double>(step.rows());
    if (!distributions.has_anchors_and_targets(step)) {
      const MainAndSide p = distributions.of_embeddings(step);
      return jensen_shannon(p.main, p.side, alpha);
    }
    // The paper's form for MSN: each kind's anchors are pushed away from the other kind's targets.
    const MainAndSide anchors = Distributions::of_anchors(step);
    const MainAndSide targets = Distributions::of_targets(step);
    const double side_weight = distributions.halves_side_anchors() ? 0.5 : 1 - alpha;
    const Divergence of_side = jensen_shannon(anchors.side, targets.main, side_weight);
    const Divergence of_main = jensen_shannon(anchors.main, targets.side, alpha);
    return {of_main.value + of_side.value, of_main.ceiling + of_side.ceiling};
  }
};

}  // namespace
}  // namespace side_information

SIDELIGHT_REGULARIZER("side_information", side_information::SideInformation)
