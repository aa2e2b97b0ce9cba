#include "experiment/experiment.hpp"

#include <fmt/format.h>

#include <sidelight/limits.hpp>

#include <bit>

#include "base/text.hpp"
#include "experiment/memory_limit.hpp"
#include "experiment/migration.hpp"

namespace sidelight {
namespace {

/// Reads the keys outside any table. It also refuses unknown tables now, so that a misspelt one is reported
/// as that, and not later as a missing key.
uint64_t read_top_level(Settings& settings) {
  // Loading the manifest has already followed these keys.
  settings.describe("extends", "", {.help = {"Another manifest to start from", "none"}});
  settings.describe("row", "",
                    {.help = {"Which of the tables `[rows.NAME]` applies", "none; `sweep` runs each"}});
  settings.describe("scale", "full",
                    {.limits = sl::one_of({"full", "shrunk"}),
                     .help = "With \"shrunk\", the keys under `[shrunk]` replace the others"});
  if (const auto format = settings.get(
          "format", run_format, "The version of a run folder's layout. A run writes it", sl::at_least(1));
      format > run_format) {
    settings.refuse("format",
                    fmt::format("is {}, but this version of Sidelight reads formats up to {}; upgrade it",
                                format, run_format));
  }
  settings.get<std::string>("version", release_of(settings.manifest()),
                            {"The release whose defaults a run began with. A run writes it", "this release"});
  const auto seed = settings.get<int64_t>(
      "seed", 0, "Decides the starting weights, the order of the images and the augmentations",
      sl::at_least(0));
  for (const char* name : manifest_tables) {
    settings.declare(name);
  }
  settings.refuse_unknown_keys_in("");
  return seed;
}

/// A small set learns more from many steps than from large ones.
int64_t usual_batch_size(int64_t main_images) {
  constexpr uint64_t steps_per_epoch = 32;
  const auto rows = static_cast<int64_t>(std::bit_floor(main_images / steps_per_epoch));
  return std::clamp<int64_t>(main_images, 2, std::clamp<int64_t>(rows, 32, 256));
}

BatchLayout read_batch(Settings& settings, const DataSets& data) {
  int64_t usual_rows = 256;
  if (settings.find("train.batch_size") == nullptr) {
    if (const auto main = data.open_if_present("main")) {
      usual_rows = usual_batch_size(main->size());
    }
  }
  const auto rows = settings.get(
      "train.batch_size", usual_rows,
      {"Over all ranks, side rows included", "a 32nd of the main set, down to a power of two from 32 to 256"},
      sl::between(2, 1 << 20));
  const int64_t side_rows = std::llround(data.side_ratio() * static_cast<double>(rows));
  if (data.side_ratio() > 0 && (side_rows == 0 || side_rows == rows)) {
    settings.refuse(
        "data.side.ratio",
        fmt::format("is {}, which leaves no {} row in a batch of {}; change it or train.batch_size",
                    data.side_ratio(), side_rows == 0 ? "side" : "main", rows));
  }
  return {.main_rows = rows - side_rows, .side_rows = side_rows};
}

TrainSettings read_train(Settings& settings, const BatchLayout& batch) {
  settings.discard_older("train", "epochs", {"steps"});
  return {
      .epochs = settings.get<int64_t>(
          "train.epochs", continues_from_weights(settings) ? usual_pretrained_epochs : 100,
          {"Shuffled passes over the main set, less the images that do not fill a batch",
           "100; 10 from pretrained weights"},
          sl::between(1, 1e7)),
      .steps = settings.get<int64_t>("train.steps", 0,
                                     "The run's length in steps, in place of `epochs`; 0 to follow those",
                                     sl::between(0, 1e12)),
      .batch = batch,
      .precision = settings.get<std::string>("train.precision", "auto",
                                             "\"auto\" is bf16 where the device has it, unless a CPU trains "
                                             "a tiny encoder. f64 needs `--device reference`",
                                             sl::one_of({"auto", "f32", "bf16", "f64"})),
      .checkpoint_steps = settings.get<int64_t>(
          "train.checkpoint_steps", 5000, "A checkpoint is written after this many steps", sl::at_least(1)),
      .checkpoint_seconds = settings.get("train.checkpoint_seconds", 300.0,
                                         "Or after this long, if that is sooner", sl::above(0)),
      .cache_bytes = static_cast<size_t>(settings.get<int64_t>(
                         "train.cache_mib", 2048, "A main or side set with more pixels than this streams",
                         sl::between(0, 1 << 24)))
                     << 20U,
      .memory_limit = read_memory_limit(settings)};
}

/// The count is a key of the manifest, so that a finished run can be opened without its main set.
int64_t read_class_count(Settings& settings, const DataSets& data) {
  const std::string key = "data.main.class_count";
  const ManifestEntry* given = settings.find(key);
  for (const char* source : {"data.main.path", "data.main.dataset"}) {
    if (given != nullptr && settings.find(source) != nullptr && settings.find(source)->layer > given->layer) {
      settings.discard(key);
      given = nullptr;
    }
  }
  const auto main = given == nullptr ? data.open_if_present("main") : nullptr;
  return settings.get(key, std::max<int64_t>(main ? std::ssize(main->classes()) : 0, 2),
                      {"The classes of a method that trains on labels. A run writes it", "counted"},
                      sl::between(2, 1 << 20));
}

/// A CPU gains nothing on a tiny encoder, and the first release's runs go on in f32 there, as they began.
bool is_bf16_faster(const Experiment& experiment, const Backend& backend) {
  constexpr int64_t least_numbers = 1 << 18;
  int64_t numbers = 0;
  for (const StateDeclaration& state : experiment.model.encoder_states()) {
    numbers += element_count(state.shape);
  }
  // Ranks on different processors must agree.
  const bool do_all_have_it = backend.ranks().least(backend.computes_in(DType::bf16) ? 1 : 0) == 1;
  return do_all_have_it &&
         (backend.is_gpu() || (backend.name() == "cpu" && numbers >= least_numbers &&
                               release_of(experiment.settings().manifest()) != first_release));
}

}  // namespace

Experiment::Experiment(Manifest manifest, WeightsUse weights_use)
    : settings_(migrated(std::move(manifest))),
      registry_(PluginRegistry::default_folders()),
      seed(read_top_level(settings_)),
      weights(settings_, weights_use),
      data(settings_, weights.input_size()),
      model(settings_, registry_, model_inputs(weights_use)),
      train(read_train(settings_, batch())),
      sample_weights(settings_),
      normalisation(settings_, data.shape(), weights),
      pretrained(read_pretrained(settings_, model, train.epochs, weights.know(data.shape()))),
      views(read_components_and_views()),
      sources(settings_, data, components_, views, train.batch.rows()),
      optimiser(
          with_pretrained_groups(read_optimiser(settings_, model.states()), pretrained, model.states())),
      evaluations(read_evaluations(settings_, data)),
      monitor(read_monitor(settings_, train.epochs)),
      kept(read_kept(settings_, evaluations, monitor)),
      start(settings_, model, weights_use),
      lens(read_lens(settings_, data)) {
  if (teacher_ == nullptr && settings_.find("teacher") != nullptr) {
    settings_.refuse("teacher",
                     "is given, but the method learns from none; remove it, or change method.plugin");
  }
  settings_.refuse_unknown_keys();
}

const BatchLayout& Experiment::batch() {
  if (!batch_) {
    batch_ = read_batch(settings_, data);
  }
  return *batch_;
}

ModelInputs Experiment::model_inputs(WeightsUse weights_use) {
  const FactSource facts = std::bind_front(&Experiment::fact_for_plugins, this);
  return {.facts = facts,
          .weights = weights.fit_to(settings_, data.channel_names()),
          .view_shapes = std::bind_front(&Experiment::view_shapes, this),
          .lora = read_lora(settings_, weights.know(data.shape())),
          .open_teacher = [this, facts, weights_use] {
            const WeightsUse use =
                weights_use == WeightsUse::only_of_encoder ? WeightsUse::none : weights_use;
            teacher_ = FrozenTeacher::open(settings_, registry_, data, facts, use);
            return teacher_->network();
          }};
}

std::optional<sl::Value> Experiment::fact_for_plugins(const std::string& name) {
  if (name == "classes") {
    return class_count_ = read_class_count(settings_, data);
  }
  if (name == "main_images") {
    const auto main = data.open_if_present("main");
    return main ? main->size() : 0;
  }
  if (name == "optimiser_name") {
    return optimiser_name(settings_);
  }
  if (name == "main_rows" || name == "side_rows") {
    return name == "main_rows" ? batch().main_rows : batch().side_rows;
  }
  const ImageShape shape = data.shape();
  Attributes facts{{"channels", shape.channels}, {"image_size", Integers{shape.height, shape.width}}};
  if (name.starts_with("component_")) {
    if (!components_) {
      components_.emplace(settings_, data);
    }
    embeds_components_ = true;
    std::vector<std::string> names;
    Integers channels;
    for (const Component& component : components_->list()) {
      names.push_back(component.name);
      channels.push_back(component.shape.channels);
    }
    facts = {{"component_names", sl::Texts(names)}, {"component_channels", channels}};
  }
  return facts.contains(name) ? std::optional(facts.at(name)) : std::nullopt;
}

std::vector<View> Experiment::read_components_and_views() {
  if (!components_ && settings_.find("components") != nullptr) {
    int64_t count = 0;
    for (const ViewDeclaration& view : model.views()) {
      count += view.kind.count;
    }
    components_.emplace(settings_, data).need_positive(count);
  }
  return read_views(settings_, model.views(), source_shapes(data.shape(), components_), positive());
}

std::vector<Shape> Experiment::view_shapes(const std::vector<ViewDeclaration>& declared) {
  // This reads a copy of the settings. The real ones are read after all plugins have suggested defaults.
  Settings settings = settings_;
  const SourceShapes images = source_shapes(data.shape(), components_);
  std::vector<Shape> shapes;
  for (const View& view : read_views(settings, declared, images, /*positive=*/nullptr)) {
    shapes.push_back({batch().rows(), view.height, view.width, images.at(view.component).channels});
  }
  return shapes;
}

Manifest Experiment::written_out() const {
  return parse_manifest(format_manifest(settings_.resolved()), "the manifest as written out");
}

std::set<std::string> Experiment::trained_sets() const {
  if (!model.has_method()) {
    return {};
  }
  return train.batch.side_rows > 0 ? std::set<std::string>{"main", "side"} : std::set<std::string>{"main"};
}

std::set<std::string> Experiment::used_sets() const {
  std::set<std::string> names{"main"};
  if (uses_side_set()) {
    names.insert("side");
  }
  for (const EvaluationSettings& evaluation : evaluations) {
    names.merge(evaluation.sets());
  }
  return names;
}

std::set<std::string> Experiment::partner_sets() const {
  return components_ ? components_->used_sets() : std::set<std::string>();
}

bool Experiment::is_only_for_evaluation(const std::string& key) const {
  const std::vector<std::string> parts = split(key, '.');
  if (parts[0] == "data" && parts.size() > 1) {
    // A side set without rows in the batch serves only the lens. Its ratio always bears on training.
    const bool trains_on_it =
        parts[1] == "main" || (parts[1] == "side" && (train.batch.side_rows > 0 || parts.back() == "ratio"));
    return !trains_on_it && !partner_sets().contains(parts[1]);
  }
  return parts[0] == "eval" || parts[0] == "lens" || parts[0] == "monitor" || parts[0] == "sweep";
}

Compute Experiment::compute_on(Backend& backend, int threads, bool has_begun) const {
  const bool wants_bf16 =
      train.precision == "bf16" || (train.precision == "auto" && is_bf16_faster(*this, backend));
  const bool needs_bf16 = train.precision == "bf16" && !has_begun;
  const bool is_bf16 = needs_bf16 || (wants_bf16 && backend.computes_in(DType::bf16));
  const auto memory = static_cast<int64_t>(memory_for_a_step(backend, train.memory_limit));
  const Compute compute{.backend = backend,
                        .real = train.precision == "f64" ? DType::f64 : DType::f32,
                        .threads = threads,
                        .activations = is_bf16 ? DType::bf16 : DType::f32,
                        .memory_limit = static_cast<size_t>(backend.ranks().least(memory))};
  if (!backend.computes_in(compute.real) || !backend.computes_in(compute.activations)) {
    settings_.refuse("train.precision", fmt::format("is {}, which the {} backend does not have on {}; use {}",
                                                    train.precision, backend.name(), backend.hardware(),
                                                    has_begun ? "--device reference" : R"("auto" or "f32")"));
  }
  return compute;
}

void Experiment::initialise(StateStore& states, DType real) const {
  for (const StateDeclaration& state : model.states()) {
    states.write(state.name, start.value_of(state, seed, real));
  }
  initialise_teacher(states, real);
}

void Experiment::initialise_teacher(StateStore& states, DType real) const {
  if (teacher_ != nullptr) {
    teacher_->initialise(states, seed, real);
  }
}

}  // namespace sidelight
