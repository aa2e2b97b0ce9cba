#include "api/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "api/detail/manifests.hpp"
#include "api/detail/new_images.hpp"
#include "api/detail/outputs.hpp"
#include "api/detail/scoring.hpp"
#include "data/rows/crops.hpp"
#include "report/embedding_files.hpp"
#include "report/prediction_file.hpp"

namespace sidelight {
namespace {

/// The main set is absent, so it is taken to hold RGB pictures.
Manifest manifest_of_weights(const std::string& weights, const Overrides& overrides) {
  return parse_manifest(fmt::format("data.main.path = '{}pictures'\nencoder.weights = {}",
                                    given_images_prefix, path_as_value(weights)),
                        "the encoder", overrides);
}

/// `row_of` gives the numbers of each readable image in turn.
template <typename RowOf>
ImageRows with_unreadable_rows(const RowOf& row_of, int64_t width, const UnreadableImages& reader) {
  const std::map<int64_t, std::string> unreadable = reader.reasons();
  ImageRows rows{.values = std::vector<float>(reader.set().size() * width, NAN), .width = width};
  for (int64_t index = 0, next = 0; index < reader.set().size(); ++index) {
    if (!unreadable.contains(index)) {
      std::ranges::copy(row_of(next++), rows.values.begin() + width * index);
    }
  }
  return rows;
}

}  // namespace

struct Encoder::Loaded {
  Loaded(Manifest given, WeightsUse use) : manifest(std::move(given)), session(manifest, use) {}

  Encoded encode(const NewImages& images) {
    const std::scoped_lock held(lock);
    UnreadableImages& reader = images.reader();
    Executor executor(plan_for(reader.set().size()), session.states);
    Matrix features = extract_features(executor, reader, session.compute.threads);
    if (const std::string summary = reader.summary(); !summary.empty()) {
      warn_of_each({summary});
    }
    return {reader.readable_part(), std::move(features)};
  }

  /// A few images need not pay for a whole batch.
  const Plan& plan_for(int64_t images) {
    const int64_t rows = std::min(images, session.experiment.train.batch.rows());
    if (!plan || planned_rows != rows) {
      Plan fresh = plan_features(session.experiment, session.compute, rows);
      check_plan_on_gpu(fresh);
      plan.emplace(std::move(fresh));
      planned_rows = rows;
    }
    return *plan;
  }

  ClassScores classify(const NewImages& images, const Matrix& features) {
    classifier.value().need_width(features.columns);
    if (classifier->is_for_crops && !shows_crops(images.source())) {
      remark(
          "warning: the classifier was fitted on crops of boxes, but these images are whole frames, on which "
          "its probabilities mean little. Unless the files are crops already, give their boxes, as in "
          "--set data.images.boxes=PATH");
    }
    const std::scoped_lock held(lock);
    return classifier->head.probabilities(features, session.compute);
  }

  /// It describes the main set in full, so that other images are read as those were.
  Manifest manifest;
  Session session;
  std::optional<Classifier> classifier;
  std::mutex lock;
  std::optional<Plan> plan;
  int64_t planned_rows = 0;
};

Encoder::Encoder(const Context& context, const Run& run, const std::optional<std::string>& classifier) {
  const ContextScope scope(context);
  const RunFolder folder{run.folder()};
  std::optional<Classifier> saved =
      classifier ? std::optional(load_classifier(folder, *classifier)) : std::nullopt;
  loaded_ = std::make_shared<Loaded>(folder.read_manifest(), WeightsUse::none);
  Session& session = loaded_->session;
  session.load_model(folder);
  session.load_lens(folder);
  if (saved) {
    saved->install_encoder(session.states, session.compute.real);
  }
  loaded_->classifier = std::move(saved);
}

Encoder Encoder::named(const Context& context, const std::string& name, const Overrides& overrides) {
  if (holds_run(name)) {
    if (!overrides.empty()) {
      throw InputError("{} is a run, whose keys cannot change; drop {}", name, overrides[0]);
    }
    return {context, Run(name)};
  }
  const ContextScope scope(context);
  const auto loaded = std::make_shared<Loaded>(manifest_of_weights(name, overrides), WeightsUse::required);
  Session& session = loaded->session;
  const Experiment& experiment = session.experiment;
  if (!experiment.normalisation.given || !experiment.weights.know(experiment.data.shape()) ||
      experiment.lens) {
    throw InputError(
        "{} cannot be used alone like this, since it would need statistics of the images; give the folder of "
        "a run that has it",
        name);
  }
  experiment.initialise(session.states, session.compute.real);
  write_normalisation(session.states, *experiment.normalisation.given, session.compute.real);
  loaded->manifest = parse_manifest(format_manifest(experiment.settings().resolved()), "the encoder");
  return Encoder(loaded);
}

ImageRows Encoder::embed(const Context& context, const ImageSource& images) const {
  const ContextScope scope(context);
  const NewImages input(loaded_->manifest, images);
  const Matrix features = loaded_->encode(input).features;
  return with_unreadable_rows([&](int64_t row) { return features.row(row); }, features.columns,
                              input.reader());
}

ImageRows Encoder::predict(const Context& context, const ImageSource& images) const {
  const ContextScope scope(context);
  const NewImages input(loaded_->manifest, images);
  const ClassScores scores = loaded_->classify(input, loaded_->encode(input).features);
  return with_unreadable_rows([&](int64_t row) { return scores[row]; },
                              std::ssize(loaded_->classifier->classes), input.reader());
}

std::vector<std::string> Encoder::names(const Context& context, const ImageSource& images) const {
  const ContextScope scope(context);
  const NewImages input(loaded_->manifest, images);
  const ImageSet& set = input.reader().set();
  std::vector<std::string> all(set.size());
  for (int64_t index = 0; index < set.size(); ++index) {
    all[index] = set.name(index);
  }
  return all;
}

WrittenRows Encoder::embed(const Context& context, const ImageSource& images, const Destination& out) const {
  const ContextScope scope(context);
  const NewImages input(loaded_->manifest, images);
  const fs::path table = fs::path(out.path).replace_extension(".csv");
  const auto are_ours = [&](const fs::path& /*either*/) { return is_embedding(out.path, table); };
  claim_output(out, {"embed", {".npy"}, are_ours}, input.experiment);
  claim_output({table, out.is_forced}, {"embed", {}, are_ours}, input.experiment);
  const Encoded encoded = loaded_->encode(input);
  write_embedding(out.path, table, encoded);
  return {encoded.features.rows, encoded.features.columns};
}

WrittenRows Encoder::predict(const Context& context, const ImageSource& images,
                             const Destination& out) const {
  const ContextScope scope(context);
  const NewImages input(loaded_->manifest, images);
  claim_output(out, {"predict", {".csv"}, is_prediction_file}, input.experiment);
  const Encoded encoded = loaded_->encode(input);
  const ClassScores scores = loaded_->classify(input, encoded.features);
  const Classifier& saved = *loaded_->classifier;
  const Classes classes{saved.classes, std::ssize(saved.classes), saved.head.is_multi_label};
  write_predictions(out.path, *encoded.images, class_columns(encoded.images, classes, scores));
  return {encoded.features.rows, classes.known};
}

}  // namespace sidelight
