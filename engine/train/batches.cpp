#include "train/batches.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/parallel.hpp"
#include "base/text.hpp"

namespace sidelight {
namespace {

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
      threads_(threads),
      sources_(load_sources()),
      unreadable_main_(experiment.data.unreadable("main")),
      unreadable_side_(experiment.train.batch.side_rows > 0 ? &experiment.data.unreadable("side") : nullptr),
      sampler_(experiment.seed, experiment.train.batch, main().size(),
               unreadable_side_ != nullptr ? unreadable_side_->set().size() : 0),
      draws_(draws_type(experiment.train.batch.rows())) {}

std::shared_ptr<const ImageSet> Batches::load(const std::string& name) {
  if (experiment_.data.keep_in_memory(name, experiment_.train.cache_bytes, threads_)) {
    return experiment_.data.open(name);
  }
  is_streaming_ = true;
  return experiment_.components() ? remember_last_image(experiment_.data.open(name))
                                  : experiment_.data.open(name);
}

std::map<std::string, Batches::Source> Batches::load_sources() {
  const BatchLayout layout = experiment_.train.batch;
  const auto main = load("main");
  const auto side = layout.side_rows > 0 ? load("side") : nullptr;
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
  parts.reserve(sources_.size());
  for (const auto& [component, source] : sources_) {
    parts.push_back(fmt::format("{:016x}-{:016x}", sidelight::fingerprint(*source.main, threads_),
                                source.side ? sidelight::fingerprint(*source.side, threads_) : 0));
  }
  return join(parts, "-");
}

void Batches::feed(int64_t step, Executor& executor) {
  if (reading_ahead_.valid()) {
    reading_ahead_.get();
  }
  if (std::exchange(step_ahead_, -1) != step) {
    read_batch(step);
  }
  for (const auto& [component, source] : sources_) {
    if (executor.plan().graph().inputs.contains(images_input(component))) {
      executor.set_input(images_input(component), source.batch);
    }
  }
  feed_plugin_inputs(step, executor);
  // The executor has its own copy now, so the buffers are free for the next batch.
  if (is_streaming_) {
    reading_ahead_ = std::async(std::launch::async, [this, step] {
      read_batch(step + 1);
      step_ahead_ = step + 1;
    });
  }
  feed_augmentations(step, executor);
}

void Batches::read_batch(int64_t step) {
  indices_ = sampler_.indices(step);
  // From memory, copying a batch is quicker than starting a thread.
  const bool is_mere_copy = !is_streaming_ && sources_.size() == 1;
  for_each_index(std::ssize(indices_), is_mere_copy ? 1 : threads_,
                 std::bind_front(&Batches::read_row, this));
}

void Batches::read_row(int64_t row) {
  const bool is_main = row < experiment_.train.batch.main_rows;
  UnreadableImages& unreadable = is_main ? unreadable_main_ : *unreadable_side_;
  int64_t& index = indices_[row];
  const auto read_all_sources = [&] {
    for (auto& [component, source] : sources_) {
      const size_t bytes = source.main->shape().bytes();
      (is_main ? source.main : source.side)
          ->read(index, source.batch.as<uint8_t>().subspan(row * bytes, bytes));
    }
  };
  // It throws before it has gone all the way round.
  while (!unreadable.attempt(index, read_all_sources)) {
    index = (index + 1) % unreadable.set().size();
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

void Batches::feed_plugin_inputs(int64_t step, Executor& executor) {
  const Graph& graph = executor.plan().graph();
  for (const auto& [name, input] : graph.inputs) {
    if (name != labels_input && !name.starts_with(random_input_prefix)) {
      continue;
    }
    HostTensor& value = plugin_inputs_.try_emplace(name, graph.types[input]).first->second;
    if (name == labels_input) {
      for (int64_t row = 0; row < experiment_.train.batch.main_rows; ++row) {
        value.as<int64_t>()[row] = main().label(indices_[row]);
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
