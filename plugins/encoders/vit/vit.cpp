#include <sidelight/plugin.hpp>

#include "position_grid.hpp"
#include "pretrained_vit.hpp"

namespace {

constexpr double starting_deviation = 0.02;

/// 16 at 224 pixels and 4 at 32, which both give a useful number of tokens.
int64_t usual_patch(const sl::Integers& image_size) {
  const int64_t side = std::min(image_size[0], image_size[1]);
  for (const auto& [smallest_side, patch] : {std::pair{128, 16}, {64, 8}, {16, 4}}) {
    if (side >= smallest_side) {
      return patch;
    }
  }
  return 2;
}

struct Options {
  sl::TransformerStyle block{};
  int64_t depth = 0;
  int64_t patch = 0;
  sl::Integers grid;
  int64_t registers = 0;
  int64_t leading_positions = 0;
  bool pools_mean = false;
  bool antialiases = false;

  explicit Options(const sl::Setup& setup) {
    const encoders::VitHints weights = encoders::read_pretrained_vit(setup);
    read_blocks(setup, weights);
    read_tokens(setup, weights);
  }

 private:
  void read_blocks(const sl::Setup& setup, const encoders::VitHints& weights) {
    const encoders::VitSize size =
        encoders::vit_sizes().at(setup.option("size", "small", "Sets the defaults of width, depth and heads",
                                              sl::one_of({"tiny", "small", "base", "large"})));
    block.width = setup.option("width", size.width, "Channels of a token", sl::between(1, 16384));
    depth = setup.option("depth", size.depth, "Blocks", sl::between(1, 200));
    block.heads =
        setup.option("heads", weights.heads.value_or(size.heads), "Attention heads", sl::at_least(1));
    if (block.heads == 0) {
      setup.refuse("heads",
                   "must be given: the weights do not say how many they were trained with, and their width "
                   "does not settle it");
    }
    if (block.width % block.heads != 0) {
      setup.refuse("heads", "is " + std::to_string(block.heads) + ", but must divide the width, " +
                                std::to_string(block.width));
    }
    const double ratio = setup.option("mlp_ratio", 4.0, "The MLP's width over a token's", sl::between(1, 64));
    // Rounded down as in timm, but a ratio that was computed from two widths must give the second back.
    block.hidden = static_cast<int64_t>(ratio * static_cast<double>(block.width) + 1e-6);
    block.epsilon = setup.option("epsilon", 1e-6, "Of the layer norms", sl::above(0));
    block.layer_scale =
        setup.option("layer_scale", weights.has_layer_scale ? 1.0 : 0.0,
                     "The start of a trained factor on each residual branch; 0 for none", sl::at_least(0));
    if (weights.has_layer_scale) {
      encoders::need_layer_scale(setup, block.layer_scale);
    }
    block.drop_path =
        setup.option("drop_path", 0.0, "The share of images that skip a branch of the last block",
                     {{"min", 0.0}, {"below", 1.0}});
  }

  void read_tokens(const sl::Setup& setup, const encoders::VitHints& weights) {
    const sl::Integers image = setup.image_size();
    patch = setup.option("patch", usual_patch(image), "The side of a token's patch", sl::between(1, 1024));
    const sl::Integers fitting{std::max<int64_t>(image[0] / patch, 1),
                               std::max<int64_t>(image[1] / patch, 1)};
    grid = setup.option("grid", fitting, "Rows and columns of the position embedding",
                        {{"min", 1}, {"max", 1024}, {"length", 2}});
    registers = setup.option("registers", 0, "Tokens that belong to no patch", sl::between(0, 1024));
    leading_positions = setup.option("leading_positions", 1 + registers,
                                     "How many of the class token and the registers have a position",
                                     sl::between(0, static_cast<double>(1 + registers)));
    antialiases = setup.option("antialias", weights.antialiases,
                               "Whether the position embedding is antialiased when it is resized");
    pools_mean = setup.option("pool", weights.pools_mean ? "mean" : "token",
                              "The features: the class token, or the mean of the patches' tokens",
                              sl::one_of({"token", "mean"})) == "mean";
  }
};

/// "An Image is Worth 16x16 Words: Transformers for Image Recognition at Scale", with timm's names, and with
/// the registers of "Vision Transformers Need Registers".
class VisionTransformer : public sl::EncoderPlugin {
 public:
  explicit VisionTransformer(sl::Setup& setup)
      : setup_(setup),
        options_(setup),
        class_token_(tokens("cls_token", 1)),
        positions_(tokens("pos_embed", options_.leading_positions + options_.grid[0] * options_.grid[1])),
        embed_(setup.child("patch_embed.proj"), setup.channels(), options_.block.width,
               sl::ConvGeometry{options_.patch, options_.patch}, sl::LayerStyle{}),
        norm_(setup.child("norm"), options_.block.width, options_.block.epsilon) {
    if (options_.registers > 0) {
      registers_ = tokens("reg_token", options_.registers);
    }
    for (int64_t index = 0; index < options_.depth; ++index) {
      sl::TransformerStyle style = options_.block;
      style.drop_path *=
          static_cast<double>(index) / static_cast<double>(std::max<int64_t>(options_.depth - 1, 1));
      blocks_.emplace_back(setup.child("blocks." + std::to_string(index)), style);
    }
    setup.set_width(options_.block.width);
    setup.suggest("optimiser", {{"name", "adamw"}});
    setup.set_patch_size(options_.patch);
  }

