// Uses each entry of the host's table that a method can.
#include <sidelight/plugin.hpp>

namespace {

double constant_momentum(const sl::Progress& /*now*/) {
  return 0.9;
}

struct FirstMethod : sl::Method {
  sl::Encoder encoder;
  int64_t width;
  sl::Mlp projector;
  sl::Linear classifier;
  sl::State steps;
  sl::Schedule share_done;
  sl::Teacher teacher;

  explicit FirstMethod(sl::Setup& setup)
      : encoder(setup.encoder()),
        width(setup.option("width", 8, "Of the embedding", sl::at_least(2))),
        projector(setup.child("projector"), encoder.width(), {width, width}),
        classifier(setup.child("classifier"), encoder.width(), setup.classes()),
        steps(setup.state("steps", {}, sl::init::constant(0))),
        share_done(setup.schedule(
            "share_done",
            [](const sl::Progress& now) { return sl::linear_ramp(0, 1, now.step, now.total_steps - 1); })),
        teacher(setup.teacher("teacher", setup.schedule("momentum", constant_momentum), encoder, projector)) {
    if (width % 2 != 0) {
      setup.refuse("width", "must be even");
    }
    setup.view("plain", {{"flip", 0.0}});
    setup.view("other");
    setup.group("classifier", classifier, {{"name", "adam"}});
  }

  void step(sl::Step& step) override {
    const sl::Tensor features = encoder(step.view(0));
    const sl::Tensor online = projector(features);
    const sl::Tensor target = teacher([&] { return projector(encoder(step.views("other")[0])); });
    const sl::Tensor noisy = online + 0.01 * step.normal(online.shape());
    const sl::Tensor doubled = custom_gradient(
        2 * noisy, {noisy}, [](const sl::Tensor& gradient) { return sl::Tensors{2 * gradient}; });
    step.publish("embedding", {online});
    step.loss("contrast", info_nce(doubled, target, 0.5));
    step.own_loss("labels", cross_entropy(classifier(slice(features, 0, 0, step.main_rows())), step.labels()),
                  classifier);

    steps.assign(steps + 1);
    step.log("steps", steps);
    step.log("half_done", 0.5 * share_done);
    step.log("classifier_length", sqrt(mean(sum(square(classifier.weight()), 1))));
  }

  void after_update() override { classifier.weight().assign(unit(classifier.weight())); }
};

}  // namespace

SIDELIGHT_METHOD("first_method", FirstMethod)
