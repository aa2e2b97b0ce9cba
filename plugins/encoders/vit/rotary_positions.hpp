// The rotary positions of "DINOv3".
#pragma once

#include <sidelight/encoder.hpp>
#include <sidelight/transformer.hpp>

#include <cmath>

namespace encoders {

/// [1, patches, half a head]: `function` of each patch's angles, those of its row and then those of its
/// column. The image reaches from -1 to 1 along both axes, whatever its grid.
template <typename Function>
sl::Tensor of_angles(const sl::Tensor& beside, const sl::Integers& grid, int64_t head_width, double base,
                     const Function& function) {
  const int64_t periods = head_width / 4;
  const double turn = 2 * std::acos(-1.0);
  sl::Numbers values;
  for (int64_t patch = 0; patch < grid[0] * grid[1]; ++patch) {
    for (const auto& [place, places] : {std::pair{patch / grid[1], grid[0]}, {patch % grid[1], grid[1]}}) {
      const double centre = static_cast<double>(2 * place + 1) / static_cast<double>(places) - 1;
      for (int64_t period = 0; period < periods; ++period) {
        values.push_back(function(
            turn * centre / std::pow(base, static_cast<double>(period) / static_cast<double>(periods))));
      }
    }
  }
  return constant(beside, {1, grid[0] * grid[1], 2 * periods}, values);
}

/// For the patches that the call keeps, after `leading` tokens that do not turn.
inline sl::Rotation rotation_of(const sl::EncoderCall& call, const sl::Integers& grid, int64_t leading,
                                int64_t head_width, double base) {
  const sl::Tensor images = call.images();
  const int64_t batch = images.size(0);
  const int64_t half = head_width / 2;
  const auto for_all_tokens = [&](const auto& function) {
    sl::Tensor values = call.keep(
        broadcast(of_angles(images, grid, head_width, base, function), {batch, grid[0] * grid[1], half}));
    if (leading > 0) {
      values = sl::concat({full(images, {batch, leading, half}, function(0.0)), values}, 1);
    }
    return reshape(values, {batch, -1, 1, half});
  };
  return {for_all_tokens([](double angle) { return std::cos(angle); }),
          for_all_tokens([](double angle) { return std::sin(angle); })};
}

}  // namespace encoders
