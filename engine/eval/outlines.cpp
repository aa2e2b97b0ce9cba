// An evaluation that outlines findings, with a linear head on the patches of all levels.
#include <sidelight/limits.hpp>

#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "data/rows/row_files.hpp"
#include "data/tables/kept_columns.hpp"
#include "eval/classifier_file.hpp"
#include "eval/evaluator.hpp"
#include "eval/lbfgs.hpp"
#include "eval/lens/patch_encoder.hpp"
#include "eval/patch_maps.hpp"
#include "eval/preparation.hpp"
#include "experiment/annotation_settings.hpp"
#include "formats/mask.hpp"

namespace sidelight {
namespace {

constexpr std::array outline_metrics{
    MetricField{.name = "dice", .title = "mean Dice", .is_mean_of_shares = true},
    MetricField{.name = "iou", .title = "mean IoU", .is_mean_of_shares = true}};
constexpr std::array outline_predictors{PredictorKind{"linear", "linear"}};

/// Of more patches than these bytes hold, the head is fitted on a sample.
constexpr int64_t most_patch_bytes = int64_t{384} << 20U;

/// Each row starts with an image's own Dice and IoU.
class OutlineScorer : public Scorer {
 public:
  explicit OutlineScorer(Predictions rows) : rows_(std::move(rows)) {}

  Metrics measure(std::span<const double> weights) const override {
    Numbers sums(2);
    double count = 0;
    for (size_t image = 0; image < rows_.size(); ++image) {
      const double weight = weights.empty() ? 1 : weights[image];
      count += weight;
      sums[0] += weight * rows_[image][0];
      sums[1] += weight * rows_[image][1];
    }
    return {outline_metrics, {sums[0] / count, sums[1] / count}};
  }

 private:
  Predictions rows_;
};

/// Dice, IoU, and the shares of the image that are outlined and predicted. Two empty outlines agree wholly.
Numbers compare_outlines(const Matrix& logits, const Matrix& mask, const DataSets& data) {
  const Matrix predicted = over_image(logits, mask.rows, mask.columns, data);
  double in_mask = 0;
  double in_prediction = 0;
  double in_both = 0;
  for (size_t at = 0; at < mask.values.size(); ++at) {
    in_mask += mask.values[at];
    in_prediction += predicted.values[at] > 0 ? 1 : 0;
    in_both += predicted.values[at] > 0 ? mask.values[at] : 0;
  }
  const double sum = in_mask + in_prediction;
  const auto area = static_cast<double>(mask.values.size());
  return {sum == 0 ? 1 : 2 * in_both / sum, sum == 0 ? 1 : in_both / (sum - in_both), in_mask / area,
          in_prediction / area};
}

/// Logistic regression towards the share of each patch that is inside its mask.
LinearHead fit_patch_head(Matrix patches, const Numbers& shares, double decay, const Compute& compute) {
  const auto [rows, width] = std::pair(patches.rows, patches.columns);
  const Preparation prepare(patches, /*is_unit=*/false, /*is_standardised=*/true);
  Tracer tracer(compute.real);
  const Tensor point = tracer.input("point", Shape{1, width + 1});
  const Tensor weight = slice(point, 1, 0, width);
  const Tensor logits =
      linear(tracer.input("patches", Shape{rows, width}), weight) + slice(point, 1, width, width + 1);
  const Tensor loss = mean(softplus(logits) - logits * tracer.input("shares", logits.shape())) +
                      decay / 2 * sum(square(weight));
  tracer.output("loss", loss);
  tracer.output("gradient", grad(loss, {point})[0]);

  const StateStore no_states(compute.backend);
  Executor executor({tracer.graph(), compute.backend}, no_states);
  executor.set_input("patches", prepare(std::move(patches)).to_tensor(compute.real));
  executor.set_input("shares", {{compute.real, {rows, 1}}, shares});
  const auto objective = [&](const Numbers& at, Numbers& gradient) {
    executor.set_input("point", {{compute.real, {1, width + 1}}, at});
    executor.run();
    gradient = executor.output("gradient").numbers();
    return executor.scalar("loss");
  };
  const Numbers best = minimise(objective, Numbers(width + 1), 200, 1e-4);
  return prepare.fold_into(
      {.is_multi_label = true, .weight = {best.begin(), best.end() - 1}, .bias = {best.back()}});
}

class Outlines : public Evaluator {
 public:
  Outlines(Settings& settings, const std::string& table, const EvaluationSettings& /*evaluation*/)
      : masks_{KeptColumn::Kind::mask,
               settings.required_text(table + ".outlines",
                                      {"Predicts masks, in place of classes: their column, a pattern or "
                                       "their folder, from the set's own folder",
                                       "none"})},
        mask_above_(settings.get_if_given<int64_t>(
            table + ".mask_above", 0,
            {"A mask is inside where its value is above this", "127 for a JPEG file, and else 0"},
            {{"min", 0}, {"below", 65535}})),
        may_stretch_(read_stretch_masks(settings, table)),
        decay_(
            settings.get(table + ".outline_decay", 1e-3,
                         "The penalty on half the head's squared weights, against the mean loss of a patch",
                         sl::above(0))) {}

  bool uses_features() const override { return false; }
  bool has_target(const ImageSet& images, int64_t index) const override {
    return !masks_.of(images, index).empty();
  }

  std::vector<std::string> check_sets(const Experiment& experiment,
                                      const EvaluationSettings& evaluation) const override {
    for (const std::string& name : evaluation.sets()) {
      if (!experiment.data.source(name).dataset.empty()) {
        experiment.settings().refuse(
            "eval." + evaluation.name + ".outlines",
            fmt::format("needs files, but data.{} is a named set; give it a `path`", name));
      }
      const auto images = experiment.data.open_if_present(name);
      for (int64_t index = 0; images && index < std::min<int64_t>(images->size(), 8); ++index) {
        if (has_target(*images, index)) {
          mask_of(*images, index);
        }
      }
    }
    return {};
  }

