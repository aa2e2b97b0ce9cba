#include "api/encoder.hpp"

#include <algorithm>
#include <cmath>

#include "api/detail/loaded_encoder.hpp"
#include "api/detail/manifests.hpp"
#include "api/detail/scoring.hpp"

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

Encoder::Encoder(const Context& context, const Run& run, const std::optional<std::string>& classifier) {
  const ContextScope scope(context);
  const RunFolder folder{run.folder()};
  Settings stored(folder.read_manifest());
  const bool has_only_lens = stored.find("lens") != nullptr && stored.tables_in("eval").empty();
  std::optional<Classifier> saved = classifier && !(classifier->empty() && has_only_lens)
                                        ? std::optional(load_classifier(folder, *classifier))
                                        : std::nullopt;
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
  const Matrix features = loaded_->encode(input, {"features"}).at("features");
  return with_unreadable_rows([&](int64_t row) { return features.row(row); }, features.columns,
                              input.reader());
}

ImageRows Encoder::predict(const Context& context, const ImageSource& images) const {
  const ContextScope scope(context);
  const NewImages input(loaded_->manifest, images);
  const ClassScores scores = loaded_->classify(input, loaded_->encode(input, {loaded_->classifier_input()}));
  return with_unreadable_rows([&](int64_t row) { return scores[row]; },
                              std::ssize(loaded_->classifier->classes), input.reader());
}

ImageRows Encoder::unlike_side(const Context& context, const ImageSource& images) const {
  const ContextScope scope(context);
  if (!loaded_->session.experiment.lens) {
    throw InputError(
        "unlike_side needs a run with a lens; make one with `fit`, or add [lens] to the manifest");
  }
  const NewImages input(loaded_->manifest, images);
  const Matrix scores = loaded_->encode(input, {"unlike_side"}).at("unlike_side");
  return with_unreadable_rows([&](int64_t row) { return scores.row(row); }, 1, input.reader());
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

}  // namespace sidelight
