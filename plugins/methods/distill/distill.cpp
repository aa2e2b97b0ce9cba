#include <sidelight/plugin.hpp>

namespace {

/// The mean over the images of 1 minus the cosine between all of their numbers.
sl::Tensor cosine_distance(const sl::Tensor& a, const sl::Tensor& b) {
  const auto direction = [](const sl::Tensor& x) { return unit(reshape(x, {x.size(0), -1})); };
  return 1 - mean(sum(direction(a) * direction(b), 1));
}

/// Each view costs a pass of the teacher, and many small steps learn more from it than a few large ones.
void suggest_length(const sl::Setup& setup) {
  if (!setup.manifest_has("train.batch_size")) {
    const int64_t images = setup.main_images();
    int64_t rows = images > 0 ? std::clamp<int64_t>(images, 2, 8) : 8;
    while (rows < 256 && 2 * rows * 128 <= images) {
      rows *= 2;
    }
    setup.suggest("train", {{"batch_size", rows}});
  }
  if (!setup.manifest_has("train.steps") && !setup.manifest_has("train.epochs")) {
    const int64_t steps = std::max<int64_t>(300, 4 * setup.main_images() / setup.main_rows());
    setup.suggest("train", {{"steps", setup.manifest_has("encoder.weights") ? steps : 10 * steps}});
  }
}

/// A student learns the features of a frozen teacher, and each patch's part in them. Both see the same view,
/// as in "Knowledge distillation: A good teacher is patient and consistent".
struct Distill : sl::Method {
  sl::Encoder teacher;
  /// It ends in a linear layer as wide as the teacher, which drops what the teacher ignores.
  sl::Encoder student;
  double patch_weight;
  std::optional<sl::Linear> patch_head;

  explicit Distill(sl::Setup& setup)
      : teacher(setup.frozen_teacher()),
        student(setup.encoder("encoder", {{"features", teacher.width()}})),
        patch_weight(setup.option("patch_weight", 1.0, "Of the patches' term; 0 for none", sl::at_least(0))) {
    if (patch_weight > 0) {
      patch_head.emplace(setup.child("patch_head"), student.token_width(), teacher.token_width(),
                         sl::LayerStyle{true, 0.001});
    }
    setup.view("first", {{"flip_vertical", 0.5}});
    setup.suggest("optimiser", {{"name", "adamw"}, {"learning_rate", 3e-3}});
    if (setup.manifest_has("encoder.weights")) {
      setup.suggest("pretrained", {{"heads_first", 0.03}, {"layer_decay", 1.0}});
    }
    suggest_length(setup);
  }

  /// With the two flips, this shows a square image in all eight ways.
  static sl::Tensor transpose_some(sl::Step& step, const sl::Tensor& view) {
    if (view.size(1) != view.size(2)) {
      return view;
    }
    return where(less(step.uniform({view.size(0), 1, 1, 1}), 0.5), permute(view, {0, 2, 1, 3}), view);
  }

  sl::Tensor patches_of(const sl::EncoderOutputs& outputs, const sl::Tensor& view) const {
    const int64_t patch = student.patch_size();
    return patch > 0
               ? reshape(outputs.tokens(), {view.size(0), view.size(1) / patch, view.size(2) / patch, -1})
               : outputs.map();
  }

  void step(sl::Step& step) override {
    const auto view = transpose_some(step, step.view(0));
    const sl::EncoderOutputs taught = teacher.outputs(view);
    const sl::EncoderOutputs learned = student.outputs(view);
    step.publish("embedding", {learned.features()});
    step.loss("features", cosine_distance(learned.features(), taught.features()));
    if (patch_head) {
      const auto patches = (*patch_head)(patches_of(learned, view));
      // Weighted by the heat, so the student learns where the lens looks, and to be silent elsewhere.
      const auto shares = resize(taught.map() * taught.heat(), patches.size(1), patches.size(2));
      step.loss("patches", patch_weight * cosine_distance(patches, shares));
    }
  }
};

}  // namespace

SIDELIGHT_METHOD("distill", Distill)
