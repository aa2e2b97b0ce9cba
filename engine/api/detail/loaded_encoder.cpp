#include "api/detail/loaded_encoder.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "data/rows/crops.hpp"
#include "data/rows/row_set.hpp"
#include "eval/patch_maps.hpp"

namespace sidelight {

void warn_of_unreadable(const UnreadableImages& reader) {
  if (const std::string summary = reader.summary(); !summary.empty()) {
    warn_of_each({summary});
  }
}

Encoder::Loaded::Outputs Encoder::Loaded::encode(const NewImages& images,
                                                 const std::vector<std::string>& outputs) {
  const std::scoped_lock held(lock);
  Outputs encoded = extract_outputs(executor_for(images.reader().set().size()), images.reader(),
                                    session.compute.threads, outputs);
  warn_of_unreadable(images.reader());
  return encoded;
}

/// A few images need not pay for a whole batch. The next call of that size finds the weights packed.
Executor& Encoder::Loaded::executor_for(int64_t images) {
  const int64_t rows = std::min(images, session.experiment.train.batch.rows());
  if (!executor_ || planned_rows_ != rows) {
    executor_.reset();
    Plan plan = plan_features(session.experiment, session.compute, rows);
    check_plan_on_gpu(plan);
    executor_.emplace(std::move(plan), session.states);
    planned_rows_ = rows;
  }
  return *executor_;
}

std::string Encoder::Loaded::classifier_input() const {
  if (!classifier) {
    throw InputError("the run has no classifier, since its images had no labels; ask for `unlike_side`");
  }
  if (classifier->output == Classifier::Output::outline) {
    throw InputError("the run predicts outlines, and not a row an image; ask for `outlines`");
  }
  return classifier->is_without_lens && session.experiment.lens ? "plain" : "features";
}

ClassScores Encoder::Loaded::classify(const NewImages& images, const Outputs& outputs) {
  const Matrix& features = outputs.at(classifier_input());
  classifier->need_width(features.columns);
  if (classifier->is_for_crops && !shows_crops(images.source())) {
    remark(
        "warning: the classifier was fitted on crops of boxes, but these images are whole frames, on which "
        "its probabilities mean little. Unless the files are crops already, give their boxes, as in "
        "--set data.images.boxes=PATH");
  }
  const std::scoped_lock held(lock);
  return classifier->head.probabilities(features, session.compute);
}

void Encoder::Loaded::map_each(const NewImages& images, const std::optional<std::string>& class_name,
                               const UseMap& use) {
  const std::scoped_lock held(lock);
  const HeatMapper mapper(session.experiment, session.compute, session.states,
                          [](Plan& plan) { check_plan_on_gpu(plan); });
  const UseMap stretch = [&](int64_t index, const Matrix& map) {
    const ImageShape shape = stored_shape(images.reader().set(), index);
    use(index, over_image(map, shape.height, shape.width, session.experiment.data));
  };
  if (!class_name) {
    mapper.map_heat(images.reader(), stretch);
  } else if (!classifier) {
    throw InputError("the run has no classes, since its images had no labels; ask for no class");
  } else {
    const std::vector<std::string>& classes = classifier->classes;
    const auto found = std::ranges::find(classes, *class_name);
    if (found == classes.end()) {
      throw InputError("the classifier has no class '{}'; {}", *class_name,
                       suggest_name(*class_name, classes));
    }
    mapper.map_evidence(images.reader(), {*classifier, found - classes.begin()}, stretch);
  }
  warn_of_unreadable(images.reader());
}

}  // namespace sidelight
