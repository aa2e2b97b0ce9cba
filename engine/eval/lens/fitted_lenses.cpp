#include "eval/lens/fitted_lenses.hpp"

#include <algorithm>
#include <utility>

#include "base/context.hpp"
#include "base/work_progress.hpp"
#include "eval/cached_set.hpp"
#include "eval/evaluator.hpp"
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

class LensFitter {
 public:
  LensFitter(const Experiment& experiment, const Compute& compute, const StateStore& states)
      : experiment_(experiment),
        compute_(compute),
        settings_(*experiment.lens),
        encoder_(experiment, compute, states) {
    Tracer tracer(compute.real);
    tracer.output("lensed", LensTrace(tracer, encoder_.trace_inputs(tracer, encoder_.batch_rows()),
                                      settings_.has_finder)
                                .features);
    graph_ = tracer.graph();
  }

  int64_t sample_size() const { return finder_sample_size(encoder_.bytes_per_image()); }

  /// Only if the cache has them all, since the images of one are in the batches of the others.
  std::vector<Lens> find_or_fit(const std::vector<LensRows>& choices) {
    TensorTypes types;
    for (const auto& [name, use] : graph_.states) {
      types[name] = {DType::f32, graph_.types[use.before].shape};
    }
    const CacheKey key = key_of(choices);
    std::vector<Lens> lenses;
    while (std::optional<Lens> lens = cache_.load(key.with(lenses.size()), types)) {
      lenses.push_back(std::move(*lens));
    }
    if (lenses.size() != choices.size()) {
      lenses = fit(choices);
      for (size_t index = 0; index < lenses.size(); ++index) {
        cache_.store(key.with(index), lenses[index]);
      }
    }
    return lenses;
  }

  /// Adds one set to each target, in at most one pass of the encoder.
  void encode_through(const std::string& set, std::vector<SetFeatures*> targets) {
    CachedSet cached(experiment_.data, set, compute_.threads);
    std::erase_if(targets, [&](SetFeatures* target) {
      const int64_t width = target->lens.empty() ? encoder_.features_width()
                                                 : graph_.types[graph_.outputs.at("lensed")].shape[1];
      const int64_t rows = cached.images()->size();
      std::optional<Encoded> known = cached.load(key_of(target->lens), width);
      target->sets[set] = known ? std::move(*known)
                                : Encoded{cached.images(), {rows, width, std::vector<float>(rows * width)}};
      return known.has_value();
    });
    if (targets.empty()) {
      return;
    }
    StateStore states(compute_.backend);
    std::optional<Executor> through_lens;
    encoder_.visit(set, cached.rows(), [&](const PatchBatch& batch) {
      bool is_fed = false;
      for (SetFeatures* target : targets) {
        HostTensor lensed;
        if (!target->lens.empty()) {
          install_lens(target->lens, states, compute_.real);
          if (!through_lens) {
            through_lens.emplace(Plan(graph_, compute_.backend), states);
          }
          if (!std::exchange(is_fed, true)) {
            feed_patches(*through_lens, batch);
          }
          through_lens->run();
          lensed = through_lens->output("lensed").converted_to(DType::f32);
        }
        Matrix& features = target->sets[set].features;
        for (size_t index = 0; index < batch.size(); ++index) {
          const HostTensor plain = batch[index]->features.converted_to(DType::f32);
          std::ranges::copy(target->lens.empty() ? plain.as<float>()
                                                 : std::as_const(lensed).as<float>().subspan(
                                                       index * features.columns, features.columns),
                            features.row(cached.place_of(batch[index]->row)).begin());
        }
      }
    });
    for (SetFeatures* target : targets) {
      cached.store(key_of(target->lens), target->sets[set].features);
    }
  }

 private:
  CacheKey key_of(const Lens& lens) const {
    CacheKey key = encoder_.key().with("through a lens");
    for (const auto& [name, value] : lens) {
      key = key.with(value.bytes());
    }
    return key;
  }

