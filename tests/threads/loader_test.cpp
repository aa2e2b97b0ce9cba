// Drives every thread of the loader. The `threads` preset runs it under ThreadSanitizer.
#include <catch2/catch_test_macros.hpp>

#include "support/computation.hpp"
#include "support/tiny_project.hpp"
#include "train/batches.hpp"

namespace sidelight::testing {
namespace {

using Overrides = std::vector<std::string>;

/// The pixels of each component at each of 40 steps, for the first of `rank_count` ranks.
std::vector<std::string> load_batches(const TinyProject& project, Overrides overrides, int threads,
                                      int rank_count = 1) {
  overrides.insert(overrides.end(), {"method.plugin=splicer", "components.top.region=[0, 0, 4, 8]",
                                     "components.red.channels=[0]", "train.batch_size=16",
                                     "data.main.unreadable=0.2", "data.side.unreadable=0.2"});
  const Experiment experiment(load_manifest(project.manifest(), overrides));
  const int64_t rows = experiment.train.batch.rows() / rank_count;
  Computation computation(backend_named("reference", 1));
  Tracer& tracer = computation.tracer;
  for (size_t index = 0; index < experiment.views.size(); ++index) {
    const View& view = experiment.views[index];
    const ImageShape shape = experiment.sources.at(view.component);
    write_normalisation(computation.states, {Numbers(shape.channels, 0), Numbers(shape.channels, 1)},
                        DType::f32, view.component);
    tracer.output("view " + std::to_string(index), trace_view(tracer, images_type(rows, shape), index, view));
  }
  const auto executor = computation.executor();

  Ranks ranks;
  ranks.count = rank_count;
  Batches batches(experiment, threads, ranks);
  std::vector<std::string> pixels;
  for (int64_t step = 0; step < 40; ++step) {
    batches.feed(step, *executor);
    // As a checkpoint does, while the next batch is being read.
    experiment.data.unreadable("main").reasons();
    executor->run();
    for (const auto& [name, view] : outputs_of(*executor)) {
      pixels.emplace_back(view.bytes());
    }
  }
  CHECK(experiment.data.unreadable("main").reasons().size() == 2);
  CHECK(experiment.data.unreadable("side").reasons().size() == 1);
  return pixels;
}

TEST_CASE("batches are the same whether streamed, remembered or in memory, on any number of threads") {
  const TinyProject project;
  for (const char* image : {"main/dark/03.png", "main/dark/04.png", "side/07.png"}) {
    fs::resize_file(project / image, 60);
  }
  const std::vector<std::string> expected = load_batches(project, {}, 1);
  CHECK((load_batches(project, {}, 4) == expected));
  CHECK((load_batches(project, {"train.cache_mib=0"}, 4) == expected));
  // One of several ranks remembers each image as it first reads it.
  CHECK((load_batches(project, {}, 4, 2) == load_batches(project, {"train.cache_mib=0"}, 1, 2)));
}

}  // namespace
}  // namespace sidelight::testing