  Fitted fit_and_apply(const EvaluationInputs& inputs, Encoded fit, const Encoded* validate,
                       const Encoded& queries) const override {
    PatchEncoder encoder(inputs.experiment, inputs.compute, inputs.states);
    const EvaluationSettings& evaluation = inputs.evaluation;
    const Classifier saved{.classes = {"outline"},
                           .head = fit_head(encoder, inputs, *fit.images),
                           .is_without_lens = true,
                           .output = Classifier::Output::outline};
    const auto compare_each = [&](const std::string& set, const ImageSet& images) {
      Predictions rows;
      for_each_image(encoder, set, images, [&](std::span<const float> patches, const Matrix& mask) {
        rows.push_back(compare_outlines(patch_logits(saved.head, patches, encoder.grid()), mask,
                                        inputs.experiment.data));
      });
      return rows;
    };
    Answers answers;
    if (validate != nullptr) {
      answers.selection["validation"] = OutlineScorer(compare_each(evaluation.validate, *validate->images))
                                            .measure({})[heading(inputs).metric];
    }
    if (queries.images) {
      // Folds, also those within the fit set, ask about that set's own images.
      const bool is_of_fit_set = queries.images->listed_row(0).files == fit.images->listed_row(0).files;
      answers.repeats = {compare_each(is_of_fit_set ? evaluation.fit : evaluation.score, *queries.images)};
    }
    return {.answers = {{"linear", std::move(answers)}},
            .save = [saved](const fs::path& file) { write_classifier(file, saved); }};
  }

  std::unique_ptr<Scorer> scorer(const EvaluationInputs& /*inputs*/, const ImageSet& /*images*/,
                                 const Predictions& predictions) const override {
    return std::make_unique<OutlineScorer>(predictions);
  }

  PredictionColumns columns(const EvaluationInputs& /*inputs*/, std::shared_ptr<const ImageSet> /*images*/,
                            Predictions predictions) const override {
    return {{"dice", "iou", "area", "predicted_area"}, [rows = std::move(predictions)](int64_t image) {
              return std::vector<Cell>(rows[image].begin(), rows[image].end());
            }};
  }

 private:
  /// 1 inside and 0 outside, at the mask's own size unless that must fit the image's.
  Matrix mask_of(const ImageSet& images, int64_t index) const {
    const fs::path file = masks_.of(images, index);
    Bitmap mask = read_mask(file, mask_above_);
    const auto [files, row] = images.listed_row(index);
    const ImageShape whole = files->open(row)->shape();
    check_mask_shape(file, mask.shape, images.name(index), whole, may_stretch_);
    const std::optional<Region> region = files->query(row).region;
    if (may_stretch_ || region) {
      Bitmap resized = blank_bitmap({whole.height, whole.width, 1});
      convert(mask, resized.shape, resized.pixels);
      mask = crop(threshold(resized, 127), region.value_or(whole_region(whole)));
    }
    Matrix inside{mask.shape.height, mask.shape.width};
    std::ranges::transform(mask.pixels, std::back_inserter(inside.values),
                           [](uint8_t value) { return value > 0 ? 1.0F : 0.0F; });
    return inside;
  }

  void for_each_image(
      PatchEncoder& encoder, const std::string& set, const ImageSet& images,
      const std::function<void(std::span<const float> patches, const Matrix& mask)>& use) const {
    Integers rows(images.size());
    for (int64_t index = 0; index < images.size(); ++index) {
      rows[index] = images.listed_row(index).row;
    }
    int64_t next = 0;
    encoder.visit(set, rows, [&](const PatchBatch& batch) {
      for (const auto& image : batch) {
        use(image->patches.converted_to(DType::f32).as<float>(), mask_of(images, next++));
      }
    });
  }

  LinearHead fit_head(PatchEncoder& encoder, const EvaluationInputs& inputs, const ImageSet& images) const {
    const Shape grid = encoder.grid();
    const double kept_share = static_cast<double>(most_patch_bytes) /
                              static_cast<double>(images.size() * encoder.bytes_per_image());
    Random random(inputs.experiment.seed, "the outlines' patches");
    Matrix sample{.columns = grid[2]};
    Numbers shares;
    for_each_image(encoder, inputs.evaluation.fit, images,
                   [&](std::span<const float> patches, const Matrix& mask) {
                     const Matrix inside = over_frame(mask, grid[0], grid[1], inputs.experiment.data);
                     for (size_t patch = 0; patch < inside.values.size(); ++patch) {
                       if (random.chance(kept_share)) {
                         const auto own = patches.subspan(patch * sample.columns, sample.columns);
                         sample.values.insert(sample.values.end(), own.begin(), own.end());
                         shares.push_back(inside.values[patch]);
                       }
                     }
                   });
    sample.rows = std::ssize(shares);
    if (const auto [least, most] = std::ranges::minmax(shares); most - least < 1e-4) {
      throw InputError("the masks of eval.{} are all {}; give others, or set its `mask_above`",
                       inputs.evaluation.name, most > 0.5 ? "full" : "empty");
    }
    return fit_patch_head(std::move(sample), shares, decay_, inputs.compute);
  }

  KeptColumn masks_;
  std::optional<int64_t> mask_above_;
  bool may_stretch_;
  double decay_;
};

const AddedEvaluation<Outlines> outlines("outlines", outline_metrics, outline_predictors);

}  // namespace
}  // namespace sidelight
