#include "eval/features.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/context.hpp"
#include "base/parallel.hpp"
#include "base/work_progress.hpp"
#include "data/sets/image_part.hpp"
#include "lens/lens.hpp"

namespace sidelight {

HostTensor Matrix::to_tensor(DType real, int64_t first, int64_t count) const {
  HostTensor tensor({DType::f32, {count, columns}});
  std::copy_n(row(first).data(), std::min(count, rows - first) * columns, tensor.as<float>().begin());
  return tensor.converted_to(real);
}

Matrix Matrix::select(std::span<const int64_t> chosen) const {
  Matrix part{.rows = std::ssize(chosen), .columns = columns};
  part.values.reserve(part.rows * columns);
  for (const int64_t index : chosen) {
    part.values.insert(part.values.end(), row(index).begin(), row(index).end());
  }
  return part;
}

Matrix unit_rows(Matrix matrix) {
  for (int64_t index = 0; index < matrix.rows; ++index) {
    double squares = 0;
    for (const double value : matrix.row(index)) {
      squares += value * value;
    }
    const double length = std::max(std::sqrt(squares), 1e-12);
    for (float& value : matrix.row(index)) {
      value = static_cast<float>(value / length);
    }
  }
  return matrix;
}

namespace {

Integers sample_rows(int64_t size, int64_t count) {
  Integers chosen = Random(0, "sample").permutation(size);
  chosen.resize(std::min(count, size));
  std::ranges::sort(chosen);
  return chosen;
}

Plan plan_with_rows(int64_t rows, const Experiment& experiment, const Compute& compute,
                    const TraceOutputs& trace) {
  View view = experiment.views[0];
  view.interpolation = "bilinear";

  Tracer tracer(compute.real);
  const Tensor images = trace_view(tracer, images_type(rows, experiment.data.shape()), 0, view,
                                   experiment.normalisation.is_clipped());
  trace(tracer, images);
  for (const auto& [name, use] : tracer.graph().states) {
    if (use.is_written()) {
      throw InputError("the encoder changes its state {} in an evaluation; it may do so only in training",
                       name);
    }
  }
  return {tracer.graph(),
          compute.backend,
          {.activations = compute.feature_activations, .packing_limit = compute.memory_limit / 8}};
}

}  // namespace

Tensor trace_run_features(Tracer& tracer, const Experiment& experiment, const Tensor& images,
                          Model::Mode mode) {
  if (!experiment.lens) {
    return experiment.model.trace_features(tracer, images, mode);
  }
  return LensTrace(tracer, trace_levels(tracer, experiment.model, images, mode), experiment.lens->has_finder)
      .features;
}

Plan plan_on_whole_images(const Experiment& experiment, const Compute& compute, const TraceOutputs& trace,
                          int64_t most_rows) {
  // A CPU gains nothing from more pixels at once, and fresh memory is slow to touch.
  const auto pixels = static_cast<uint64_t>(experiment.views[0].height * experiment.views[0].width);
  const auto enough_rows =
      static_cast<int64_t>(std::bit_floor(std::max<uint64_t>((1U << 20U) / pixels, compute.threads)));
  most_rows = std::min<int64_t>(
      {most_rows, experiment.train.batch.rows(), 256, compute.backend.is_gpu() ? INT64_MAX : enough_rows});
  for (int64_t rows = most_rows;; rows /= 2) {
    Plan plan = plan_with_rows(rows, experiment, compute, trace);
    // The optimiser's state may still be on the device.
    if (plan.memory().arena_bytes <= compute.memory_limit / 2 || rows < 4) {
      return plan;
    }
  }
}

Plan plan_features(const Experiment& experiment, const Compute& compute, int64_t most_rows) {
  return plan_on_whole_images(
      experiment, compute,
      [&](Tracer& tracer, const Tensor& images) {
        if (!experiment.lens) {
          tracer.output("features", experiment.model.trace_features(tracer, images, Model::Mode::evaluation));
          return;
        }
        const Levels levels = trace_levels(tracer, experiment.model, images, Model::Mode::evaluation);
        const LensTrace lens(tracer, levels, experiment.lens->has_finder);
        tracer.output("features", lens.features);
        tracer.output("plain", levels.features);
        tracer.output("unlike_side", lens.unlike_side());
      },
      most_rows);
}

Plan plan_plain_features(const Experiment& experiment, const Compute& compute) {
  return plan_on_whole_images(experiment, compute, [&](Tracer& tracer, const Tensor& images) {
    tracer.output("features", experiment.model.trace_features(tracer, images, Model::Mode::evaluation));
  });
}

Shape output_shape(const Plan& plan, const std::string& name) {
  return plan.graph().types[plan.graph().outputs.at(name)].shape;
}

void encode_batches(Executor& encoder, UnreadableImages& reader, int threads, const DrawFor& draw,
                    const std::function<void(int64_t first, const Integers& rows)>& use) {
  const ImageSet& images = reader.set();
  const Shape batch_shape = output_shape(encoder.plan(), "features");
  const int64_t rows = batch_shape[0];
  const int64_t width = batch_shape[1];
  const ImageShape shape = images.shape();

  HostTensor draws(draws_type(rows));
  std::ranges::fill(draws.as<AugmentDraw>(), whole_image(shape));
  HostTensor batch(images_type(rows, shape));
  // The rest of the last batch keeps earlier images, whose features are dropped.
  const auto read_batch = [&](int64_t first) {
    Integers readable(std::clamp<int64_t>(images.size() - first, 0, rows));
    for_each_index(std::ssize(readable), threads, [&](int64_t row) {
      const std::span pixels = batch.as<uint8_t>().subspan(row * shape.bytes(), shape.bytes());
      readable[row] = reader.try_read(first + row, pixels) ? row : -1;
    });
    for (int64_t row = 0; row < std::ssize(readable) && draw; ++row) {
      draws.as<AugmentDraw>()[row] = draw(first + row);
    }
    std::erase(readable, -1);
    return readable;
  };
  WorkProgress progress("Encoding images", images.size());
  Integers next = read_batch(0);
  for (int64_t first = 0; first < images.size(); first += rows) {
    throw_if_stop_requested();
    encoder.set_input(draws_input(0), draws);
    encoder.set_input(images_input(), batch);
    encoder.run();
    // A GPU is still encoding meanwhile.
    const Integers readable = std::exchange(next, read_batch(first + rows));
    const HostTensor features = encoder.output("features").converted_to(DType::f32);
    for (const int64_t row : readable) {
      if (!std::ranges::all_of(features.as<float>().subspan(row * width, width),
                               [](float value) { return std::isfinite(value); })) {
        throw Diverged(
            "the encoder's features for {} are not finite, so training has diverged; lower "
            "optimiser.learning_rate",
            images.name(first + row));
      }
    }
    use(first, readable);
    progress.advance(std::min(rows, images.size() - first));
  }
}

std::map<std::string, Matrix> extract_outputs(Executor& encoder, UnreadableImages& reader, int threads,
                                              const std::vector<std::string>& names, const DrawFor& draw) {
  std::map<std::string, Matrix> outputs;
  for (const std::string& name : names) {
    const Shape shape = output_shape(encoder.plan(), name);
    outputs[name].columns = element_count(shape) / shape[0];
    outputs[name].values.reserve(reader.set().size() * outputs[name].columns);
  }
  encode_batches(encoder, reader, threads, draw, [&](int64_t /*first*/, const Integers& rows) {
    for (auto& [name, matrix] : outputs) {
      const HostTensor output = encoder.output(name).converted_to(DType::f32);
      for (const int64_t row : rows) {
        const auto values = output.as<float>().subspan(row * matrix.columns, matrix.columns);
        matrix.values.insert(matrix.values.end(), values.begin(), values.end());
        ++matrix.rows;
      }
    }
  });
  return outputs;
}

Matrix extract_features(Executor& encoder, UnreadableImages& reader, int threads, const DrawFor& draw) {
  return std::move(extract_outputs(encoder, reader, threads, {"features"}, draw).at("features"));
}

Matrix extract_features(Executor& encoder, std::shared_ptr<const ImageSet> images, int threads,
                        const DrawFor& draw) {
  UnreadableImages reader(std::move(images), 0, "a set that was readable before");
  return extract_features(encoder, reader, threads, draw);
}

Encoded Encoded::select(const Integers& rows) const {
  return {select_images(images, rows), features.select(rows)};
}

Encoded Encoded::sample(int64_t count) const {
  return select(sample_rows(features.rows, count));
}

std::shared_ptr<const ImageSet> sample_images(UnreadableImages& reader, int64_t count, int threads) {
  const ImageSet& set = reader.set();
  Integers chosen = sample_rows(set.size(), count);
  for_each_index(std::ssize(chosen), threads, [&](int64_t place) {
    std::vector<uint8_t> pixels(set.shape().bytes());
    if (!reader.try_read(chosen[place], pixels)) {
      chosen[place] = -1;
    }
  });
  std::erase(chosen, -1);
  if (chosen.empty()) {
    throw InputError("{}", reader.summary());
  }
  return select_images(reader.shared_set(), std::move(chosen));
}

Encoded encode_sample(Executor& encoder, UnreadableImages& reader, int64_t count, int threads) {
  const std::shared_ptr<const ImageSet> images = sample_images(reader, count, threads);
  return {images, extract_features(encoder, images, threads)};
}

}  // namespace sidelight
