#include "eval/heat_maps.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/work_progress.hpp"
#include "data/sets/image_part.hpp"
#include "eval/lens/patch_encoder.hpp"
#include "eval/patch_maps.hpp"

namespace sidelight {
namespace {

/// Adding the same to every logit changes no softmax, so a class counts against the mean of them all.
Numbers direction_of(const Evidence& evidence) {
  const LinearHead& head = evidence.classifier.head;
  const int64_t width = std::ssize(head.centre);
  Numbers direction(head.weight.begin() + evidence.output * width,
                    head.weight.begin() + (evidence.output + 1) * width);
  for (size_t at = 0; at < head.weight.size() && !head.is_multi_label && !head.gives_numbers; ++at) {
    direction[at % width] -= head.weight[at] / static_cast<double>(head.bias.size());
  }
  return direction;
}

double logit_of(std::span<const float> features, const Numbers& direction, bool is_unit) {
  Matrix row{1, std::ssize(features), {features.begin(), features.end()}};
  row = is_unit ? unit_rows(std::move(row)) : row;
  return std::inner_product(row.values.begin(), row.values.end(), direction.begin(), 0.0);
}

/// Blurs each row with a Gaussian whose deviation is that share of its length, and swaps rows and columns.
Matrix blur_and_swap(const Matrix& map, double share) {
  const double deviation = share * static_cast<double>(map.columns);
  const auto reach = static_cast<int64_t>(3 * deviation);
  Matrix swapped{map.columns, map.rows};
  for (int64_t column = 0; column < map.columns; ++column) {
    for (int64_t row = 0; row < map.rows; ++row) {
      double sum = 0;
      double weights = 0;
      for (int64_t offset = -reach; offset <= reach; ++offset) {
        const double weight = std::exp(-std::pow(static_cast<double>(offset) / deviation, 2) / 2);
        sum += weight * map.row(row)[std::clamp<int64_t>(column + offset, 0, map.columns - 1)];
        weights += weight;
      }
      swapped.values.push_back(static_cast<float>(sum / weights));
    }
  }
  return swapped;
}

/// A wide, faint finding shows only in the sum of many patches, and a small one keeps its peak.
Matrix with_surroundings(Matrix map) {
  constexpr double blur_share = 0.15;
  const Matrix blurred = blur_and_swap(blur_and_swap(map, blur_share), blur_share);
  std::ranges::transform(map.values, blurred.values, map.values.begin(),
                         [](float own, float around) { return (own + 2 * around) / 3; });
  return map;
}

}  // namespace

Plan HeatMapper::checked(Plan plan) const {
  if (check_) {
    check_(plan);
  }
  return plan;
}

void HeatMapper::map_through_lens(UnreadableImages& images, const TraceMap& trace, const UseMap& use) const {
  const auto outputs = [&](Tracer& tracer, const Tensor& batch) {
    const Levels levels = trace_levels(tracer, experiment_.model, batch, Model::Mode::evaluation);
    tracer.output("features", levels.features);
    tracer.output("map", reshape(trace(LensTrace(tracer, levels, experiment_.lens->has_finder)),
                                 {-1, levels.grid[0], levels.grid[1]}));
  };
  Executor encoder(checked(plan_on_whole_images(experiment_, compute_, outputs, images.set().size())),
                   states_);
  encode_batches(encoder, images, compute_.threads, {}, [&](int64_t first, const Integers& rows) {
    const HostTensor maps = encoder.output("map").converted_to(DType::f32);
    const int64_t cells = maps.shape()[1] * maps.shape()[2];
    for (const int64_t row : rows) {
      const auto own = maps.as<float>().subspan(row * cells, cells);
      use(first + row, {maps.shape()[1], maps.shape()[2], {own.begin(), own.end()}});
    }
  });
}

void HeatMapper::occlude(UnreadableImages& images, const FeatureChange& change, const UseMap& use) const {
  Executor encoder(checked(plan_on_whole_images(
                       experiment_, compute_,
                       [&](Tracer& tracer, const Tensor& batch) {
                         tracer.output("features", experiment_.model.trace_features(tracer, batch,
                                                                                    Model::Mode::evaluation));
                       },
                       25)),
                   states_);
  std::vector<uint8_t> pixels(images.set().shape().bytes());
  WorkProgress progress("Covering each place", images.set().size());
  for (int64_t index = 0; index < images.set().size(); ++index, progress.advance()) {
    if (images.try_read(index, pixels)) {
      use(index,
          measure_occlusion(encoder, select_images(images.shared_set(), {index}), change, compute_.threads));
    }
  }
}

void HeatMapper::map_heat(UnreadableImages& images, const UseMap& use) const {
  if (experiment_.lens) {
    map_through_lens(images, &LensTrace::heat,
                     [&](int64_t index, const Matrix& map) { use(index, with_surroundings(map)); });
  } else {
    occlude(images, relative_distance, use);
  }
}

void HeatMapper::map_evidence(UnreadableImages& images, const Evidence& evidence, const UseMap& use) const {
  const Classifier& classifier = evidence.classifier;
  if (classifier.output == Classifier::Output::outline) {
    Executor encoder(checked(plan_patches(experiment_, compute_, images.set().size())), states_);
    const Shape shape = output_shape(encoder.plan(), "patches");
    classifier.need_width(shape[3]);
    encode_batches(encoder, images, compute_.threads, {}, [&](int64_t first, const Integers& rows) {
      const HostTensor patches = encoder.output("patches").converted_to(DType::f32);
      const int64_t each = element_count(shape) / shape[0];
      for (const int64_t row : rows) {
        use(first + row, patch_logits(classifier.head, patches.as<float>().subspan(row * each, each),
                                      {shape[1], shape[2]}));
      }
    });
    return;
  }
  const Numbers direction = direction_of(evidence);
  if (experiment_.lens && !classifier.is_without_lens) {
    const TraceMap trace = [&](const LensTrace& lens) {
      classifier.need_width(lens.features.size(1));
      return lens.evidence(direction);
    };
    map_through_lens(images, trace, use);
    return;
  }
  occlude(
      images,
      [&](std::span<const float> whole, std::span<const float> covered) {
        classifier.need_width(std::ssize(whole));
        return logit_of(whole, direction, classifier.head.is_unit) -
               logit_of(covered, direction, classifier.head.is_unit);
      },
      use);
}

}  // namespace sidelight
