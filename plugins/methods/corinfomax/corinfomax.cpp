#include <sidelight/plugin.hpp>

#include "../head_width.hpp"

namespace {

/// One view's running mean and covariance.
struct RunningCovariance {
  sl::State mean;
  sl::State covariance;

  RunningCovariance(const sl::Setup& setup, int64_t width)
      : mean(setup.state("mean", {width}, sl::init::constant(0))),
        covariance(setup.state("covariance", {width, width}, sl::init::identity())) {}

  /// Blends in a batch, and returns the log-determinant of the new covariance, through which gradients flow.
  sl::Tensor update(const sl::Tensor& rows, double forgetting) const {
    const auto new_mean = forgetting * mean + (1 - forgetting) * sl::mean(rows, 0);
    const auto centred = rows - new_mean;
    const auto of_batch = matmul(transpose(centred), centred) / static_cast<double>(rows.size(0));
    const auto new_covariance = forgetting * covariance + (1 - forgetting) * of_batch;
    mean.assign(new_mean);
    covariance.assign(new_covariance);
    return log_determinant(new_covariance + 1e-8 * identity(rows, rows.size(1)));
  }
};

/// A covariance needs more rows than columns.
sl::Integers usual_projector(const sl::Setup& setup) {
  return methods::bottleneck_head(setup, std::clamp<int64_t>(setup.rows() / 2, 1, 64));
}

/// "Self-Supervised Learning with an Information Maximization Criterion": pull two views' embeddings
/// together, while each fills as much volume as it can.
struct CorInfoMax : sl::Method {
  sl::Encoder encoder;
  sl::Integers widths;
  sl::Mlp projector;
  RunningCovariance first;
  RunningCovariance second;
  double attraction;
  double forgetting;

  explicit CorInfoMax(sl::Setup& setup)
      : encoder(setup.encoder()),
        widths(setup.option("projector", usual_projector(setup),
                            "Layer widths; by default they follow the batch", sl::between(1, 65536))),
        projector(setup.child("projector"), encoder.width(), widths,
                  sl::MlpStyle().without_norm().without_last_bias()),
        first(setup.child("first"), widths.back()),
        second(setup.child("second"), widths.back()),
        attraction(
            setup.option("attraction", 100.0, "Weight of the views' squared difference", sl::at_least(0))),
        forgetting(setup.option("forgetting", 0.01, "Share of the old statistics that a step keeps",
                                sl::between(0, 0.999))) {
    setup.suggest("views.first", {{"blur", 1.0}});
    setup.suggest("views.second", {{"blur", 0.1}, {"solarize", 0.2}});
    // The volume pushes back harder as it shrinks. A term that always outpulls it makes the covariance
    // singular.
    setup.suggest("regularizer.side_information", {{"balance", 10.0}});
  }

  void step(sl::Step& step) override {
    const auto z1 = projector(encoder(step.view(0)));
    const auto z2 = projector(encoder(step.view(1)));
    step.publish("embedding", {z1, z2});

    if (z1.size(0) <= z1.size(1)) {
      throw sl::Error("a covariance needs more rows than columns; raise train.batch_size above " +
                      std::to_string(z1.size(1)) + ", or lower the last width of method.projector");
    }
    const auto u1 = unit(z1);
    const auto u2 = unit(z2);
    const auto log_volume = first.update(u1, forgetting) + second.update(u2, forgetting);
    step.loss("attraction", attraction * mean(square(u1 - u2)));
    step.loss("volume", -log_volume / static_cast<double>(widths.back()));
  }
};

}  // namespace

SIDELIGHT_METHOD("corinfomax", CorInfoMax)
