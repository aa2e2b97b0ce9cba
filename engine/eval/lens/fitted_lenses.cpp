#include "eval/lens/fitted_lenses.hpp"

#include <algorithm>
#include <numeric>

#include "base/context.hpp"
#include "eval/lens/finder.hpp"
#include "eval/lens/lens_rows.hpp"
#include "eval/lens/whitening.hpp"
#include "experiment/held_out_rows.hpp"

namespace sidelight {
namespace {

/// The finder's sample stays in memory, so large images make it smaller.
int64_t finder_sample_size(size_t bytes_per_image) {
  constexpr size_t bytes_per_set = size_t{512} << 20U;
  return std::clamp<int64_t>(static_cast<int64_t>(bytes_per_set / bytes_per_image), 32, 512);
}

std::vector<Lens> fit_each(PatchEncoder& encoder, const std::vector<LensRows>& choices,
                           const Experiment& experiment, const Compute& compute) {
  std::vector<Integers> side_rows;
  for (const LensRows& rows : choices) {
    side_rows.push_back(rows.side);
    encoder.keep("side", rows.side_sample);
    encoder.keep("main", rows.main_sample);
  }
  std::vector<Lens> lenses = fit_whitenings(encoder, side_rows, compute);
  for (size_t index = 0; index < lenses.size() && experiment.lens->has_finder; ++index) {
    train_finder(lenses[index], encoder, choices[index].main_sample, choices[index].side_sample,
                 experiment.seed, compute);
  }
  return lenses;
}

Integers readable_rows(const DataSets& data, const std::string& set, int threads) {
  Integers rows(data.pixel_hashes(set, threads).size());
  std::iota(rows.begin(), rows.end(), 0);
  const std::map<int64_t, std::string> unreadable = data.unreadable(set).reasons();
  std::erase_if(rows, [&](int64_t row) { return unreadable.contains(row); });
  return rows;
}

/// Adds one set to `plain` and to each of `lensed`, in one pass of the encoder.
void encode_through(PatchEncoder& encoder, const std::string& set, SetFeatures& plain,
                    const std::vector<SetFeatures*>& lensed, const Experiment& experiment,
                    const Compute& compute) {
  Tracer tracer(compute.real);
  tracer.output("lensed", trace_lens(tracer, encoder.trace_inputs(tracer, encoder.batch_rows()),
                                     experiment.lens->has_finder));
  StateStore states(compute.backend);
  install_lens(lensed[0]->lens, states, compute.real);
  Executor through_lens({tracer.graph(), compute.backend}, states);

  UnreadableImages& reader = experiment.data.unreadable(set);
  const Integers rows = readable_rows(experiment.data, set, compute.threads);
  const auto place = [&](SetFeatures& target, const ImagePatches& image, const HostTensor& batch,
                         size_t index) {
    Matrix& features = target.sets[set].features;
    features.rows = std::ssize(rows);
    features.columns = batch.shape()[1];
    features.values.resize(features.rows * features.columns);
    std::ranges::copy(batch.as<float>().subspan(index * features.columns, features.columns),
                      features.row(std::ranges::lower_bound(rows, image.row) - rows.begin()).begin());
  };
  encoder.visit(set, rows, [&](const PatchBatch& batch) {
    feed_patches(through_lens, batch);
    for (SetFeatures* target : lensed) {
      install_lens(target->lens, states, compute.real);
      through_lens.run();
      const HostTensor output = through_lens.output("lensed").converted_to(DType::f32);
      for (size_t index = 0; index < batch.size(); ++index) {
        place(*target, *batch[index], output, index);
      }
    }
    for (const auto& image : batch) {
      place(plain, *image, image->features.converted_to(DType::f32), 0);
    }
  });
  plain.sets[set].images = reader.readable_part();
  for (SetFeatures* target : lensed) {
    target->sets[set].images = plain.sets[set].images;
  }
}

}  // namespace

FittedLenses fit_lenses(const Experiment& experiment, const Compute& compute, const StateStore& states) {
  PatchEncoder encoder(experiment, compute, states);
  const std::vector<LensRows> choices =
      choose_lens_rows(experiment, finder_sample_size(encoder.bytes_per_image()), compute.threads);
  const int64_t left_out =
      experiment.data.unreadable("side").readable_part()->size() - std::ssize(choices[0].side);
  remark("Fitting the lens on {} side images{}{}", choices[0].side.size(),
         left_out > 0 ? fmt::format(", without the {} that are scored or share a group with those", left_out)
                      : "",
         choices.size() > 1 ? fmt::format(", and one for each of {} folds", choices.size() - 1) : "");

  std::vector<Lens> lenses = fit_each(encoder, choices, experiment, compute);
  FittedLenses fitted;
  fitted.of_run.lens = std::move(lenses[0]);
  for (size_t index = 1; index < lenses.size(); ++index) {
    fitted.of_folds[choices[index].evaluation].push_back({std::move(lenses[index])});
  }

  std::map<std::string, std::vector<SetFeatures*>> wanted;
  for (const EvaluationSettings& evaluation : experiment.evaluations) {
    for (const std::string& set : evaluation.sets()) {
      std::vector<SetFeatures*>& lensed = wanted.try_emplace(set, std::vector{&fitted.of_run}).first->second;
      for (SetFeatures& of_fold : fitted.of_folds[evaluation.name]) {
        lensed.push_back(&of_fold);
      }
    }
  }
  for (const auto& [set, lensed] : wanted) {
    encode_through(encoder, set, fitted.plain, lensed, experiment, compute);
  }
  return fitted;
}

}  // namespace sidelight
