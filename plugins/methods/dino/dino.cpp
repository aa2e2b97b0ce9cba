#include <sidelight/plugin.hpp>

#include "../head_width.hpp"
#include "../self_distillation.hpp"

namespace {

/// "Emerging Properties in Self-Supervised Vision Transformers": from each view, predict the centred and
/// sharpened distribution that a slowly moving teacher gives to the other large views.
struct Dino : sl::Method {
  static constexpr size_t global_views = 2;

  sl::Encoder encoder;
  sl::Integers widths;
  int64_t outputs;
  sl::Mlp projector;
  sl::Prototypes prototypes;
  sl::Teacher teacher;
  sl::State centre;
  double temperature;
  double teacher_temperature;
  double centre_momentum;

  explicit Dino(sl::Setup& setup)
      : encoder(setup.encoder()),
        widths(setup.option("projector", methods::bottleneck_head(setup),
                            "Layer widths; by default they follow the batch", sl::between(1, 65536))),
        outputs(setup.option("prototypes", 4096, "Their number", sl::between(2, 1 << 20))),
        projector(setup.child("projector"), encoder.width(), widths, head_style(setup)),
        prototypes(setup.child("prototypes"), widths.back(), outputs),
        teacher(setup.teacher("teacher", self_distillation::declare_momentum(setup), encoder, projector,
                              prototypes)),
        centre(setup.state("centre", {outputs}, sl::init::constant(0))),
        temperature(setup.option("temperature", 0.1, "Divides the student's logits", sl::at_least(1e-3))),
        teacher_temperature(
            setup.option("teacher_temperature", 0.04, "Divides the teacher's", sl::at_least(1e-3))),
        centre_momentum(setup.option("centre_momentum", 0.9, "Share of the centre that a step keeps",
                                     sl::between(0, 1))) {
    self_distillation::declare_views(setup, encoder.patch_size());
    self_distillation::suggest_recipe(setup);
  }

  static sl::MlpStyle head_style(const sl::Setup& setup) {
    const sl::MlpStyle style = sl::MlpStyle().transformer_head();
    return setup.option("batch_norm", false, "Whether the projector has batch norm") ? style
                                                                                     : style.without_norm();
  }

  /// For each global view. Moves the centre afterwards.
  sl::Tensors teacher_distributions(const sl::Step& step) const {
    sl::Tensors logits;
    sl::Tensors distributions;
    for (size_t view = 0; view < global_views; ++view) {
      logits.push_back(teacher([&] { return prototypes(projector(encoder(step.view(view)))); }));
      distributions.push_back(softmax((logits.back() - centre) / teacher_temperature));
    }
    centre.assign(centre_momentum * centre + (1 - centre_momentum) * mean(concat(logits, 0), 0));
    return distributions;
  }

  void step(sl::Step& step) override {
    const sl::Tensors targets = teacher_distributions(step);
    const size_t views = global_views + step.views("local").size();

    sl::Tensors embeddings;
    sl::Tensors logits;
    for (size_t view = 0; view < views; ++view) {
      embeddings.push_back(projector(encoder(step.view(view))));
      logits.push_back(prototypes(embeddings.back()) / temperature);
    }
    step.publish("embedding", embeddings);
    const auto loss = self_distillation::cross_view_loss(logits, targets);
    self_distillation::log_signals(step, targets[0], loss);
    step.loss("distillation", loss);
  }
};

}  // namespace

SIDELIGHT_METHOD("dino", Dino)
