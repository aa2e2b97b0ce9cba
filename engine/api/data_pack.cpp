#include <algorithm>

#include "api/data.hpp"
#include "api/detail/manifests.hpp"
#include "api/detail/outputs.hpp"
#include "base/context.hpp"
#include "base/text.hpp"
#include "data/rows/pack.hpp"
#include "experiment/pack_origin.hpp"
#include "train/run_lock.hpp"

namespace sidelight {
namespace {

constexpr std::string_view packed_manifest_start =
    "# Written by `sidelight data pack`: the same run, on packs.\n";

bool is_packed_manifest(const fs::path& file) {
  return read_file(file).starts_with(packed_manifest_start);
}

ChannelNames packed_names(const DataSets& data) {
  const Integers& indices = data.source("main").channels.indices;
  return indices.empty() ? data.channel_names() : names_for_indices(indices);
}

void pack_set(const Settings& settings, const DataSets& data, const std::string& name, ImageShape shape,
              const fs::path& file, int threads) {
  const DataSource& source = data.source(name);
  UnreadableImages images = data.unreadable_at(name, shape);
  remark("Packing {} images at {} ({})", images.set().size(), describe_shape(shape),
         format_bytes(images.set().size() * shape.bytes()));
  const int64_t count = write_pack(file, images, packed_names(data), source.rows()->table, threads,
                                   describe_origin(settings, data, name, shape));
  for (const auto& [index, reason] : images.reasons()) {
    remark("warning: left out: {}", reason);
  }
  say("Wrote {} images to {}", count, file.string());
}

/// The keys that the user gave, but for those that made the packed sets, which a pack has already been
/// through.
KeyValues keys_on_packs(const Experiment& experiment, const std::set<std::string>& packed) {
  const std::set<std::string> kept{"size",      "resize", "samples", "ratio",
                                   "normalise", "mean",   "std",     "percentiles"};
  const Settings& settings = experiment.settings();
  const DataSets& data = experiment.data;
  KeyValues values;
  for (const std::string& name : packed) {
    values.emplace_back("data." + name + ".path", name + ".pack");
  }
  for (const auto& [key, value] : settings.resolved()) {
    const bool is_packed = std::ranges::any_of(
        packed, [&](const std::string& name) { return key.starts_with("data." + name + "."); });
    const bool is_shared =
        key.starts_with("views.") && settings.find(key_in("views", name_of(key))) != nullptr;
    // An inherited key would be a typed one here, and so refused if it is idle.
    const bool is_given =
        (settings.find(key) != nullptr || is_shared || name_of(key).empty()) && !settings.is_idle(key);
    // A table that the user wrote stays, even an empty one, and so does the format of all sets.
    const bool is_format = key == "data.main.size" || key == "data.main.samples";
    if (is_format ||
        (is_given && (!is_packed || (kept.contains(name_of(key)) && table_of(table_of(key)) == "data")))) {
      values.emplace_back(key, value);
    } else if (table_of(table_of(key)) == "components" && settings.find(table_of(key)) != nullptr) {
      values.emplace_back(table_of(key) + ".", false);
    }
  }
  if (experiment.sources.are_enlarged() &&
      std::ranges::count(values, "views.source_scale", &KeyValues::value_type::first) == 0) {
    values.emplace_back("views.source_scale", experiment.sources.scale());
  }
  if (packed.contains("main")) {
    values.emplace_back("data.main.channels", packed_names(data).empty() ? sl::Value(data.shape().channels)
                                                                         : sl::Texts(packed_names(data)));
  }
  return values;
}

void pack_manifest(Manifest manifest, const Destination& out, int threads) {
  const fs::path& folder = out.path;
  const Experiment experiment(std::move(manifest), WeightsUse::if_available);
  std::set<std::string> packed = experiment.used_sets();
  std::erase_if(packed,
                [&](const std::string& name) { return !experiment.data.source(name).dataset.empty(); });
  if (packed.empty()) {
    experiment.settings().refuse("data",
                                 "has only named sets, which need no decoding; there is nothing to pack");
  }
  // The packs and their manifest belong together.
  const RunLock lock(folder);
  const fs::path file = folder / "manifest.toml";
  claim_output({file, out.is_forced}, {"data pack", {}, is_packed_manifest}, experiment);
  for (const std::string& name : packed) {
    claim_output({folder / (name + ".pack"), out.is_forced}, {"data pack", {}, is_pack}, experiment);
    experiment.data.open(name);
    warn_of_each(experiment.data.check(name));
  }
  // All at the size that crops are cut from, so that copies in two sets stay alike.
  for (const std::string& name : packed) {
    pack_set(experiment.settings(), experiment.data, name, experiment.sources.at(""),
             folder / (name + ".pack"), threads);
  }
  write_file_atomically(
      file, std::string(packed_manifest_start) + format_manifest(keys_on_packs(experiment, packed)));
  say("Wrote {}, which trains on them", file.string());
}

void pack_path(Manifest manifest, const Destination& out, int threads) {
  Settings settings(std::move(manifest));
  const DataSets data(settings);
  settings.refuse_unknown_keys();
  claim_output(out, {"data pack", {}, is_pack}, settings, data);
  warn_of_each(data.check("main"));
  pack_set(settings, data, "main", data.shape(), out.path, threads);
}

}  // namespace

void pack_data(const Context& context, const ManifestSource& given, const Destination& out) {
  const ContextScope scope(context);
  Manifest manifest = manifest_at(given.file, given.overrides);
  // So that an interrupted pack, which may be large, is removed.
  begin_stoppable_work();
  try {
    (is_manifest_file(given.file) ? pack_manifest : pack_path)(std::move(manifest), out, context.threads);
  } catch (const Interrupted&) {
    throw Error("packing was stopped; the unfinished pack was removed");
  }
}

}  // namespace sidelight
