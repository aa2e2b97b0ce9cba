#include "verify/miniature.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "graph/attention_layout.hpp"
#include "runtime/call_cost.hpp"
#include "verify/oracle.hpp"

namespace sidelight {
namespace {

using Axis = Tiling::Axis;
using Axes = std::vector<Axis>;

// Periods are primes, so that an index which is off by a block's or a tile's length finds another number.
constexpr int64_t image_period = 3;
constexpr int64_t channel_period = 5;
constexpr int64_t row_period = 7;
constexpr int64_t column_period = 61;
constexpr int64_t long_period = 1021;

Axis repeating(int64_t size, int64_t period) {
  return {size, std::min(size, period)};
}

Axis whole(int64_t size) {
  return {size, size};
}

/// For statistics and norms, which stay the same only if every entry repeats equally often.
Axis repeating_evenly(int64_t size) {
  int64_t period = std::min<int64_t>(size, 33);
  while (size % period != 0) {
    ++period;
  }
  return {size, period};
}

double repeats(const Axis& axis) {
  return static_cast<double>(axis.size) / static_cast<double>(axis.period);
}

/// Counts from the last axis, as broadcasting does.
Axes repeating_everywhere(const Shape& shape) {
  constexpr std::array periods{column_period, row_period, channel_period, image_period};
  Axes axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    axes.push_back(repeating(shape[axis], periods[std::min(shape.size() - 1 - axis, periods.size() - 1)]));
  }
  return axes;
}

Shape periods_of(const Axes& axes) {
  Shape shape(axes.size());
  std::ranges::transform(axes, shape.begin(), &Axis::period);
  return shape;
}

/// Tiles every input and output by one rule.
Miniature tile_all(const OpCall& call, const std::function<Axes(const Shape&)>& rule) {
  Miniature miniature{call};
  for (const TensorType& input : call.inputs) {
    miniature.inputs.push_back({rule(input.shape)});
  }
  for (const TensorType& output : call.outputs) {
    miniature.outputs.push_back({rule(output.shape)});
  }
  return miniature;
}

Miniature as_it_is(const OpCall& call) {
  return tile_all(call, [](const Shape& shape) {
    Axes axes(shape.size());
    std::ranges::transform(shape, axes.begin(), whole);
    return axes;
  });
}

Miniature elementwise(const OpCall& call) {
  const bool lists_its_elements = call.attributes.contains("values") && call.numbers("values").size() > 1;
  if (lists_its_elements) {
    return as_it_is(call);
  }
  const auto is_like_output = [&](const TensorType& input) { return input.shape == call.outputs[0].shape; };
  if (!std::ranges::all_of(call.inputs, is_like_output)) {
    return tile_all(call, repeating_everywhere);
  }
  return tile_all(call,
                  [](const Shape& shape) { return Axes{repeating(element_count(shape), long_period)}; });
}

Miniature along_one_axis(const OpCall& call) {
  const int64_t axis = call.attributes.contains("axis") ? call.integer("axis") : call.inputs[0].rank() - 1;
  Miniature miniature = tile_all(call, [&](const Shape& shape) {
    Axes axes = repeating_everywhere(shape);
    axes[axis] = whole(shape[axis]);
    return axes;
  });
  if (family_of(call) == OpFamily::gather) {
    miniature.inputs[0].axes[axis] = repeating(call.inputs[0].shape[axis], column_period);
  }
  return miniature;
}

Miniature permutation(const OpCall& call) {
  Miniature miniature = tile_all(call, repeating_everywhere);
  std::ranges::transform(call.integers("order"), miniature.outputs[0].axes.begin(),
                         [&](int64_t axis) { return miniature.inputs[0].axes[axis]; });
  return miniature;
}

Miniature summation(const OpCall& call) {
  const Shape& shape = call.inputs[0].shape;
  const auto first = shape.begin() + call.integer("axis");
  const auto rest = first + call.integer("count");
  const Axis outer = repeating(element_count({shape.begin(), first}), row_period);
  const Axis terms = repeating(element_count({first, rest}), long_period);
  const Axis inner = repeating(element_count({rest, shape.end()}), column_period);
  Miniature miniature{call, {{{outer, terms, inner}, 1}}, {{{outer, inner}}}};
  miniature.call.attributes = {{"axis", 1}};
  return miniature;
}

Miniature over_parameters(const OpCall& call) {
  Miniature miniature = tile_all(call, [](const Shape& shape) {
    return shape.empty() ? Axes{} : Axes{repeating_evenly(element_count(shape))};
  });
  // An update does not change with the repeats, but a sum of squares does.
  if (call.outputs.size() == 1) {
    for (Tiling& input : miniature.inputs) {
      input.factor = input.axes.empty() ? 1 : std::sqrt(repeats(input.axes[0]));
    }
  }
  return miniature;
}

Miniature normalisation(const OpCall& call) {
  const Shape& x = call.inputs[0].shape;
  if (x.size() == 1) {
    return as_it_is(call);
  }
  const Axis rows = repeating_evenly(element_count(x) / x.back());
  Miniature miniature = tile_all(call, [&](const Shape& shape) {
    return shape == x ? Axes{rows, whole(x.back())} : Axes{whole(x.back())};
  });
  const bool is_gradient = definition_of(call).pass == OpPass::gradient;
  if (family_of(call) == OpFamily::row_norm) {
    Tiling* statistics = is_gradient ? &miniature.inputs[3] : &miniature.outputs[1];
    statistics[0].axes = statistics[1].axes = {rows};
  }
  if (is_gradient) {
    miniature.outputs[1].factor = miniature.outputs[2].factor = repeats(rows);
  }
  return miniature;
}

Miniature pooling(const OpCall& call) {
  return tile_all(call, [](const Shape& shape) {
    return Axes{repeating(shape[0], image_period), whole(shape[1]), whole(shape[2]),
                repeating(shape[3], channel_period)};
  });
}

Miniature augmentation(const OpCall& call) {
  Miniature miniature = as_it_is(call);
  miniature.inputs[0].axes[0] = miniature.inputs[1].axes[0] = miniature.outputs[0].axes[0] =
      repeating(call.inputs[0].shape[0], image_period);
  return miniature;
}

Miniature product(const OpCall& call) {
  const Shape& a = call.inputs[0].shape;
  const Shape& b = call.inputs[1].shape;
  const size_t first = a.size() - 2;
  const size_t a_terms = call.flag("transpose_a") ? first : first + 1;
  const Axis terms = repeating(a[a_terms], long_period);
  const Axis rows = repeating(a[call.flag("transpose_a") ? first + 1 : first], 13);
  const Axis columns = repeating(b[call.flag("transpose_b") ? first : first + 1], 11);
  const auto matrices = [&](Axis down, Axis across, bool is_transposed) {
    Axes axes;
    for (size_t axis = 0; axis < first; ++axis) {
      axes.push_back(repeating(a[axis], image_period));
    }
    axes.insert(axes.end(), {is_transposed ? across : down, is_transposed ? down : across});
    return axes;
  };
  Miniature miniature = tile_all(call, [&](const Shape& shape) {
    return shape.size() == 1 ? Axes{columns} : matrices(rows, columns, false);
  });
  miniature.inputs[0] = {matrices(rows, terms, call.flag("transpose_a")), a_terms};
  miniature.inputs[1] = {matrices(terms, columns, call.flag("transpose_b"))};
  return miniature;
}

Miniature convolution(const OpCall& call) {
  const Convolution parts(call);
  const bool is_forward = parts.pass == OpPass::forward;
  const bool is_to_weight = parts.pass == OpPass::weight_gradient;
  const int64_t groups = call.integer("groups");
  const bool is_depthwise = groups > 1 && parts.x[3] == groups && parts.y[3] == groups;
  const auto channels = [&](int64_t size, bool is_summed) {
    return groups == 1 || is_depthwise
               ? repeating(size, is_summed && groups == 1 ? column_period : channel_period)
               : whole(size);
  };
  const Axis images = repeating(parts.x[0], image_period);
  const Axis in = channels(parts.x[3], is_forward);
  const Axis out = channels(parts.y[3], parts.pass == OpPass::gradient);
  Tiling x{{images, whole(parts.x[1]), whole(parts.x[2]), in}};
  Tiling y{{images, whole(parts.y[1]), whole(parts.y[2]), out}};
  const Tiling weight{
      {out, groups == 1 ? in : whole(parts.weight[1]), whole(parts.weight[2]), whole(parts.weight[3])}};
  if (is_to_weight || groups == 1) {
    (is_forward ? x : y).summed_axis = is_to_weight ? 0 : 3;
  }

  Miniature miniature{call};
  for (int64_t batch = 0; batch < parts.batches; ++batch) {
    miniature.inputs.push_back(is_forward ? x : y);
    (is_to_weight ? miniature.inputs : miniature.outputs).push_back(is_forward ? y : x);
  }
  (is_to_weight ? miniature.outputs : miniature.inputs).push_back(weight);
  // A fused op goes on with numbers for each channel, and perhaps a residual.
  for (size_t input = miniature.inputs.size(); input < call.inputs.size(); ++input) {
    miniature.inputs.push_back(call.inputs[input].rank() == 1 ? Tiling{{out}} : y);
  }
  miniature.call.attributes.at("groups") = is_depthwise ? in.period : groups;
  return miniature;
}

Miniature attention(const OpCall& call) {
  const AttentionLayout layout(call);
  const Axis images = repeating(layout.batch, image_period);
  const Axis heads = repeating(layout.heads, 2);
  Miniature miniature = tile_all(call, [&](const Shape& shape) {
    return Axes{images, whole(shape[1]), whole(shape[2] / layout.width()), heads, whole(layout.head_size)};
  });
  (layout.is_gradient ? miniature.inputs[AttentionLayout::log_sum_exp] : miniature.outputs[1]).axes = {
      images, heads, whole(layout.queries.tokens)};
  if (layout.mask) {
    const Shape& mask = call.inputs.back().shape;
    miniature.inputs.back().axes = {repeating(mask[0], image_period), whole(mask[1]), whole(mask[2])};
  }
  miniature.call.attributes.at("heads") = heads.period;
  return miniature;
}

Miniature tilings_of(const OpCall& call) {
  switch (family_of(call)) {
    case OpFamily::elementwise:
      return elementwise(call);
    case OpFamily::along_axis:
    case OpFamily::slicing:
    case OpFamily::gather:
    case OpFamily::scatter:
      return along_one_axis(call);
    case OpFamily::permutation:
      return permutation(call);
    case OpFamily::sum:
      return summation(call);
    case OpFamily::over_parameters:
      return over_parameters(call);
    case OpFamily::over_tensors:
      return tile_all(call,
                      [](const Shape& shape) { return Axes{repeating(element_count(shape), long_period)}; });
    case OpFamily::channel_norm:
    case OpFamily::row_norm:
      return normalisation(call);
    case OpFamily::pooling:
      return pooling(call);
    case OpFamily::augmentation:
      return augmentation(call);
    case OpFamily::product:
      return product(call);
    case OpFamily::convolution:
      return convolution(call);
    case OpFamily::attention:
      return attention(call);
    case OpFamily::other:
      break;
  }
  return as_it_is(call);
}

void set_small_shapes(OpFamily family, const std::vector<Tiling>& tilings, std::vector<TensorType>& types) {
  for (size_t index = 0; index < types.size(); ++index) {
    Shape shape = periods_of(tilings[index].axes);
    if (family == OpFamily::attention) {
      shape = {shape[0], shape[1], element_count({shape.begin() + 2, shape.end()})};
    }
    types[index].shape = shape;
  }
}

/// Applies the tiling's factor and weights.
HostTensor weighed(const HostTensor& small, const Tiling& tiling) {
  if (!tiling.summed_axis && tiling.factor == 1) {
    return small;
  }
  const Axis summed = tiling.summed_axis ? tiling.axes[*tiling.summed_axis] : whole(1);
  const int64_t stride = tiling.summed_axis ? strides_of(periods_of(tiling.axes))[*tiling.summed_axis] : 1;
  Numbers numbers = small.numbers();
  for (int64_t at = 0; at < std::ssize(numbers); ++at) {
    const int64_t entry = at / stride % summed.period;
    const int64_t times = (summed.size - entry + summed.period - 1) / summed.period;
    numbers[at] *= tiling.factor * static_cast<double>(times);
  }
  return {{small.type().dtype == DType::bf16 ? DType::f32 : small.type().dtype, small.shape()}, numbers};
}

struct Extent {
  size_t small_bytes;
  size_t large_bytes;
};

Extent expand(std::span<const Axis> axes, size_t element_bytes, const std::byte* small, std::byte* large) {
  const Axis& axis = axes[0];
  const int64_t distinct = std::min(axis.size, axis.period);
  Extent entry{element_bytes, element_bytes};
  if (axes.size() == 1) {
    std::memcpy(large, small, distinct * element_bytes);
  } else {
    for (int64_t index = 0; index < distinct; ++index) {
      entry = expand(axes.subspan(1), element_bytes, small + index * entry.small_bytes,
                     large + index * entry.large_bytes);
    }
  }
  for (int64_t done = distinct; done < axis.size; done *= 2) {
    std::memcpy(large + done * entry.large_bytes, large,
                std::min(done, axis.size - done) * entry.large_bytes);
  }
  return {axis.period * entry.small_bytes, axis.size * entry.large_bytes};
}

}  // namespace

