#include <sidelight/plugin.hpp>

namespace {

sl::Tensor alignment(const sl::Tensor& a, const sl::Tensor& b) {
  return mean(sum(square(a - b), 1));
}

/// The logarithm of the mean Gaussian kernel between different rows.
sl::Tensor uniformity(const sl::Tensor& distances) {
  const int64_t rows = distances.size(0);
  // Far beyond any distance, so that a row never meets itself, and yet finite.
  const auto exponents = -distances - 1e30 * identity(distances, rows);
  return sum(log_sum_exp(transpose(log_sum_exp(exponents, true)))) -
         std::log(static_cast<double>(rows * (rows - 1)));
}

/// Minus an estimate of the entropy of both embeddings together.
sl::Tensor joint_density(const sl::Tensor& common_distances, const sl::Tensor& salient_distances) {
  const auto rows = static_cast<double>(common_distances.size(0));
  return mean(log_sum_exp(-(common_distances + salient_distances))) - std::log(rows);
}

/// An encoder that ends in a narrow linear layer, and its head.
struct Branch {
  sl::Encoder encoder;
  sl::Mlp projector;

  Branch(const sl::Setup& setup, int64_t features, const sl::Integers& widths)
      : encoder(setup.encoder("encoder", {{"features", features}})),
        projector(setup.child("projector"), features, widths) {}

  sl::Tensor operator()(const sl::Tensor& images) const { return projector(encoder(images)); }
};

/// "Separating Common from Salient Patterns with Contrastive Representation Learning": one encoder learns
/// what main and side images share, and another, the evaluated one, what only main images have.
struct SepClr : sl::Method {
  int64_t features;
  sl::Integers widths;
  Branch salient;
  Branch common;
  double salient_weight;
  double null_weight;
  double joint_weight;

  explicit SepClr(sl::Setup& setup)
      : features(setup.option("features", 32, "Width of each encoder's last layer", sl::between(1, 65536))),
        widths(
            setup.option("projector", {128, 32}, "Layer widths of the salient head", sl::between(1, 65536))),
        salient(setup, features, widths),
        common(setup.child("common"), features,
               setup.option("common_projector", widths, "Those of the common head", sl::between(1, 65536))),
        salient_weight(setup.option("salient", 1000.0, "Weight of the salient contrast", sl::at_least(0))),
        null_weight(setup.option("null", 1000.0, "Weight of the side rows' salient length", sl::at_least(0))),
        joint_weight(setup.option("joint", 10.0, "Weight of the embeddings' independence", sl::at_least(0))) {
    if (setup.side_rows() == 0) {
      setup.refuse("plugin",
                   "is sepclr, which compares main with side images; add [data.side] with a ratio above 0");
    }
    setup.suggest("views", {{"crop_scale", {0.2, 1}},
                            {"interpolation", "bilinear"},
                            {"jitter_strength", sl::Numbers{0.4, 0.4, 0.4, 0.1}}});
    setup.suggest("data.main", {{"normalise", "none"}});
    setup.suggest("optimiser",
                  {{"name", "adam"}, {"learning_rate", 3e-4}, {"warmup", 0.0}, {"schedule", "constant"}});
  }

  void step(sl::Step& step) override {
    const int64_t main_rows = step.main_rows();
    const int64_t rows = main_rows + step.side_rows();
    const sl::Tensors c{unit(common(step.view(0))), unit(common(step.view(1)))};
    const sl::Tensors s{salient(step.view(0)), salient(step.view(1))};
    step.publish("embedding", s);

    const sl::Tensors on_main{slice(s[0], 0, 0, main_rows), slice(s[1], 0, 0, main_rows)};
    const auto nothing = full(s[0], {step.side_rows(), widths.back()}, 0);
    auto common_term = alignment(c[0], c[1]);
    auto salient_term = alignment(on_main[0], on_main[1]);
    auto null_term = full(nothing, {}, 0);
    auto joint_term = null_term;
    for (size_t view = 0; view < 2; ++view) {
      const auto common_distances = squared_distances(c[view]);
      const auto salient_distances = squared_distances(sl::concat({on_main[view], nothing}, 0));
      common_term = common_term + uniformity(common_distances);
      salient_term = salient_term + uniformity(salient_distances);
      null_term = null_term + alignment(slice(s[view], 0, main_rows, rows), nothing) / 2;
      joint_term = joint_term + joint_density(common_distances, salient_distances) / 2;
    }
    step.loss("common", common_term);
    step.loss("salient", salient_weight * salient_term);
    step.loss("null", null_weight * null_term);
    step.loss("joint", joint_weight * joint_term);
  }
};

}  // namespace

SIDELIGHT_METHOD("sepclr", SepClr)
