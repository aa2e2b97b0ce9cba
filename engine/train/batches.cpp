#include "train/batches.hpp"

#include <fmt/format.h>

#include "base/parallel.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

constexpr size_t most_resident_bytes = size_t{2} << 30;

/// Multiples of 2^-24, which float32 holds exactly, so that no draw rounds up to 1.
template <typename Real>
void draw_rows(HostTensor& numbers, uint64_t seed, const std::string& stream, int64_t step) {
  constexpr int64_t levels = int64_t{1} << 24;
  const int64_t rows = numbers.shape()[0];
  const size_t length = numbers.as<Real>().size() / rows;
  for (int64_t row = 0; row < rows; ++row) {
    Random random(seed, stream, step, row);
    for (Real& number : numbers.as<Real>().subspan(row * length, length)) {
      number = static_cast<Real>(random.below(levels)) / levels;
    }
  }
}

}  // namespace

Batches::Batches(const Experiment& experiment, int threads)
    : experiment_(experiment),
      sources_(load_sources(threads)),
      sampler_(experiment.seed, experiment.train.batch, main().size(),
               experiment.train.batch.side_rows > 0 ? sources_.at("").side->size() : 0),
      draws_(draws_type(experiment.train.batch.rows())) {}

std::shared_ptr<const ImageSet> Batches::load(const std::string& name, int threads) {
  const std::shared_ptr<const ImageSet> stored = experiment_.data.open(name);
  std::shared_ptr<const ImageSet> set = keep_in_memory(stored, most_resident_bytes, threads);
  if (set == stored) {
    reading_threads_ = threads;
  } else {
    check_readable(*set, 1);
  }
  return set;
}

std::map<std::string, Batches::Source> Batches::load_sources(int threads) {
  const BatchLayout layout = experiment_.train.batch;
  const auto main = load("main", threads);
  const auto side = layout.side_rows > 0 ? load("side", threads) : nullptr;
  std::map<std::string, Source> sources{
      {"", {main, side, HostTensor(images_type(layout.rows(), main->shape()))}}};
  if (const std::optional<Components>& components = experiment_.components()) {
    for (const Component& component : components->list()) {
      sources[component.name] = {components->open(component, "main", main),
                                 side ? components->open(component, "side", side) : nullptr,
                                 HostTensor(images_type(layout.rows(), component.shape))};
    }
  }
  return sources;
}

std::string Batches::fingerprint() const {
  std::vector<std::string> parts;
  for (const auto& [component, source] : sources_) {
    parts.push_back(fmt::format("{:016x}-{:016x}", sidelight::fingerprint(*source.main),
                                source.side ? sidelight::fingerprint(*source.side) : 0));
  }
  return join(parts, "-");
}

void Batches::feed(int64_t step, Executor& executor) {
  const std::vector<int64_t> indices = sampler_.indices(step);
  feed_images(indices, executor);
  feed_augmentations(step, executor);
  feed_plugin_inputs(step, indices, executor);
}

void Batches::feed_images(const std::vector<int64_t>& indices, Executor& executor) {
  const BatchLayout layout = experiment_.train.batch;
  for (auto& [component, source] : sources_) {
    if (!executor.plan().graph().inputs.contains(images_input(component))) {
      continue;
    }
    const size_t bytes = source.main->shape().bytes();
    for_each_index(layout.rows(), reading_threads_, [&](int64_t row) {
      const ImageSet& set = row < layout.main_rows ? *source.main : *source.side;
      set.read(indices[row], source.batch.as<uint8_t>().subspan(row * bytes, bytes));
    });
    executor.set_input(images_input(component), source.batch);
  }
}

void Batches::feed_augmentations(int64_t step, Executor& executor) {
  for (size_t index = 0; index < experiment_.views.size(); ++index) {
    const View& view = experiment_.views[index];
    const ImageShape source = experiment_.sources.at(view.component);
    const std::string name = draws_input(index);
    for (int64_t row = 0; row < experiment_.train.batch.rows(); ++row) {
      Random random(experiment_.seed, name, step, row);
      draws_.as<AugmentDraw>()[row] = draw_augmentation(view, source, random);
    }
    executor.set_input(name, draws_);
  }
}

void Batches::feed_plugin_inputs(int64_t step, const std::vector<int64_t>& indices, Executor& executor) {
  const Graph& graph = executor.plan().graph();
  for (const auto& [name, input] : graph.inputs) {
    if (name != labels_input && !name.starts_with(random_input_prefix)) {
      continue;
    }
    HostTensor& value = plugin_inputs_.try_emplace(name, graph.types[input]).first->second;
    if (name == labels_input) {
      for (int64_t row = 0; row < experiment_.train.batch.main_rows; ++row) {
        value.as<int64_t>()[row] = main().label(indices[row]);
      }
    } else if (value.type().dtype == DType::f64) {
      draw_rows<double>(value, experiment_.seed, name, step);
    } else {
      draw_rows<float>(value, experiment_.seed, name, step);
    }
    executor.set_input(name, value);
  }
}

}  // namespace sidelight
