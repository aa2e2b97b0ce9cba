#include "lens/lens.hpp"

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

LensTrace::LensTrace(Tracer& tracer, const Levels& levels, bool has_finder) {
  tracer.set_path("the lens");
  tracer.set_in_layer(false);
  Tensor total;
  for (const Tensor& level : split_columns(levels.patches, levels.widths)) {
    whitened_.push_back(PartWhitening(tracer, 1 + whitened_.size(), level.size(2))(level));
    const Tensor of_level = mean(square(whitened_.back()), 2);
    total = total.defined() ? total + of_level : of_level;
  }
  surprise_ = total / static_cast<double>(whitened_.size());
  if (has_finder) {
    total = standardised_scores(total) + standardised_scores(trace_finder(tracer, levels));
  }
  scores_ = standardised_scores(total);
  weights_ = reshape(softmax(scores_), {total.size(0), total.size(1), 1});

  Tensors parts{unit(PartWhitening(tracer, 0, levels.features.size(1))(levels.features))};
  for (const Tensor& level : whitened_) {
    parts.push_back(unit(sum(weights_ * level, 1)));
  }
  features = concat(parts, 1);
}

Tensor LensTrace::heat() const {
  const Tensor centre = mean(surprise_, 1, true);
  return centre + scores_ * sqrt(mean(square(surprise_ - centre), 1, true));
}

Tensor LensTrace::unlike_side() const {
  const int64_t tenth = (surprise_.size(1) + 9) / 10;
  return mean(top_k(surprise_, tenth).values, 1, true);
}

Tensor LensTrace::patches() const {
  Tensors scaled;
  for (const Tensor& level : whitened_) {
    const Tensor pooled = sum(weights_ * level, 1, true);
    scaled.push_back(level / sqrt(clamp(sum(square(pooled), 2, true), 1e-24)));
  }
  return concat(scaled, 2);
}

Tensor LensTrace::evidence(const Numbers& direction) const {
  const Tensor scaled = patches();
  const int64_t width = scaled.size(2);
  return sum(weights_ * scaled * constant(scaled, {width}, Numbers(direction.end() - width, direction.end())),
             2);
}

void install_lens(const Lens& lens, StateStore& states, DType real) {
  for (const auto& [name, value] : lens) {
    states.write(name, value.converted_to(real));
  }
}

}  // namespace sidelight