  void encode(sl::EncoderCall& call) override {
    const sl::Tensor images = call.images();
    const int64_t batch = images.size(0);
    const int64_t width = options_.block.width;
    const sl::Tensor positions = patch_positions(grid_of(images));
    const sl::Tensor patches =
        call.keep(call.replace(reshape(embed_(images), {batch, -1, width})) + positions);

    const int64_t leading = 1 + options_.registers;
    sl::Tensors after_blocks{sl::concat({broadcast(leading_tokens(), {batch, leading, width}), patches}, 1)};
    for (const sl::TransformerBlock& block : blocks_) {
      after_blocks.push_back(block(after_blocks.back()));
    }
    const auto without_leading = [&](const sl::Tensor& all) { return slice(all, 1, leading, all.size(1)); };
    const sl::Tensor half_way = without_leading(norm_(after_blocks[blocks_.size() / 2]));
    const sl::Tensor three_quarters = without_leading(norm_(after_blocks[3 * blocks_.size() / 4]));
    const sl::Tensor x = norm_(after_blocks.back());
    const sl::Tensor of_patches = without_leading(x);
    call.output_levels({half_way, three_quarters, of_patches});
    call.output("features",
                options_.pools_mean ? mean(of_patches, 1) : reshape(slice(x, 1, 0, 1), {batch, width}));
    call.output("tokens", of_patches);
    export_positions(call, positions, grid_of(images));
  }

 private:
  sl::Parameter tokens(const char* name, int64_t count) const {
    return setup_.parameter(name, {1, count, options_.block.width}, sl::init::normal(starting_deviation));
  }

  sl::Integers grid_of(const sl::Tensor& images) const {
    const int64_t patch = options_.patch;
    if (images.size(1) % patch != 0 || images.size(2) % patch != 0) {
      setup_.refuse(
          "patch",
          "is " + std::to_string(patch) + ", which does not divide a view of " +
              std::to_string(images.size(1)) + "x" + std::to_string(images.size(2)) +
              " pixels; make data.main.size, each view's size and each component's region multiples of it");
    }
    return {images.size(1) / patch, images.size(2) / patch};
  }

  sl::Tensor patch_positions(const sl::Integers& grid) const {
    const sl::Tensor all = positions_;
    return encoders::resize_positions(slice(all, 1, options_.leading_positions, all.size(1)), options_.grid,
                                      grid, options_.antialiases);
  }

  /// The class token and the registers, with the positions that they have.
  sl::Tensor leading_tokens() const {
    const sl::Tensor leading =
        registers_ ? sl::concat({class_token_, *registers_}, 1) : sl::Tensor(class_token_);
    const int64_t placed = options_.leading_positions;
    if (placed == 0) {
      return leading;
    }
    const sl::Tensor first = slice(leading, 1, 0, placed) + sl::slice(positions_, 1, 0, placed);
    return placed == leading.size(1) ? first
                                     : sl::concat({first, slice(leading, 1, placed, leading.size(1))}, 1);
  }

  /// timm would resize the grid in another way, and gives positions to all of the leading tokens or to none.
  void export_positions(const sl::EncoderCall& call, const sl::Tensor& of_patches,
                        const sl::Integers& grid) const {
    const auto numbers = [&](const sl::Shape& shape, const sl::Integers& values) {
      return constant(of_patches, shape, sl::Numbers(values.begin(), values.end()));
    };
    call.export_option("grid", numbers({2}, grid));
    const int64_t placed = options_.leading_positions;
    if (placed == 1 + options_.registers) {
      call.export_state("pos_embed", sl::concat({sl::slice(positions_, 1, 0, placed), of_patches}, 1));
      return;
    }
    const sl::Tensor leading = leading_tokens();
    call.export_option("leading_positions", numbers({}, {0}));
    call.export_state("pos_embed", of_patches);
    call.export_state("cls_token", slice(leading, 1, 0, 1));
    if (registers_) {
      call.export_state("reg_token", slice(leading, 1, 1, leading.size(1)));
    }
  }

  sl::Setup setup_;
  Options options_;
  sl::Parameter class_token_;
  sl::Parameter positions_;
  std::optional<sl::Parameter> registers_;
  sl::Conv2d embed_;
  std::vector<sl::TransformerBlock> blocks_;
  sl::LayerNorm norm_;
};

}  // namespace

// By the names of timm, transformers and torchvision.
SIDELIGHT_ENCODER_RECOGNISING("vit", VisionTransformer,
                              "cls_token & blocks.0.attn.qkv.weight | "
                              "*embeddings.cls_token & *encoder.layer.0.attention.attention.query.weight | "
                              "class_token & encoder.pos_embedding")
