#include "eval/lens/lens.hpp"

#include <fmt/format.h>

#include <sidelight/state.hpp>

#include <algorithm>
#include <cmath>

namespace sidelight {
namespace {

constexpr int64_t finder_width = 64;

/// The matrix is symmetric.
struct PartWhitening {
  PartWhitening(Tracer& tracer, size_t part, int64_t width)
      : mean(tracer.read_state(whitening_mean_state(part), {tracer.real(), {width}})),
        matrix(tracer.read_state(whitening_matrix_state(part), {tracer.real(), {width, width}})) {}

  Tensor operator()(const Tensor& x) const { return linear(x - mean, matrix); }

  Tensor mean;
  Tensor matrix;
};

/// Over the patches of each image. All are 0 if they are equal, or if there is only one.
Tensor standardised_scores(const Tensor& scores) {
  const Tensor centred = scores - mean(scores, 1, true);
  const auto freedom = static_cast<double>(std::max<int64_t>(scores.size(1) - 1, 1));
  return centred / sqrt(clamp(sum(square(centred), 1, true) / freedom, 1e-12));
}

}  // namespace

std::string whitening_mean_state(size_t part) {
  return fmt::format("engine.lens.whitening.{}.mean", part);
}

std::string whitening_matrix_state(size_t part) {
  return fmt::format("engine.lens.whitening.{}.matrix", part);
}

std::vector<StateDeclaration> finder_parameters(int64_t patch_width) {
  const auto parameter = [](const char* name, const Shape& shape, int64_t inputs) {
    Attributes traits = sl::init::uniform(1 / std::sqrt(static_cast<double>(inputs)));
    traits.emplace("shape", shape);
    return StateDeclaration(key_in("engine.lens.finder", name), traits);
  };
  return {parameter("hidden.weight", {finder_width, patch_width}, patch_width),
          parameter("hidden.bias", {finder_width}, patch_width),
          parameter("score.weight", {1, finder_width}, finder_width),
          parameter("score.bias", {1}, finder_width)};
}

Tensor trace_finder(Tracer& tracer, const Levels& levels) {
  const std::vector<StateDeclaration> parameters = finder_parameters(levels.patches.size(2));
  const auto read = [&](size_t index) {
    return tracer.read_state(parameters[index].name, {tracer.real(), parameters[index].shape});
  };
  // Whitening the first layer's few rows gives what whitening every patch would, for far less work.
  Tensors means;
  Tensors weights;
  for (const Tensor& columns : split_columns(read(0), levels.widths)) {
    const PartWhitening whitening(tracer, 1 + weights.size(), columns.size(1));
    means.push_back(whitening.mean);
    weights.push_back(linear(columns, whitening.matrix));
  }
  const Tensor weight = concat(weights, 1);
  const Tensor bias = read(1) - sum(weight * concat(means, 0), 1);
  const Tensor scores = linear(gelu(linear(levels.patches, weight) + bias), read(2)) + read(3);
  return reshape(scores, {scores.size(0), scores.size(1)});
}

Tensor trace_lens(Tracer& tracer, const Levels& levels, bool has_finder) {
  tracer.set_path("the lens");
  tracer.set_in_layer(false);
  Tensors whitened;
  Tensor heat;
  for (const Tensor& level : split_columns(levels.patches, levels.widths)) {
    whitened.push_back(PartWhitening(tracer, 1 + whitened.size(), level.size(2))(level));
    const Tensor surprise = mean(square(whitened.back()), 2);
    heat = heat.defined() ? heat + surprise : surprise;
  }
  if (has_finder) {
    heat = standardised_scores(heat) + standardised_scores(trace_finder(tracer, levels));
  }
  const Tensor weights = reshape(softmax(standardised_scores(heat)), {heat.size(0), heat.size(1), 1});

  Tensors parts{unit(PartWhitening(tracer, 0, levels.features.size(1))(levels.features))};
  for (const Tensor& level : whitened) {
    parts.push_back(unit(sum(weights * level, 1)));
  }
  return concat(parts, 1);
}

void install_lens(const Lens& lens, StateStore& states, DType real) {
  for (const auto& [name, value] : lens) {
    states.write(name, value.converted_to(real));
  }
}

}  // namespace sidelight
