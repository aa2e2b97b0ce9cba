#include <sidelight/plugin.hpp>

namespace {

/// Halves the feature map's height and width.
class Stage : public sl::Module {
 public:
  Stage(const sl::Setup& setup, int64_t inputs, int64_t outputs)
      : Module(setup),
        convolution_(setup.child("conv"), inputs, outputs, /*kernel=*/3, /*stride=*/2),
        norm_(setup.child("norm"), outputs) {}

 private:
  sl::Tensor forward(const sl::Tensor& x) const override { return relu(norm_(convolution_(x))); }

  sl::Conv2d convolution_;
  sl::BatchNorm norm_;
};

/// A stack of convolutions, averaged over the last feature map.
struct PluginName : sl::EncoderPlugin {
  std::vector<Stage> stages;

  // Each option is a key of the manifest's [encoder] table.
  explicit PluginName(sl::Setup& setup) {
    int64_t channels = setup.channels();
    for (const int64_t width :
         setup.option("widths", {32, 64, 128}, "Channels of each stage", sl::at_least(1))) {
      stages.emplace_back(setup.child("stages." + std::to_string(stages.size())), channels, width);
      channels = width;
    }
    setup.set_width(channels);
  }

  // This is traced once and then replayed. Images are [batch, height, width, channels].
  void encode(sl::EncoderCall& call) override {
    sl::Tensor map = call.images();
    for (const Stage& stage : stages) {
      map = stage(map);
    }
    call.output("map", map);
    call.output("features", global_average_pool(map));
  }
};

}  // namespace

SIDELIGHT_ENCODER("plugin_name", PluginName)
