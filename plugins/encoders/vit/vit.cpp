#include <sidelight/plugin.hpp>

#include "position_grid.hpp"
#include "rotary_positions.hpp"
#include "vit_options.hpp"

namespace {

constexpr double starting_deviation = 0.02;

/// The pooling of "Sigmoid Loss for Language Image Pre-Training": one trained query attends to all tokens.
class AttentionPool {
 public:
  AttentionPool(const sl::Setup& setup, const sl::TransformerStyle& style)
      : heads_(style.heads),
        latent_(setup.parameter("latent", {1, 1, style.width}, sl::init::normal(starting_deviation))),
        qkv_(setup.child("qkv"), style.width, 3 * style.width, sl::TransformerMlp::start),
        projection_(setup.child("proj"), style.width, style.width, sl::TransformerMlp::start),
        norm_(setup.child("norm"), style.width, style.epsilon),
        mlp_(setup.child("mlp"), style) {}

  sl::Tensor operator()(const sl::Tensor& tokens) const {
    const int64_t batch = tokens.size(0);
    const int64_t width = tokens.size(2);
    const sl::Tensor query = broadcast(slice(qkv_(latent_), 2, 0, width), {batch, 1, width});
    const sl::Tensor all = qkv_(tokens);
    const sl::Tensor keys = slice(all, 2, width, 2 * width);
    const sl::Tensor x = projection_(attention(query, keys, slice(all, 2, 2 * width, 3 * width), heads_));
    return reshape(x + mlp_(norm_(x)), {batch, width});
  }

 private:
  int64_t heads_;
  sl::Parameter latent_;
  sl::Linear qkv_;
  sl::Linear projection_;
  sl::LayerNorm norm_;
  sl::TransformerMlp mlp_;
};

/// "An Image is Worth 16x16 Words: Transformers for Image Recognition at Scale", with timm's names, and with
/// the registers of "Vision Transformers Need Registers".
class VisionTransformer : public sl::EncoderPlugin {
 public:
  explicit VisionTransformer(sl::Setup& setup)
      : setup_(setup),
        options_(setup),
        class_token_(tokens_if(options_.has_class_token(), "cls_token", 1)),
        positions_(tokens_if(options_.rotary_base == 0, "pos_embed",
                             options_.leading_positions + options_.grid[0] * options_.grid[1])),
        embed_(setup.child("patch_embed.proj"), setup.channels(), options_.block.width,
               sl::ConvGeometry{options_.patch, options_.patch}, sl::LayerStyle{!options_.has_pre_norm}),
        norm_(setup.child("norm"), options_.block.width, options_.block.epsilon),
        registers_(tokens_if(options_.registers > 0, "reg_token", options_.registers)) {
    if (options_.has_pre_norm) {
      pre_norm_.emplace(setup.child("norm_pre"), options_.block.width, options_.block.epsilon);
    }
    for (int64_t index = 0; index < options_.depth; ++index) {
      sl::TransformerStyle style = options_.block;
      style.drop_path *=
          static_cast<double>(index) / static_cast<double>(std::max<int64_t>(options_.depth - 1, 1));
      blocks_.emplace_back(setup.child("blocks." + std::to_string(index)), style);
    }
    if (options_.pool == "attention") {
      pool_.emplace(setup.child("attn_pool"), options_.block);
    }
    setup.set_width((options_.pool == "both" ? 2 : 1) * options_.block.width);
    setup.set_token_width(options_.block.width);
    setup.suggest("optimiser", {{"name", "adamw"}});
    setup.set_patch_size(options_.patch);
  }

