#include <sidelight/plugin.hpp>

#include "../head_width.hpp"

namespace {

sl::Schedule declare_momentum(const sl::Setup& setup) {
  const double momentum = setup.option("momentum", 0.99, "The key network's momentum", sl::between(0, 1));
  return setup.schedule("momentum", [=](const sl::Progress&) { return momentum; });
}

/// An earlier key of a query's own image is a false negative. With half of a shuffled set in the queue, one
/// query in eight meets one.
int64_t read_queue_length(const sl::Setup& setup) {
  int64_t usual = std::min<int64_t>(8 * setup.rows(), 4096);
  if (const int64_t images = setup.is_given("queue") ? 0 : setup.main_images(); images > 0) {
    usual = std::clamp<int64_t>(images / 2, 1, usual);
  }
  return setup.option(
      "queue", usual,
      "Earlier keys kept as negatives; by default 8 batches, or half the main set if that is less",
      sl::between(1, 1 << 20));
}

/// "Improved Baselines with Momentum Contrastive Learning": tell a slowly moving network's key for an image's
/// other view apart from a queue of earlier keys.
struct Moco : sl::Method {
  sl::Encoder encoder;
  sl::Integers widths;
  sl::Mlp projector;
  sl::Teacher teacher;
  int64_t queue_length;
  /// Newest first.
  sl::State queue;
  double temperature;
  int64_t key_groups;

  explicit Moco(sl::Setup& setup)
      : encoder(setup.encoder()),
        widths(setup.option("projector", sl::Integers{methods::head_width(setup), 128},
                            "Layer widths; by default they follow the batch", sl::between(1, 65536))),
        projector(setup.child("projector"), encoder.width(), widths, sl::MlpStyle().without_norm()),
        teacher(setup.teacher("teacher", declare_momentum(setup), encoder, projector)),
        queue_length(read_queue_length(setup)),
        queue(setup.state("queue", {queue_length, widths.back()}, sl::init::normal(1))),
        temperature(setup.option("temperature", 0.2, "Divides the similarities", sl::at_least(1e-3))),
        key_groups(setup.option("key_groups", 4, "Random parts of the batch that keys are made in",
                                sl::between(1, 64))) {
    setup.suggest(
        "views",
        {{"crop_scale", {0.2, 1}}, {"jitter_strength", sl::Numbers{0.4, 0.4, 0.4, 0.1}}, {"blur", 0.5}});
  }

  /// With the query's batch statistics a key would give its batch away, and only the right key is of this
  /// one.
  sl::Tensor shuffled_keys(const sl::Step& step, const sl::Tensor& images) const {
    const int64_t rows = images.size(0);
    const int64_t groups = std::min(key_groups, rows / 2);
    const auto order = step.choose(1, rows, rows);
    const auto shuffled = gather(images, 0, reshape(order, {rows, 1, 1, 1}));
    sl::Tensors keys;
    for (int64_t group = 0; group < groups; ++group) {
      const auto part = slice(shuffled, 0, group * rows / groups, (group + 1) * rows / groups);
      keys.push_back(teacher([&] { return unit(projector(encoder(part))); }));
    }
    return scatter_add(concat(keys, 0), 0, reshape(order, {rows, 1}), rows);
  }

  void step(sl::Step& step) override {
    const auto keys = shuffled_keys(step, step.view(1));
    const auto embedding = projector(encoder(step.view(0)));
    step.publish("embedding", {embedding});

    const auto queries = unit(embedding);
    const auto negatives = unit(queue);
    const auto logits =
        sl::concat({sum(queries * keys, 1, true), linear(queries, negatives)}, 1) / temperature;
    step.loss("contrast", -mean(slice(log_softmax(logits), 1, 0, 1)));
    queue.assign(slice(sl::concat({keys, negatives}, 0), 0, 0, queue_length));
  }
};

}  // namespace

SIDELIGHT_METHOD("moco", Moco)
