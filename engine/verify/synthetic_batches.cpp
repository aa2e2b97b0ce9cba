#include "verify/synthetic_batches.hpp"

#include <algorithm>

#include "experiment/optimiser.hpp"
#include "experiment/random_inputs.hpp"

namespace sidelight {
namespace {

double largest_sample(DType dtype) {
  constexpr double twelve_bits = 4095;
  return dtype == DType::u8 ? 255 : dtype == DType::u16 ? twelve_bits : 1;
}

HostTensor random_labels(const TensorType& type, int64_t classes, Random& random) {
  HostTensor labels(type);
  std::ranges::generate(labels.as<int64_t>(), [&] { return random.below(classes); });
  return labels;
}

}  // namespace

HostTensor random_images(const TensorType& type, Random& random) {
  HostTensor images(type);
  const double half = largest_sample(type.dtype) / 2;
  visit_dtype(type.dtype, [&]<typename T>(T) {
    auto sample = images.as<T>().begin();
    Numbers levels(type.shape[3]);
    for (int64_t image = 0; image < type.shape[0]; ++image) {
      std::ranges::generate(levels, [&] { return random.uniform(0, half); });
      for (int64_t pixel = 0; pixel < type.shape[1] * type.shape[2]; ++pixel) {
        for (const double level : levels) {
          *sample++ = static_cast<T>(level + random.uniform(0, half));
        }
      }
    }
  });
  return images;
}

double pixel_range(ImageShape shape) {
  return shape.is_picture() ? 1 : largest_sample(shape.samples);
}

SyntheticBatches::SyntheticBatches(const Experiment& experiment) : experiment_(experiment) {
  for (const View& view : experiment.views) {
    if (const std::string name = images_input(view.component); !images_.contains(name)) {
      Random random(experiment.seed, name);
      images_[name] = random_images(
          images_type(experiment.train.batch.rows(), experiment.sources.at(view.component)), random);
    }
  }
}

void SyntheticBatches::initialise(const Graph& step, DType real, StateStore& states) const {
  experiment_.initialise(states, real);
  for (const auto& [component, shape] : experiment_.sources) {
    const auto of_range = [&](double share) { return Numbers(shape.channels, share * pixel_range(shape)); };
    write_normalisation(states, {of_range(0.5), of_range(0.2), of_range(0.15), of_range(0.85)}, real,
                        component);
  }
  create_missing_states(step, states);
}

void SyntheticBatches::feed(int64_t batch, Executor& executor) const {
  const Graph& graph = executor.plan().graph();
  for (const auto& [name, input] : graph.inputs) {
    Random random(experiment_.seed, name, batch);
    if (images_.contains(name)) {
      executor.set_input(name, images_.at(name));
    } else if (name == labels_input) {
      executor.set_input(name, random_labels(graph.types[input], experiment_.class_count(), random));
    } else if (is_random_input(name)) {
      HostTensor numbers(graph.types[input]);
      draw_random_input(numbers, experiment_.seed, name, batch);
      executor.set_input(name, numbers);
    }
  }
  HostTensor draws(draws_type(experiment_.train.batch.rows()));
  for (size_t index = 0; index < experiment_.views.size(); ++index) {
    const View& view = experiment_.views[index];
    const ImageShape source = experiment_.sources.at(view.component);
    Random random(experiment_.seed, draws_input(index), batch);
    std::ranges::generate(draws.as<AugmentDraw>(), [&] { return draw_augmentation(view, source, random); });
    executor.set_input(draws_input(index), draws);
  }
}

}  // namespace sidelight
