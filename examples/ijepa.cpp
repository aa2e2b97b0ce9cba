// I-JEPA, from "Self-Supervised Learning from Images with a Joint-Embedding Predictive Architecture".
//
// Shapes are fixed in Sidelight, so the blocks' sizes and the context's count are fixed too, where the paper
// draws them for each batch. The blocks' places are random for each image, and the context is a random sample
// of the patches outside them. The weight decay stays at 0.04, where the paper raises it to 0.4.
#include <sidelight/plugin.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

namespace {

/// A rectangle, in patches.
struct Extent {
  int64_t rows;
  int64_t columns;

  int64_t patches() const { return rows * columns; }
};

/// The patches of a block at a random place in each image, as [batch, block.patches()] indices.
sl::Tensor place_block(const sl::Step& step, const sl::Tensor& images, Extent grid, Extent block) {
  // Indices take no arithmetic, so a table lists the patches for every place, and each image picks a row.
  sl::Numbers table;
  for (int64_t top = 0; top + block.rows <= grid.rows; ++top) {
    for (int64_t left = 0; left + block.columns <= grid.columns; ++left) {
      for (int64_t patch = 0; patch < block.patches(); ++patch) {
        const int64_t row = top + patch / block.columns;
        const int64_t column = left + patch % block.columns;
        table.push_back(static_cast<double>(row * grid.columns + column));
      }
    }
  }
  const int64_t places = static_cast<int64_t>(table.size()) / block.patches();
  const auto place = step.choose(images.size(0), 1, places);
  return to_indices(gather(constant(images, {places, block.patches()}, table), 0, place), grid.patches());
}

/// Random patches that are in none of the targets, as [batch, count] indices.
sl::Tensor choose_context(const sl::Step& step, const sl::Tensors& targets, Extent grid) {
  const sl::Shape shape{targets[0].size(0), grid.patches()};
  auto priority = step.uniform(shape);
  // Targets may overlap, but only this many patches are free in every image.
  int64_t count = grid.patches();
  for (const auto& target : targets) {
    priority = priority - reshape(token_flags(target, grid.patches()), shape);
    count -= target.size(1);
  }
  return top_k(priority, count).indices;
}

/// The predictor's defaults suit small encoders. For ViT-B the paper has a width of 384 and a depth of 6.
sl::TransformerStyle predictor_style(const sl::Setup& setup) {
  const int64_t width = setup.option("predictor_width", 96, "Of its tokens", sl::between(4, 8192));
  const int64_t heads = setup.option("predictor_heads", 3, "Attention heads", sl::between(1, 256));
  if (width % 4 != 0 || width % heads != 0) {
    setup.refuse("predictor_width", "must be a multiple of 4, for the positions, and of predictor_heads");
  }
  return {width, heads, 4 * width};
}

/// A narrow transformer from the context's tokens to those of one target. It is no sl::Module, because a
/// module takes a single tensor.
class Predictor {
 public:
  Predictor(const sl::Setup& setup, int64_t encoder_width, const sl::TransformerStyle& style, int64_t depth)
      : width_(style.width),
        narrow_(setup.child("narrow"), encoder_width, width_, {true, 0.02}),
        mask_token_(setup.parameter("mask_token", {width_}, sl::init::normal(0.02))),
        norm_(setup.child("norm"), width_),
        widen_(setup.child("widen"), width_, encoder_width, {true, 0.02}) {
    for (int64_t index = 0; index < depth; ++index) {
      blocks_.emplace_back(setup.child("blocks." + std::to_string(index)), style);
    }
  }

  /// From the context's tokens, whose patches `context` names, to those of the patches in `target`.
  sl::Tensor operator()(const sl::Tensor& tokens, const sl::Tensor& context, const sl::Tensor& target,
                        Extent grid) const {
    const auto positions = reshape(sine_positions(tokens, grid.rows, grid.columns, width_), {1, -1, width_});
    const auto seen = narrow_(tokens) + pick_tokens(positions, context);
    auto sequence = sl::concat({seen, pick_tokens(positions, target) + mask_token_}, 1);
    for (const auto& block : blocks_) {
      sequence = block(sequence);
    }
    return widen_(norm_(slice(sequence, 1, seen.size(1), sequence.size(1))));
  }

