#include "lens/levels.hpp"

#include <sidelight/resizing.hpp>

#include <algorithm>

#include "base/error.hpp"

namespace sidelight {
namespace {

Tensor as_tokens(const Tensor& map, int64_t rows, int64_t columns) {
  return reshape(resize(map, rows, columns, /*antialiases=*/false),
                 {map.size(0), rows * columns, map.size(3)});
}

Tensors finest_output(std::map<std::string, Tensors>& outputs) {
  for (const char* name : {"levels", "tokens", "map"}) {
    if (!outputs[name].empty()) {
      return outputs[name];
    }
  }
  throw InputError(
      "the lens, outlines and patches need an encoder with the output 'levels', 'tokens' or 'map'; choose "
      "another encoder.plugin, or remove [lens]");
}

/// Tokens do not say how they lie, so this is the grid that is most like the images in shape.
Integers grid_of(const Tensor& level, const Tensor& images) {
  if (level.rank() == 4) {
    return {level.size(1), level.size(2)};
  }
  const int64_t patches = level.size(1);
  const auto misfit = [&](int64_t rows) {
    return std::abs(rows * images.size(2) - patches / rows * images.size(1));
  };
  int64_t best = 1;
  for (int64_t rows = 2; rows <= patches; ++rows) {
    best = patches % rows == 0 && misfit(rows) < misfit(best) ? rows : best;
  }
  return {best, patches / best};
}

}  // namespace

Levels trace_levels(Tracer& tracer, const Model& model, const Tensor& images, Model::Mode mode) {
  std::map<std::string, Tensors> outputs = model.trace_encoder(tracer, images, mode);
  const Tensors given = finest_output(outputs);
  const Tensor& middle = given[given.size() / 2];
  tracer.set_path("the lens");
  tracer.set_in_layer(false);
  Levels levels{.features = outputs.at("features")[0]};
  Tensors tokens;
  for (const Tensor& level : given) {
    const bool are_maps = level.rank() == 4 && middle.rank() == 4;
    const bool are_tokens = level.rank() == 3 && middle.rank() == 3 && level.size(1) == middle.size(1);
    if (!(are_maps || are_tokens) || level.size(0) != images.size(0)) {
      throw InputError(
          "the encoder gives the lens {} beside {}; its levels must all be [batch, height, width, channels], "
          "or "
          "all [batch, patches, width] with the same patches",
          format_shape(level.shape()), format_shape(middle.shape()));
    }
    tokens.push_back(are_maps ? as_tokens(level, middle.size(1), middle.size(2)) : level);
    levels.widths.push_back(level.size(-1));
  }
  levels.patches = concat(tokens, 2);
  levels.grid = grid_of(middle, images);
  return levels;
}

Tensors split_columns(const Tensor& x, const Integers& widths) {
  Tensors runs;
  int64_t first = 0;
  for (const int64_t width : widths) {
    runs.push_back(slice(x, -1, first, first + width));
    first += width;
  }
  return runs;
}

}  // namespace sidelight
