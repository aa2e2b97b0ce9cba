#include "experiment/frozen_teacher.hpp"

#include <fmt/format.h>
#include <sidelight/resizing.hpp>
#include <sidelight/selection.hpp>

#include <regex>

#include "base/run_marks.hpp"
#include "experiment/normalisation.hpp"
#include "fetch/sha256.hpp"
#include "lens/lens_file.hpp"

namespace sidelight {
namespace {

Manifest as_encoder_table(Settings& settings) {
  settings.describe("teacher.weights", "",
                    {.help = {"A run's folder, or whatever `encoder.weights` takes. The other keys of "
                              "[encoder] go with it here too",
                              "required"}});
  if (settings.find("teacher.weights") == nullptr && settings.find("teacher.plugin") == nullptr) {
    settings.refuse("teacher.weights",
                    "is required, since the method learns from a teacher; give a run's folder, a file of "
                    "weights or a model's name");
  }
  Manifest own = parse_manifest("encoder.weights = ''", settings.manifest().name);
  own.is_swept = settings.manifest().is_swept;
  for (const auto& [key, entry] : settings.manifest().entries) {
    const bool is_of_encoder =
        key != "teacher.image_size" && key != "teacher.lens" && key != "teacher.lens_revision";
    if (key == "format") {
      own.entries[key] = entry;
    } else if (key == "teacher" || (table_of(key) == "teacher" && is_of_encoder)) {
      own.entries["encoder" + key.substr(std::string_view("teacher").size())] = entry;
    }
  }
  apply_overrides(own, {"version='" SIDELIGHT_VERSION "'"});
  return own;
}

}  // namespace

std::unique_ptr<FrozenTeacher> FrozenTeacher::open(Settings& settings, const PluginRegistry& registry,
                                                   const DataSets& data, const FactSource& facts,
                                                   WeightsUse use) {
  try {
    return std::make_unique<FrozenTeacher>(settings, registry, data, facts, use);
  } catch (const InputError& refusal) {
    const std::regex key_of_encoder(R"((^|[ `'"])encoder\.(?=[a-z_]+([ ,;:`'"]|$)))");
    throw InputError("{}", std::regex_replace(refusal.what(), key_of_encoder, "$1teacher."));
  }
}

FrozenTeacher::FrozenTeacher(Settings& settings, const PluginRegistry& registry, const DataSets& data,
                             const FactSource& facts, WeightsUse use)
    : own_settings_(as_encoder_table(settings)), weights_(own_settings_, use) {
  const ImageShape shape = data.shape();
  const Integers usual = weights_.input_size().value_or(Integers{shape.height, shape.width});
  size_ =
      read_size(settings, "teacher.image_size", {.height = usual[0], .width = usual[1]},
                {"Each view is resized to this for the teacher", "the weights' own, or `data.main.size`"});
  const auto own_facts = [facts, size = size_](const std::string& name) {
    return name == "image_size" ? std::optional<sl::Value>(size) : facts(name);
  };
  model_.emplace(own_settings_, registry,
                 ModelInputs{own_facts, weights_.fit_to(own_settings_, data.channel_names())});
  statistics_ = weights_.normalisation(shape);
  own_settings_.refuse_unknown_keys_in("encoder");
  for (const auto& [key, value] : own_settings_.resolved()) {
    settings.declare(key_in("teacher", name_of(key)));
    settings.record(key_in("teacher", name_of(key)), value);
  }
  find_lens(settings);

  Tracer tracer(DType::f32);
  const Outputs outputs =
      trace_prepared(tracer, tracer.input("images", Shape{1, size_[0], size_[1], shape.channels}));
  facts_ = {{"width", outputs.at("features")[0].size(1)},
            {"token_width", outputs.at("map")[0].size(3)},
            {"patch", 0}};
  if (!lens_file_.empty()) {
    lens_ = read_lens_file(lens_file_, tracer.graph());
  }
}

void FrozenTeacher::find_lens(Settings& settings) {
  // Without the weights, the manifest of a run says what they had.
  const bool is_open = weights_.stored() != nullptr;
  const fs::path weights = is_open ? weights_.stored()->file : "";
  const fs::path file = weights.parent_path() / run_lens_name;
  const bool is_run = weights.filename() == run_encoder_name && holds_run(weights.parent_path());
  if (is_run && !fs::exists(weights.parent_path() / run_results_name)) {
    settings.refuse("teacher.weights", "is a run that is not finished; finish it with `train` first");
  }
  const bool is_there = is_run && fs::exists(file);
  has_lens_ = settings.get("teacher.lens", is_there,
                           {"Whether it teaches through its run's lens", "true if it has one"});
  if (has_lens_ && is_open && !is_there) {
    settings.refuse(
        "teacher.lens",
        "is true, but teacher.weights is no run with a lens; make one with `sidelight fit --side`");
  }
  const std::string key = "teacher.lens_revision";
  settings.get_if_given<std::string>(key, "", {"The SHA-256 of that lens. A run writes it", "computed"});
  if (has_lens_ && is_open) {
    lens_file_ = file;
    has_finder_ = has_finder(file);
    settings.record(key, sha256_of(read_file(file)));
  }
}

std::string FrozenTeacher::describe() const {
  const std::string source = weights_.stored() != nullptr ? weights_.stored()->file
                             : weights_.absence().empty() ? "random weights"
                                                          : "absent: " + weights_.absence();
  return fmt::format("{}; at {}x{}, {} a lens", source, size_[0], size_[1],
                     has_lens_ ? "through" : "without");
}

FrozenNetwork FrozenTeacher::network() const {
  return {facts_, std::bind_front(&FrozenTeacher::trace, this)};
}

FrozenTeacher::Outputs FrozenTeacher::trace(Tracer& tracer, const Tensor& view) const {
  const std::string outer_path = tracer.path();
  const bool was_in_layer = tracer.is_in_layer();
  tracer.set_path("the teacher's view");
  Tensor images = resize(stop_gradient(view), size_[0], size_[1]);
  if (statistics_) {
    const auto numbers = [&](const Numbers& values) { return constant(view, {view.size(3)}, values); };
    const NormalisationTensors student(tracer, view.size(3), "", /*is_clipped=*/false);
    const Tensor deviation = numbers(statistics_->deviation);
    const Tensor mean = numbers(statistics_->mean);
    images = images * (student.deviation / deviation) + (student.mean - mean) / deviation;
    if (!statistics_->low.empty()) {
      images = minimum(maximum(images, (numbers(statistics_->low) - mean) / deviation),
                       (numbers(statistics_->high) - mean) / deviation);
    }
  }
  tracer.prefix = teacher_prefix;
  Outputs outputs = trace_prepared(tracer, images);
  tracer.prefix.clear();
  tracer.set_path(outer_path);
  tracer.set_in_layer(was_in_layer);
  return outputs;
}

FrozenTeacher::Outputs FrozenTeacher::trace_prepared(Tracer& tracer, const Tensor& images) const {
  const Levels levels = trace_levels(tracer, *model_, images, Model::Mode::evaluation);
  const auto on_grid = [&](const Tensor& patches) {
    return Tensors{reshape(patches, {images.size(0), levels.grid[0], levels.grid[1], -1})};
  };
  const int64_t patches = levels.patches.size(1);
  if (!has_lens_) {
    return {{"features", {levels.features}},
            {"map", on_grid(split_columns(levels.patches, levels.widths).back())},
            {"heat", on_grid(broadcast(full(images, {}, 1), {images.size(0), patches}))}};
  }
  const LensTrace lens(tracer, levels, has_finder_);
  return {{"features", {lens.features}},
          {"map", on_grid(lens.patches())},
          {"heat", on_grid(lens.weights() * static_cast<double>(patches))}};
}

void FrozenTeacher::initialise(StateStore& states, uint64_t seed, DType real) const {
  const std::string prefix(teacher_prefix);
  for (StateDeclaration state : model_->states()) {
    // Else a teacher without weights would start as a student of its shape does.
    state.original = prefix + state.name;
    states.write(state.original, state.initial_value(seed, real));
  }
  for (const auto& [name, value] : lens_) {
    states.write(prefix + name, value.converted_to(real));
  }
}

}  // namespace sidelight