 private:
  int64_t width_;
  sl::Linear narrow_;
  sl::Parameter mask_token_;
  std::vector<sl::TransformerBlock> blocks_;
  sl::LayerNorm norm_;
  sl::Linear widen_;
};

sl::Schedule teacher_momentum(const sl::Setup& setup) {
  const double start =
      setup.option("momentum", 0.996, "The teacher's momentum at the start", sl::between(0, 1));
  return setup.schedule("momentum", [start](const sl::Progress& now) {
    return sl::linear_ramp(start, 1, now.step, now.total_steps);
  });
}

class Ijepa : public sl::Method {
 public:
  explicit Ijepa(sl::Setup& setup)
      : setup_(setup),
        encoder_(setup.encoder()),
        predictor_(setup.child("predictor"), encoder_.width(), predictor_style(setup),
                   setup.option("predictor_depth", 2, "Blocks in the predictor", sl::between(1, 64))),
        teacher_(setup.teacher("teacher", teacher_momentum(setup), encoder_)),
        target_scale_(setup.option("target_scale", 0.15, "Share of the patches in each target block",
                                   sl::above(0) & sl::at_most(1))),
        target_aspects_(setup.option("target_aspects", {0.75, 1.0, 1.25, 1.5},
                                     "Height over width, for each target block", sl::between(0.01, 100))) {
    if (encoder_.patch_size() == 0) {
      throw sl::Error("ijepa needs an encoder with tokens, such as vit");
    }
    setup.view("first", {{"crop_scale", {0.3, 1.0}}, {"flip", 0.0}, {"jitter", 0.0}, {"grayscale", 0.0}});
    setup.suggest("optimiser", {{"name", "adamw"},
                                {"learning_rate", 1e-3},
                                {"start_factor", 0.1},
                                {"end_factor", 1e-3},
                                {"weight_decay", 0.04},
                                {"exclude_1d", true}});
  }

  void step(sl::Step& step) override {
    const auto images = step.view(0);
    const Extent grid{images.size(1) / encoder_.patch_size(), images.size(2) / encoder_.patch_size()};
    sl::Tensors targets;
    for (const Extent block : target_blocks(grid)) {
      targets.push_back(place_block(step, images, grid, block));
    }
    const auto context = choose_context(step, targets, grid);

    const auto seen = encoder_.outputs(images, sl::TokenMask::keeping(context)).tokens();
    step.publish("embedding", {seen});

    const auto wanted = teacher_([&] {
      const auto tokens = encoder_.outputs(images).tokens();
      const sl::Shape channels{tokens.size(-1)};
      return layer_norm(tokens, full(tokens, channels, 1), full(tokens, channels, 0));
    });
    // A pass for each target, so that the mask tokens of one cannot attend to another's.
    sl::Tensors differences;
    for (const auto& target : targets) {
      differences.push_back(predictor_(seen, context, target, grid) - pick_tokens(wanted, target));
    }
    step.loss("prediction", smooth_l1(concat(differences, 1)));
    // The loss also falls if the tokens become the same in every image. This then nears 0.
    step.log("target_variance", mean(square(wanted - mean(wanted, 0))));
  }

 private:
  /// The view's size, and so the grid, is known only in the step. That is why the setup is kept.
  std::vector<Extent> target_blocks(Extent grid) const {
    const double area = target_scale_ * static_cast<double>(grid.patches());
    const auto side = [](double squared, int64_t most) {
      return std::max<int64_t>(std::min<int64_t>(std::llround(std::sqrt(squared)), most), 1);
    };
    std::vector<Extent> blocks;
    int64_t covered = 0;
    for (const double aspect : target_aspects_) {
      blocks.push_back({side(area * aspect, grid.rows), side(area / aspect, grid.columns)});
      covered += blocks.back().patches();
    }
    if (covered >= grid.patches()) {
      setup_.refuse("target_scale", "leaves no context among " + std::to_string(grid.patches()) +
                                        " patches; lower it, or encoder.patch");
    }
    return blocks;
  }

  sl::Setup setup_;
  sl::Encoder encoder_;
  Predictor predictor_;
  sl::Teacher teacher_;
  double target_scale_;
  sl::Numbers target_aspects_;
};

}  // namespace

SIDELIGHT_METHOD("ijepa", Ijepa)
