#include <sidelight/plugin.hpp>

#include <numeric>

#include "../levels.hpp"
#include "pretrained_convnext.hpp"

namespace {

constexpr sl::LayerStyle start{true, 0.02};

class Block : public sl::Module {
 public:
  Block(const sl::Setup& setup, int64_t width, double layer_scale, double drop_path)
      : Module(setup),
        depthwise_(setup.child("conv_dw"), width, width, sl::ConvGeometry{7, 1, 3, width}, start),
        norm_(setup.child("norm"), width),
        expand_(setup.child("mlp.fc1"), width, 4 * width, start),
        contract_(setup.child("mlp.fc2"), 4 * width, width, start),
        drop_path_(setup.child("drop_path"), drop_path) {
    if (layer_scale > 0) {
      scale_ = setup.parameter("gamma", {width}, sl::init::constant(layer_scale));
    }
  }

 private:
  sl::Tensor forward(const sl::Tensor& x) const override {
    const sl::Tensor branch = contract_(gelu(expand_(norm_(depthwise_(x)))));
    return x + drop_path_(scale_ ? branch * *scale_ : branch);
  }

  sl::Conv2d depthwise_;
  sl::LayerNorm norm_;
  sl::Linear expand_;
  sl::Linear contract_;
  sl::DropPath drop_path_;
  std::optional<sl::Parameter> scale_;
};

/// Halves the map's sides between two stages.
class Downsampling : public sl::Module {
 public:
  Downsampling(const sl::Setup& setup, int64_t inputs, int64_t outputs)
      : Module(setup),
        norm_(setup.child("0"), inputs),
        conv_(setup.child("1"), inputs, outputs, sl::ConvGeometry{2, 2}, start) {}

 private:
  sl::Tensor forward(const sl::Tensor& x) const override { return conv_(norm_(x)); }

  sl::LayerNorm norm_;
  sl::Conv2d conv_;
};

struct Stage {
  std::optional<Downsampling> downsampling;
  std::vector<Block> blocks;
};

struct Options {
  sl::Integers stages;
  sl::Integers widths;
  int64_t patch;
  double layer_scale;
  double drop_path;
  double head_epsilon;

  explicit Options(const sl::Setup& setup) {
    const bool weights_have_layer_scale = encoders::read_pretrained_convnext(setup);
    const encoders::ConvNextSize size =
        encoders::convnext_sizes().at(setup.option("size", "tiny", "Sets the defaults of stages and widths",
                                                   sl::one_of({"tiny", "small", "base", "large"})));
    stages = setup.option("stages", size.stages, "Blocks in each stage", sl::between(1, 200));
    if (stages.size() > 12) {
      setup.refuse("stages", "must list at most 12 stages");
    }
    widths = setup.option("widths", size.widths, "Channels of each stage", sl::between(1, 16384));
    if (widths.size() != stages.size()) {
      setup.refuse("widths", "must have an entry for each of the " + std::to_string(stages.size()) +
                                 " in encoder.stages, not " + std::to_string(widths.size()));
    }
    patch = setup.option("patch", 4, "The stem's kernel and stride", sl::between(1, 1024));
    layer_scale = setup.option("layer_scale", 1e-6, "The start of a trained factor on each block; 0 for none",
                               sl::at_least(0));
    if (weights_have_layer_scale) {
      encoders::need_layer_scale(setup, layer_scale);
    }
    drop_path = setup.option("drop_path", 0.0, "The share of images that skip the last block",
                             {{"min", 0.0}, {"below", 1.0}});
    head_epsilon = setup.option("head_epsilon", 1e-6, "Of the layer norm after the pooling", sl::above(0));
  }
};

/// "A ConvNet for the 2020s", with timm's names.
class ConvNext : public sl::EncoderPlugin {
 public:
  explicit ConvNext(sl::Setup& setup)
      : setup_(setup),
        options_(setup),
        stem_(setup.child("stem.0"), setup.channels(), options_.widths[0],
              sl::ConvGeometry{options_.patch, options_.patch}, start),
        stem_norm_(setup.child("stem.1"), options_.widths[0]),
        head_norm_(setup.child("head.norm"), options_.widths.back(), options_.head_epsilon) {
    const int64_t blocks = std::accumulate(options_.stages.begin(), options_.stages.end(), int64_t{0});
    const double drop_path_step = options_.drop_path / static_cast<double>(std::max<int64_t>(blocks - 1, 1));
    int64_t earlier_blocks = 0;
    for (size_t number = 0; number < options_.stages.size(); ++number) {
      const sl::Setup place = setup.child("stages." + std::to_string(number));
      const int64_t width = options_.widths[number];
      Stage& stage = stages_.emplace_back();
      if (number > 0) {
        stage.downsampling.emplace(place.child("downsample"), options_.widths[number - 1], width);
      }
      for (int64_t index = 0; index < options_.stages[number]; ++index) {
        stage.blocks.emplace_back(place.child("blocks." + std::to_string(index)), width, options_.layer_scale,
                                  drop_path_step * static_cast<double>(earlier_blocks++));
      }
    }
    setup.set_width(options_.widths.back());
    setup.suggest("optimiser", {{"name", "adamw"}});
  }

  void encode(sl::EncoderCall& call) override {
    refuse_small(call.images());
    sl::Tensor map = stem_norm_(stem_(call.images()));
    sl::Tensors maps;
    for (const Stage& stage : stages_) {
      if (stage.downsampling) {
        map = (*stage.downsampling)(map);
      }
      for (const Block& block : stage.blocks) {
        map = block(map);
      }
      maps.push_back(map);
    }
    call.output_levels(encoders::last_three(maps));
    call.output("map", map);
    call.output("features", head_norm_(global_average_pool(map)));
  }

 private:
  void refuse_small(const sl::Tensor& images) const {
    const int64_t stride = options_.patch << (stages_.size() - 1);
    if (std::min(images.size(1), images.size(2)) < stride) {
      setup_.refuse("patch", "is " + std::to_string(options_.patch) + ", which with " +
                                 std::to_string(stages_.size()) + " stages needs views of at least " +
                                 std::to_string(stride) + " pixels a side, not " +
                                 std::to_string(images.size(1)) + "x" + std::to_string(images.size(2)) +
                                 "; lower it, list fewer encoder.stages, or raise the size of each view, "
                                 "small ones such as views.focal included");
    }
  }

  sl::Setup setup_;
  Options options_;
  sl::Conv2d stem_;
  sl::LayerNorm stem_norm_;
  std::vector<Stage> stages_;
  sl::LayerNorm head_norm_;
};

}  // namespace

// By the names of timm, transformers and torchvision.
SIDELIGHT_ENCODER_RECOGNISING("convnext", ConvNext,
                              "stages.0.blocks.0.conv_dw.weight | *encoder.stages.0.layers.0.dwconv.weight | "
                              "features.1.0.block.0.weight & features.1.0.layer_scale")
