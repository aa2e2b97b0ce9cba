#include <sidelight/plugin.hpp>

#include "../head_width.hpp"

namespace {

/// Each row must pick its partner among all other rows of both views.
sl::Tensor nt_xent(const sl::Tensor& a, const sl::Tensor& b, double temperature) {
  const int64_t rows = a.size(0);
  const auto both = unit(sl::concat({a, b}, 0));
  // Far below any similarity, so that a row never picks itself, and yet finite.
  const auto self = 1e9 * identity(both, 2 * rows);
  const auto picks = log_softmax(matmul(both, transpose(both)) / temperature - self);
  const auto partners_first = sl::concat({slice(picks, 1, rows, 2 * rows), slice(picks, 1, 0, rows)}, 1);
  return -mean(diagonal(partners_first));
}

/// "A Simple Framework for Contrastive Learning of Visual Representations": tell each image's other view
/// apart from the rest of the batch.
struct SimClr : sl::Method {
  sl::Encoder encoder;
  sl::Mlp projector;
  double temperature;
  bool uses_both_views;

  explicit SimClr(sl::Setup& setup)
      : encoder(setup.encoder()),
        projector(setup.child("projector"), encoder.width(),
                  setup.option("projector", sl::Integers{methods::head_width(setup), 256},
                               "Layer widths; by default they follow the batch", sl::between(1, 65536)),
                  setup.option("batch_norm", false, "Whether the projector has batch norm")
                      ? sl::MlpStyle()
                      : sl::MlpStyle().without_norm()),
        temperature(setup.option("temperature", 0.2, "Divides the similarities", sl::at_least(1e-3))),
        uses_both_views(setup.option("negatives", "both_views", "Where a row's negatives come from",
                                     sl::one_of({"both_views", "other_view"})) == "both_views") {
    setup.suggest("views", {{"jitter_strength", sl::Numbers{0.8, 0.8, 0.8, 0.2}}, {"blur", 0.5}});
  }

  void step(sl::Step& step) override {
    const auto z1 = projector(encoder(step.view(0)));
    const auto z2 = projector(encoder(step.view(1)));
    step.publish("embedding", {z1, z2});
    step.loss("contrast", (uses_both_views ? nt_xent : sl::info_nce)(z1, z2, temperature));
  }
};

}  // namespace

SIDELIGHT_METHOD("simclr", SimClr)
