#include <sidelight/plugin.hpp>

namespace {

/// Pushes the mean direction of the main rows' embeddings away from that of the side rows'.
struct PluginName : sl::Regularizer {
  double weight;

  // Each option is a key of this regularizer's table in the manifest.
  explicit PluginName(sl::Setup& setup)
      : weight(setup.option("weight", 1.0, "Factor on the term", sl::at_least(0))) {
    if (setup.side_rows() == 0) {
      throw sl::Error("it needs side rows; add [data.side] with a ratio above 0");
    }
  }

  // This is traced once, after the method's step, and then replayed.
  void step(sl::Step& step) override {
    const sl::Tensors embeddings = step.published("embedding");
    if (embeddings.empty()) {
      throw sl::Error("the method publishes no embedding");
    }
    // Main rows come first, and side rows last.
    const auto z = unit(embeddings[0]);
    const int64_t rows = step.rows();
    const auto main = mean(slice(z, 0, 0, step.main_rows()), 0);
    const auto side = mean(slice(z, 0, step.main_rows(), rows), 0);
    step.loss("likeness", weight * sum(main * side));
  }
};

}  // namespace

SIDELIGHT_REGULARIZER("plugin_name", PluginName)
