#include <sidelight/plugin.hpp>

#include "../levels.hpp"
#include "pretrained_resnet.hpp"

namespace {

/// A convolution and the batch norm after it.
struct NormalizedConv {
  sl::Conv2d conv;
  sl::BatchNorm norm;

  NormalizedConv(const sl::Setup& conv_setup, const sl::Setup& norm_setup, int64_t inputs, int64_t outputs,
                 int64_t kernel, int64_t stride, double starting_weight = 1)
      : conv(conv_setup, inputs, outputs, kernel, stride), norm(norm_setup, outputs, starting_weight) {}

  sl::Tensor operator()(const sl::Tensor& x) const { return norm(conv(x)); }
};

class Block : public sl::Module {
 public:
  static int64_t outputs(int64_t width, bool is_bottleneck) { return is_bottleneck ? 4 * width : width; }

  Block(const sl::Setup& setup, int64_t inputs, int64_t width, int64_t stride, bool is_bottleneck,
        double last_norm_weight)
      : Module(setup) {
    const int64_t block_outputs = outputs(width, is_bottleneck);
    if (is_bottleneck) {
      add_conv(setup, inputs, width, 1, 1);
      add_conv(setup, width, width, 3, stride);
      add_conv(setup, width, block_outputs, 1, 1, last_norm_weight);
    } else {
      add_conv(setup, inputs, width, 3, stride);
      add_conv(setup, width, width, 3, 1, last_norm_weight);
    }
    if (stride != 1 || inputs != block_outputs) {
      shortcut_.emplace(setup.child("downsample.0"), setup.child("downsample.1"), inputs, block_outputs, 1,
                        stride);
    }
  }

 private:
  void add_conv(const sl::Setup& setup, int64_t inputs, int64_t width, int64_t kernel, int64_t stride,
                double norm_weight = 1) {
    const std::string number = std::to_string(convs_.size() + 1);
    convs_.emplace_back(setup.child("conv" + number), setup.child("bn" + number), inputs, width, kernel,
                        stride, norm_weight);
  }

  sl::Tensor forward(const sl::Tensor& x) const override {
    sl::Tensor residual = convs_[0](x);
    for (size_t index = 1; index < convs_.size(); ++index) {
      residual = convs_[index](relu(residual));
    }
    return relu(residual + (shortcut_ ? (*shortcut_)(x) : x));
  }

  std::vector<NormalizedConv> convs_;
  std::optional<NormalizedConv> shortcut_;
};

struct Options {
  sl::Integers stages;
  bool is_bottleneck;
  int64_t width;
  std::string stem;
  bool zero_last_norm;

  explicit Options(const sl::Setup& setup) {
    const char* usual_stem = encoders::read_pretrained_resnet(setup);
    const auto& stages_of_depth = encoders::resnet_stages_of_depth();
    const int64_t depth =
        setup.option("depth", 18, "10, 18, 34 or 50; sets the defaults of stages and block");
    if (stages_of_depth.count(depth) == 0) {
      setup.refuse("depth", "must be 10, 18, 34 or 50; for any other network, list its `stages`");
    }
    stages = setup.option("stages", stages_of_depth.at(depth), "Blocks in each stage", sl::between(1, 200));
    if (stages.size() > encoders::most_resnet_stages) {
      setup.refuse("stages", "must list at most 12 stages");
    }
    is_bottleneck = setup.option("block", depth == 50 ? "bottleneck" : "basic", "The kind of residual block",
                                 sl::one_of({"basic", "bottleneck"})) == "bottleneck";
    width = setup.option("width", 64, "Channels of the first stage; each later one doubles them",
                         sl::between(1, 4096));
    stem = setup.option("stem", usual_stem,
                        "standard: 7x7, stride 2, max pool; cifar: 3x3; small: 3x3, stride 2",
                        sl::one_of({"standard", "cifar", "small"}));
    if (stem.empty()) {
      setup.refuse("stem",
                   R"(must be given as "cifar" or "small": the weights do not say which stride they had)");
    }
    zero_last_norm =
        setup.option("zero_last_norm", false, "Starts the weight of each block's last batch norm at 0");
    if (zero_last_norm && !sl::Weights(setup).shape("conv1.weight").empty()) {
      setup.mark_idle("zero_last_norm", "weights", "on an encoder that starts from weights");
    }
  }
};

/// "Deep Residual Learning for Image Recognition", with torchvision's names and strides.
struct ResNet : sl::EncoderPlugin {
  Options options;
  NormalizedConv stem;
  std::vector<Block> blocks;

  explicit ResNet(sl::Setup& setup)
      : options(setup),
        stem(setup.child("conv1"), setup.child("bn1"), setup.channels(), options.width,
             options.stem == "standard" ? 7 : 3, options.stem == "cifar" ? 1 : 2) {
    int64_t channels = options.width;
    for (size_t stage = 0; stage < options.stages.size(); ++stage) {
      const sl::Setup layer = setup.child("layer" + std::to_string(stage + 1));
      const int64_t width = options.width << stage;
      for (int64_t index = 0; index < options.stages[stage]; ++index) {
        const int64_t stride = stage > 0 && index == 0 ? 2 : 1;
        blocks.emplace_back(layer.child(std::to_string(index)), channels, width, stride,
                            options.is_bottleneck, options.zero_last_norm ? 0 : 1);
        channels = Block::outputs(width, options.is_bottleneck);
      }
    }
    setup.set_width(channels);
  }

  void encode(sl::EncoderCall& call) override {
    sl::Tensor map = relu(stem(call.images()));
    if (options.stem == "standard") {
      map = max_pool2d(map, 3, 2, 1);
    }
    sl::Tensors stages;
    auto block = blocks.begin();
    for (const int64_t count : options.stages) {
      for (const auto end = block + count; block != end; ++block) {
        map = (*block)(map);
      }
      stages.push_back(map);
    }
    call.output_levels(encoders::last_three(stages));
    call.output("map", map);
    call.output("features", global_average_pool(map));
  }
};

}  // namespace

// By the names of torchvision and timm, and of transformers.
SIDELIGHT_ENCODER_RECOGNISING("resnet", ResNet,
                              "conv1.weight & layer1.0.bn1.weight | "
                              "*embedder.embedder.convolution.weight & *layers.0.layer.0.convolution.weight")
