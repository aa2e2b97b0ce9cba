// loader_bench MANIFEST STEPS THREADS: prints the images a second at which a run's batches are read and
// turned into its views, with no network behind them. loader.py runs it.
#include "base/stopwatch.hpp"
#include "runtime/load_backend.hpp"
#include "train/batches.hpp"

namespace sidelight {
namespace {

double images_per_second(const fs::path& manifest, int64_t steps, int threads) {
  const Experiment experiment(load_manifest(manifest));
  const std::unique_ptr<Backend> backend = load_backend("cpu", {.threads = threads});
  const ImageShape shape = experiment.sources.at("");
  const int64_t rows = experiment.train.batch.rows();

  Tracer tracer(DType::f32);
  for (size_t index = 0; index < experiment.views.size(); ++index) {
    tracer.output(std::to_string(index),
                  trace_view(tracer, images_type(rows, shape), index, experiment.views[index]));
  }
  StateStore states(*backend);
  write_normalisation(states, {Numbers(shape.channels, 0.5), Numbers(shape.channels, 0.25)}, DType::f32);
  Executor executor({tracer.graph(), *backend}, states);
  Batches batches(experiment, threads);

  const Stopwatch time;
  for (int64_t step = 0; step < steps; ++step) {
    batches.feed(step, executor);
    executor.run();
  }
  return static_cast<double>(steps * rows) / time.seconds();
}

}  // namespace
}  // namespace sidelight

int main(int count, char** arguments) {
  try {
    if (count != 4) {
      throw std::runtime_error("usage: loader_bench MANIFEST STEPS THREADS");
    }
    fmt::println(
        "{}", sidelight::images_per_second(arguments[1], std::stoll(arguments[2]), std::stoi(arguments[3])));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