Miniature miniature_of(const OpCall& call) {
  Miniature miniature = tilings_of(call);
  OpCall& small = miniature.call;
  set_small_shapes(family_of(call), miniature.inputs, small.inputs);
  set_small_shapes(family_of(call), miniature.outputs, small.outputs);
  if (small.attributes.contains("shape")) {
    small.attributes.at("shape") = small.outputs[0].shape;
  }
  return miniature;
}

std::vector<HostTensor> expected_periods(const Miniature& miniature, std::vector<HostTensor> inputs) {
  std::ranges::transform(inputs, miniature.inputs, inputs.begin(), weighed);
  if (family_of(miniature.call) == OpFamily::gather) {
    for (int64_t& index : inputs[1].as<int64_t>()) {
      index %= inputs[0].shape()[miniature.call.integer("axis")];
    }
  }
  std::vector<HostTensor> outputs = expected_outputs(miniature.call, inputs);
  std::ranges::transform(outputs, miniature.outputs, outputs.begin(), weighed);
  return outputs;
}

RepeatedRows::RepeatedRows(const Tiling& tiling) {
  std::ranges::copy_if(tiling.axes, std::back_inserter(axes_),
                       [](const Axis& axis) { return axis.size > 1; });
  if (axes_.empty()) {
    axes_.push_back(whole(1));
  }
}

int64_t RepeatedRows::row_elements() const {
  int64_t elements = 1;
  for (const Axis& axis : std::span(axes_).subspan(1)) {
    elements *= axis.size;
  }
  return elements;
}

HostTensor RepeatedRows::leading(int64_t rows, const HostTensor& small) const {
  Axes axes = axes_;
  axes[0].size = rows;
  HostTensor large({small.type().dtype, {rows, row_elements()}});
  expand(axes, size_of(small.type().dtype), small.data(), large.data());
  return large;
}

}  // namespace sidelight