  CacheKey key_of(const std::vector<LensRows>& choices) const {
    const std::vector<uint64_t> side = content_hashes(experiment_.data, settings_.set, compute_.threads);
    const auto main =
        settings_.has_finder ? content_hashes(experiment_.data, "main", compute_.threads) : side;
    CacheKey key = encoder_.key().with("lenses").with(experiment_.seed);
    for (const LensRows& rows : choices) {
      key = key.with(select_items(side, rows.side))
                .with(select_items(side, rows.side_sample))
                .with(select_items(main, rows.main_sample));
    }
    return key;
  }

  std::vector<Lens> fit(const std::vector<LensRows>& choices) {
    std::vector<Integers> side_rows;
    std::set<int64_t> main_rows;
    for (const LensRows& rows : choices) {
      side_rows.push_back(rows.side);
      main_rows.insert(rows.main_sample.begin(), rows.main_sample.end());
      encoder_.keep("side", rows.side_sample);
      encoder_.keep("main", rows.main_sample);
    }
    const Integers order = CachedSet(experiment_.data, settings_.set, compute_.threads).rows();
    std::vector<Lens> lenses = fit_whitenings(encoder_, settings_.set, order, side_rows, compute_);
    if (settings_.has_finder) {
      // All of the samples at once, so that the encoder's batches are full.
      encoder_.visit("main", {main_rows.begin(), main_rows.end()}, [](const PatchBatch&) {});
      WorkProgress progress("Training the finders", std::ssize(lenses));
      for (size_t index = 0; index < lenses.size(); ++index) {
        train_finder(lenses[index], encoder_, choices[index].main_sample, choices[index].side_sample,
                     experiment_.seed, compute_);
        progress.advance();
      }
    }
    return lenses;
  }

  const Experiment& experiment_;
  const Compute& compute_;
  const LensSettings& settings_;
  PatchEncoder encoder_;
  /// From patches to features through a lens.
  Graph graph_;
  FeatureCache cache_;
};

}  // namespace

FittedLenses fit_lenses(const Experiment& experiment, const Compute& compute, const StateStore& states) {
  LensFitter fitter(experiment, compute, states);
  const std::vector<LensRows> choices = choose_lens_rows(experiment, fitter.sample_size(), compute.threads);
  const std::string& usual = experiment.lens->set;
  const int64_t left_out =
      experiment.data.unreadable(usual).readable_part()->size() - std::ssize(choices[0].side);
  remark("Fitting the lens on {} {} images{}{}", choices[0].side.size(), usual,
         left_out > 0 && usual == "side"
             ? fmt::format(", without the {} that are scored or share a group with those", left_out)
             : "",
         choices.size() > 1 ? fmt::format(", and one for each of {} folds", choices.size() - 1) : "");

  std::vector<Lens> lenses = fitter.find_or_fit(choices);
  FittedLenses fitted;
  fitted.of_run.lens = std::move(lenses[0]);
  for (size_t index = 1; index < lenses.size(); ++index) {
    fitted.of_folds[choices[index].evaluation].push_back({std::move(lenses[index])});
  }

  std::map<std::string, std::vector<SetFeatures*>> wanted;
  for (const EvaluationSettings& evaluation : experiment.evaluations) {
    if (!evaluator_of(evaluation).uses_features()) {
      continue;
    }
    for (const std::string& set : evaluation.sets()) {
      std::vector<SetFeatures*>& lensed =
          wanted.try_emplace(set, std::vector{&fitted.plain, &fitted.of_run}).first->second;
      for (SetFeatures& of_fold : fitted.of_folds[evaluation.name]) {
        lensed.push_back(&of_fold);
      }
    }
  }
  // The report shows some side images. While their patches are at hand, a small set costs less whole.
  if (usual == "side" && choices[0].side_sample.size() * 2 > choices[0].side.size() + left_out) {
    wanted.try_emplace("side", std::vector{&fitted.of_run});
  }
  for (const auto& [set, lensed] : wanted) {
    fitter.encode_through(set, lensed);
  }
  return fitted;
}

}  // namespace sidelight