  void encode(sl::EncoderCall& call) override {
    const sl::Tensor images = call.images();
    const int64_t batch = images.size(0);
    const int64_t width = options_.block.width;
    const sl::Integers grid = grid_of(images);
    const int64_t leading = options_.leading_tokens();
    sl::Tensor tokens = call.replace(reshape(embed_(images), {batch, -1, width}));
    std::optional<sl::Rotation> rotation;
    if (positions_) {
      const sl::Tensor positions = patch_positions(grid);
      tokens = tokens + positions;
      export_positions(call, positions, grid);
    } else {
      rotation =
          encoders::rotation_of(call, grid, leading, width / options_.block.heads, options_.rotary_base);
    }
    tokens = call.keep(tokens);
    if (leading > 0) {
      tokens = sl::concat({broadcast(leading_tokens(), {batch, leading, width}), tokens}, 1);
    }

    sl::Tensors after_blocks{pre_norm_ ? (*pre_norm_)(tokens) : tokens};
    for (const sl::TransformerBlock& block : blocks_) {
      after_blocks.push_back(block(after_blocks.back(), rotation));
    }
    const auto without_leading = [&](const sl::Tensor& all) { return slice(all, 1, leading, all.size(1)); };
    const sl::Tensor half_way = without_leading(norm_(after_blocks[blocks_.size() / 2]));
    const sl::Tensor three_quarters = without_leading(norm_(after_blocks[3 * blocks_.size() / 4]));
    const sl::Tensor x = norm_(after_blocks.back());
    const sl::Tensor of_patches = without_leading(x);
    call.output_levels({half_way, three_quarters, of_patches});
    call.output("features", features_of(x, of_patches));
    call.output("tokens", of_patches);
  }

 private:
  std::optional<sl::Parameter> tokens_if(bool is_wanted, const char* name, int64_t count) const {
    if (!is_wanted) {
      return std::nullopt;
    }
    return setup_.parameter(name, {1, count, options_.block.width}, sl::init::normal(starting_deviation));
  }

  sl::Tensor features_of(const sl::Tensor& all, const sl::Tensor& of_patches) const {
    if (pool_) {
      return (*pool_)(all);
    }
    if (options_.pool == "mean") {
      return mean(of_patches, 1);
    }
    const sl::Tensor of_class = reshape(slice(all, 1, 0, 1), {all.size(0), all.size(2)});
    return options_.pool == "both" ? sl::concat({of_class, mean(of_patches, 1)}, 1) : of_class;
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
    const sl::Tensor all = *positions_;
    return encoders::resize_positions(slice(all, 1, options_.leading_positions, all.size(1)), options_.grid,
                                      grid, options_.antialiases);
  }

  /// The class token and the registers, with the positions that they have.
  sl::Tensor leading_tokens() const {
    const sl::Tensor leading = class_token_ && registers_
                                   ? sl::concat({*class_token_, *registers_}, 1)
                                   : sl::Tensor(class_token_ ? *class_token_ : *registers_);
    const int64_t placed = positions_ ? options_.leading_positions : 0;
    if (placed == 0) {
      return leading;
    }
    const sl::Tensor first = slice(leading, 1, 0, placed) + sl::slice(*positions_, 1, 0, placed);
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
    if (placed == options_.leading_tokens()) {
      call.export_state("pos_embed", placed == 0
                                         ? of_patches
                                         : sl::concat({sl::slice(*positions_, 1, 0, placed), of_patches}, 1));
      return;
    }
    const sl::Tensor leading = leading_tokens();
    call.export_option("leading_positions", numbers({}, {0}));
    call.export_state("pos_embed", of_patches);
    if (class_token_) {
      call.export_state("cls_token", slice(leading, 1, 0, 1));
    }
    if (registers_) {
      call.export_state("reg_token",
                        slice(leading, 1, leading.size(1) - options_.registers, leading.size(1)));
    }
  }

  sl::Setup setup_;
  encoders::VitOptions options_;
  std::optional<sl::Parameter> class_token_;
  std::optional<sl::Parameter> positions_;
  sl::Conv2d embed_;
  sl::LayerNorm norm_;
  std::optional<sl::Parameter> registers_;
  std::optional<sl::LayerNorm> pre_norm_;
  std::vector<sl::TransformerBlock> blocks_;
  std::optional<AttentionPool> pool_;
};

}  // namespace

// By the names of timm, DINOv2's own code, transformers and torchvision.
SIDELIGHT_ENCODER_RECOGNISING(
    "vit", VisionTransformer,
    "cls_token & blocks.0.attn.qkv.weight | cls_token & blocks.0.0.attn.qkv.weight | "
    "embeddings.cls_token & *layer.0.attention.q_proj.weight | "
    "embeddings.patch_embedding.weight & encoder.layers.0.self_attn.q_proj.weight | "
    "embeddings.cls_token & encoder.layer.0.attention.attention.query.weight | "
    "class_token & encoder.pos_embedding")
