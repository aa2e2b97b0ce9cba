#include "train/batches.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/context.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "data/sets/remembered_set.hpp"
#include "experiment/random_inputs.hpp"
#include "train/across_ranks.hpp"
#include "train/step_graph.hpp"

namespace sidelight {
namespace {

/// From `index` on. It throws before it has gone all the way round.
template <typename Read>
int64_t first_readable(UnreadableImages& images, int64_t index, const Read& read) {
  while (!images.attempt(index, [&] { read(index); })) {
    index = (index + 1) % images.set().size();
  }
  return index;
}

}  // namespace

Batches::Batches(const Experiment& experiment, int threads, const Ranks& ranks, bool keeps_whole_sets)
    : experiment_(experiment),
      threads_(threads),
      ranks_(ranks),
      keeps_whole_sets_(keeps_whole_sets || ranks.count == 1),
      sources_(load_sources()),
      unreadable_main_(experiment.data.unreadable("main")),
      unreadable_side_(experiment.train.batch.side_rows > 0 ? &experiment.data.unreadable("side") : nullptr),
      sampler_(experiment.seed, experiment.train.batch, main().size(),
               unreadable_side_ != nullptr ? unreadable_side_->set().size() : 0,
               experiment.sample_weights.of(main())),
      draws_(draws_type(own_rows())) {}

std::shared_ptr<const ImageSet> Batches::load(const std::string& name) {
  size_t cache_bytes = experiment_.train.cache_bytes;
  const bool is_kept = keeps_whole_sets_ && experiment_.data.keep_in_memory(name, cache_bytes, threads_);
  std::shared_ptr<const ImageSet> set = experiment_.sources.open(name);
  if (is_kept) {
    if (!experiment_.sources.are_enlarged()) {
      return set;
    }
    // Evaluations read the smaller copy.
    cache_bytes -= std::min(cache_bytes, set->size() * experiment_.data.shape().bytes());
    if (auto enlarged = keep_in_memory(set, cache_bytes, threads_); enlarged != set) {
      return enlarged;
    }
    remark(
        "data.{} is read anew in each epoch, because crops are cut from it at {}x{}, which takes {}. If that "
        "is slow, raise train.cache_mib or lower views.source_scale",
        name, set->shape().height, set->shape().width, format_bytes(set->size() * set->shape().bytes()));
  }
  is_streaming_ = true;
  // The epochs are shuffled, so each of a host's ranks comes to hold all of it.
  if (static_cast<size_t>(set->size()) <= cache_bytes / ranks_.local_count / set->shape().bytes()) {
    return remember_images(set);
  }
  return experiment_.components() ? remember_last_image(set) : set;
}

std::map<std::string, Batches::Source> Batches::load_sources() {
  const BatchLayout layout = experiment_.train.batch;
  const auto main = load("main");
  const auto side = layout.side_rows > 0 ? load("side") : nullptr;
  std::map<std::string, Source> sources{
      {"", {main, side, HostTensor(images_type(own_rows(), main->shape()))}}};
  if (const std::optional<Components>& components = experiment_.components()) {
    for (const Component& component : components->list()) {
      Source& source = sources[component.name] = {
          components->open(component, "main", main),
          side ? components->open(component, "side", side) : nullptr,
          HostTensor(images_type(own_rows(), experiment_.sources.at(component.name)))};
      if (component.neighbours > 0) {
        source.main_neighbours = components->neighbours(component, "main", *main);
        source.side_neighbours =
            side ? std::optional(components->neighbours(component, "side", *side)) : std::nullopt;
      }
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

void Batches::share_unreadable() const {
  sidelight::share_unreadable(ranks_, unreadable_main_);
  if (unreadable_side_ != nullptr) {
    sidelight::share_unreadable(ranks_, *unreadable_side_);
  }
}

int64_t Batches::images_in_memory() const {
  const auto has_neighbours = [](const auto& named) { return named.second.main_neighbours.has_value(); };
  return is_streaming_ || std::ranges::any_of(sources_, has_neighbours)
             ? 0
             : main().size() + (unreadable_side_ != nullptr ? unreadable_side_->set().size() : 0);
}

void Batches::upload_sets(Executor& executor) {
  const int64_t main_count = main().size();
  const int64_t rows = own_rows();
  for (int64_t first = 0; first < images_in_memory(); first += rows) {
    const int64_t count = std::min(rows, images_in_memory() - first);
    for_each_index(count, sources_.size() == 1 ? 1 : threads_, [&](int64_t row) {
      const bool is_main = first + row < main_count;
      const int64_t index = first + row - (is_main ? 0 : main_count);
      set_of(is_main).attempt(index, [&] { read_all_sources(is_main, index, row); });
    });
    for (const auto& [component, source] : sources_) {
      if (executor.plan().graph().inputs.contains(images_input(component))) {
        executor.set_rows(images_input(component), first, source.batch, count);
      }
    }
  }
}

void Batches::feed(int64_t step, Executor& executor) {
  if (executor.plan().graph().inputs.contains(rows_input)) {
    feed_resident_rows(step, executor);
  } else {
    feed_images(step, executor);
  }
  feed_plugin_inputs(step, executor);
  // The executor has its own copy now, so the buffers are free for the next batch.
  if (is_streaming_) {
    reading_ahead_ = std::async(std::launch::async, in_current_scope([this, step] {
                                  read_batch(step + 1);
                                  step_ahead_ = step + 1;
                                }));
  }
  feed_augmentations(step, executor);
}

void Batches::feed_resident_rows(int64_t step, Executor& executor) {
  choose_images(step);
  HostTensor rows({DType::i64, {std::ssize(indices_), 1, 1, 1}});
  for (int64_t row = 0; row < std::ssize(indices_); ++row) {
    const bool is_main = is_main_row(row);
    // Each image was tried when the sets were uploaded.
    indices_[row] = first_readable(set_of(is_main), indices_[row], [](int64_t) {});
    rows.as<int64_t>()[row] = indices_[row] + (is_main ? 0 : main().size());
  }
  executor.set_input(rows_input, rows);
}

void Batches::feed_images(int64_t step, Executor& executor) {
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
}

void Batches::choose_images(int64_t step) {
  const std::vector<int64_t> of_all_ranks = sampler_.indices(step);
  indices_.resize(own_rows());
  for (int64_t row = 0; row < own_rows(); ++row) {
    indices_[row] = of_all_ranks[global_row(row)];
  }
}

void Batches::read_batch(int64_t step) {
  choose_images(step);
  // From memory, copying a batch is quicker than starting a thread.
  const bool is_mere_copy = !is_streaming_ && sources_.size() == 1;
  for_each_index(std::ssize(indices_), is_mere_copy ? 1 : threads_,
                 std::bind_front(&Batches::read_row, this, step));
}

void Batches::read_row(int64_t step, int64_t row) {
  const bool is_main = is_main_row(row);
  indices_[row] = first_readable(set_of(is_main), indices_[row],
                                 [&](int64_t index) { read_all_sources(is_main, index, row); });
  read_neighbours(step, row);
}

void Batches::read_neighbours(int64_t step, int64_t row) {
  const bool is_main = is_main_row(row);
  for (auto& [component, source] : sources_) {
    const std::optional<GroupNeighbours>& neighbours =
        is_main ? source.main_neighbours : source.side_neighbours;
    if (!neighbours) {
      continue;
    }
    const ImageSet& images = is_main ? *source.main : *source.side;
    const std::span<uint8_t> pixels =
        source.batch.as<uint8_t>().subspan(row * images.shape().bytes(), images.shape().bytes());
    // One stream for all, so that an image and its mask's parts are of the same neighbour.
    Random random(experiment_.seed, "neighbours", step, global_row(row));
    const int64_t other = neighbours->draw(indices_[row], random);
    // The next readable image may be of another group, so the image itself stands in.
    if (!set_of(is_main).attempt(other, [&] { images.read(other, pixels); })) {
      images.read(indices_[row], pixels);
    }
  }
}

void Batches::read_all_sources(bool is_main, int64_t index, int64_t row) {
  for (auto& [component, source] : sources_) {
    if (source.main_neighbours) {
      continue;
    }
    const size_t bytes = source.main->shape().bytes();
    (is_main ? source.main : source.side)
        ->read(index, source.batch.as<uint8_t>().subspan(row * bytes, bytes));
  }
}

void Batches::feed_augmentations(int64_t step, Executor& executor) {
  for (size_t index = 0; index < experiment_.views.size(); ++index) {
    const View& view = experiment_.views[index];
    const ImageShape source = experiment_.sources.at(view.component);
    const std::string name = draws_input(index);
    for (int64_t row = 0; row < own_rows(); ++row) {
      Random random(experiment_.seed, name, step, global_row(row));
      draws_.as<AugmentDraw>()[row] = draw_augmentation(view, source, random);
    }
    executor.set_input(name, draws_);
  }
}

void Batches::feed_plugin_inputs(int64_t step, Executor& executor) {
  const Graph& graph = executor.plan().graph();
  for (const auto& [name, input] : graph.inputs) {
    if (name != labels_input && !is_random_input(name)) {
      continue;
    }
    HostTensor& value = plugin_inputs_.try_emplace(name, graph.types[input]).first->second;
    if (name == labels_input) {
      // Only the rank that reads a row knows whether its image was replaced.
      std::ranges::fill(value.as<int64_t>(), 0);
      for (int64_t row = 0; row < own_rows() && is_main_row(row); ++row) {
        value.as<int64_t>()[global_row(row)] = main().label(indices_[row]);
      }
      ranks_.sum(value.data(), value.type().elements(), DType::i64);
    } else {
      draw_random_input(value, experiment_.seed, name, step);
    }
    executor.set_input(name, value);
  }
}

}  // namespace sidelight
