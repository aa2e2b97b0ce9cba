#include "train/checkpoint.hpp"

#include <algorithm>
#include <charconv>

#include "plugin/encoder_choice.hpp"
#include "train/checksum.hpp"

namespace sidelight {
namespace {

constexpr int64_t checkpoint_format = 1;
constexpr int64_t encoder_format = 1;

const std::string& field(const SafetensorsReader& reader, const std::string& name) {
  const auto found = reader.metadata().find(name);
  if (found == reader.metadata().end()) {
    throw DamagedCheckpoint("{} is not a Sidelight checkpoint: it has no '{}'", reader.file().string(), name);
  }
  return found->second;
}

template <typename Number>
Number number_field(const SafetensorsReader& reader, const std::string& name) {
  const std::string& text = field(reader, name);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size() || number < 0) {
    throw DamagedCheckpoint("{} is damaged: its '{}' is '{}'", reader.file().string(), name, text);
  }
  return number;
}

/// A file that cannot be read now may be whole, so it is not given up as damaged.
bool is_intact(const fs::path& file) {
  if (!fs::exists(file)) {
    throw DamagedCheckpoint("{} is missing", file.string());
  }
  try {
    return matches_checksum(file);
  } catch (const Error& failure) {
    throw Error("{}. Try again, or remove it to do without it", failure.what());
  }
}

SafetensorsReader read_header(const fs::path& file) {
  try {
    return SafetensorsReader(file);
  } catch (const InputError& reason) {
    throw DamagedCheckpoint("{}", reason.what());
  }
}

}  // namespace

void write_checkpoint(const fs::path& file, const StateStore& states, const RunPosition& position) {
  Metadata metadata{{"format_version", format_value(checkpoint_format)},
                    {"step", format_value(position.step)},
                    {"total_steps", format_value(position.total_steps)},
                    {"seconds", format_value(position.seconds)},
                    blank_checksum()};
  if (position.earlier_updates > 0) {
    metadata["earlier_updates"] = format_value(position.earlier_updates);
  }
  TensorTypes types = states.types();
  std::erase_if(types, [](const auto& named) { return named.first.starts_with(teacher_prefix); });
  write_safetensors(file, types, metadata, [&](const std::string& name) {
    HostTensor value = states.read(name);
    if (!value.is_finite()) {
      throw Diverged("the state {} is not finite", name);
    }
    return value;
  });
  fill_in_checksum(file);
}

Checkpoint::Checkpoint(const fs::path& file) : is_intact_(is_intact(file)), reader_(read_header(file)) {
  const auto format = number_field<int64_t>(reader_, "format_version");
  // Damage can raise the format too. A later one that is checked in another way must not have this entry.
  const bool has_checksum =
      format <= checkpoint_format || reader_.metadata().contains(blank_checksum().first);
  if (has_checksum && !is_intact_) {
    throw DamagedCheckpoint("{} is damaged: it does not match its checksum", file.string());
  }
  if (format > checkpoint_format) {
    throw InputError("{} has format {}, but this version of Sidelight reads formats up to {}; upgrade it",
                     file.string(), format, checkpoint_format);
  }
  position_ = {.step = number_field<int64_t>(reader_, "step"),
               .total_steps = number_field<int64_t>(reader_, "total_steps"),
               .seconds = number_field<double>(reader_, "seconds")};
  if (reader_.metadata().contains("earlier_updates")) {
    position_.earlier_updates = number_field<int64_t>(reader_, "earlier_updates");
  }
}

void Checkpoint::load(const std::string& name, const TensorType& type, StateStore& states) const {
  const HostTensor value = reader_.read(name);
  if (value.type() != type) {
    throw InputError("{} holds {} as {} {}, but the manifest and its plugins make it {} {}",
                     reader_.file().string(), name, name_of(value.type().dtype), format_shape(value.shape()),
                     name_of(type.dtype), format_shape(type.shape));
  }
  states.write(name, value);
}

void Checkpoint::load_model(const Experiment& experiment, DType real, StateStore& states) const {
  for (const StateDeclaration& state : experiment.model.states()) {
    load(state.name, {real, state.shape}, states);
  }
  for (const std::string& name : experiment.normalisation.states()) {
    load(name, {real, {experiment.data.shape().channels}}, states);
  }
}

bool Checkpoint::has_missing(const Graph& graph, const StateStore& states) const {
  return std::ranges::all_of(graph.states, [&](const auto& named) {
    const auto stored = reader_.types().find(named.first);
    return states.contains(named.first) ||
           (stored != reader_.types().end() && stored->second == graph.types[named.second.before]);
  });
}

void Checkpoint::load_missing(const Graph& graph, StateStore& states) const {
  for (const auto& [name, use] : graph.states) {
    if (!states.contains(name)) {
      load(name, graph.types[use.before], states);
    }
  }
}

void write_encoder(const fs::path& file, const Experiment& experiment, const StateStore& states, int64_t step,
                   const EncoderChanges& changes) {
  const std::vector<StateDeclaration> encoder = experiment.model.encoder_states();
  std::map<std::string, const StateDeclaration*> exported;
  TensorTypes types;
  for (const StateDeclaration& state : encoder) {
    if (!state.is_adapter) {
      const std::string name = state.original.substr(experiment.model.encoder_path().size() + 1);
      exported[name] = &state;
      types[name] = {DType::f32, state.shape};
    }
  }
  for (const auto& [name, value] : changes.states) {
    types[name] = {DType::f32, value.shape()};
  }
  const ViewSettings& view = experiment.views[0];
  const ChannelStatistics statistics = read_normalisation(states);
  // Hugging Face's loaders insist on `format`, and "pt" says that the layouts are PyTorch's.
  Metadata metadata{{"format", "pt"},
                    {"format_version", format_value(encoder_format)},
                    {"step", format_value(step)},
                    {"size", format_value(Integers{view.height, view.width})},
                    {"mean", format_value(statistics.mean)},
                    {"std", format_value(statistics.deviation)}};
  if (!statistics.low.empty()) {
    metadata.insert({{"low", format_value(statistics.low)}, {"high", format_value(statistics.high)}});
  }
  if (!experiment.data.shape().is_picture()) {
    metadata["measurements"] = "true";
  }
  if (experiment.data.framing() != Framing::stretch) {
    metadata["resize"] = format_value(experiment.data.framing() == Framing::pad ? "pad" : "crop");
  }
  if (!experiment.data.channel_names().empty()) {
    metadata["channels"] = format_value(sl::Texts(experiment.data.channel_names()));
  }
  // Shapes do not tell all, such as the heads, to a run that starts from this file.
  for (const auto& [key, value] : experiment.settings().resolved()) {
    if (table_of(key) == "encoder" && !locates_weights(key)) {
      const auto changed = changes.options.find(name_of(key));
      metadata[key] = format_value(changed == changes.options.end() ? value : changed->second);
    }
  }
  write_safetensors(file, types, metadata, [&](const std::string& name) {
    return changes.states.contains(name)
               ? changes.states.at(name)
               : merged_value(*exported.at(name), encoder,
                              [&](const std::string& state) { return states.read(state); });
  });
}

}  // namespace sidelight
