#include <sidelight/plugin.hpp>

namespace {

/// Logs what a frozen teacher with a lens gives.
struct TeacherProbe : sl::Method {
  sl::Encoder encoder;
  sl::Encoder teacher;
  sl::Integers view_size;

  explicit TeacherProbe(sl::Setup& setup)
      : encoder(setup.encoder()), teacher(setup.frozen_teacher()), view_size(setup.view_size("second")) {}

  void step(sl::Step& step) override {
    const sl::EncoderOutputs taught = teacher.outputs(step.view(0));
    const auto features = taught.features();
    const auto pooled = global_average_pool(taught.map() * taught.heat());
    const auto of_levels = slice(features, 1, teacher.width() - teacher.token_width(), teacher.width());
    step.log("weighted", sum(mean(features, 0) * (arange(features, teacher.width()) + 1)));
    step.log("pooling_error", sum(square(pooled - of_levels)));
    step.log("view_pixels", full(features, {}, static_cast<double>(view_size[0] * view_size[1])));
    step.loss("size", mean(square(encoder(step.view(0)))));
  }
};

}  // namespace

SIDELIGHT_METHOD("teacher_probe", TeacherProbe)
