#include "train/provenance.hpp"

#include <nlohmann/json.hpp>

#include "base/context.hpp"
#include "base/text.hpp"
#include "fetch/sha256.hpp"

namespace sidelight {
namespace {

using Sitting = nlohmann::ordered_json;

/// Lines that are damaged are passed over.
std::vector<Sitting> read_sittings(const fs::path& file) {
  std::vector<Sitting> sittings;
  for (const std::string& line : split(fs::exists(file) ? read_file(file) : "", '\n')) {
    Sitting sitting = Sitting::parse(line, nullptr, /*allow_exceptions=*/false);
    if (sitting.is_object() && sitting["step"].is_number_integer() && sitting["plugins"].is_object()) {
      sittings.push_back(std::move(sitting));
    }
  }
  return sittings;
}

Sitting plugin_hashes(const Experiment& experiment) {
  Sitting hashes;
  for (const auto& [name, file] : experiment.plugin_files()) {
    hashes[name] = sha256_of(read_file(file));
  }
  return hashes;
}

void warn_of_rebuilt(Sitting last, const Sitting& hashes, const Experiment& experiment,
                     const std::string& consequence) {
  for (const auto& [name, file] : experiment.plugin_files()) {
    if (last["plugins"].contains(name) && last["plugins"][name] != hashes[name]) {
      remark("warning: the {} ({}) has been rebuilt since this run last trained. {}", name, file.string(),
             consequence);
    }
  }
}

void warn_of_changes(Sitting last, const Sitting& now, const Experiment& experiment, const RunFolder& run) {
  warn_of_rebuilt(last, now["plugins"], experiment,
                  fmt::format("If it now computes something else, the run mixes the two; {} records both",
                              run.provenance().string()));
  if (last["parts"] != now["parts"]) {
    remark("The batch ran in {} part(s) before, so the rounding now differs", last["parts"].dump());
  }
}

}  // namespace

void record_provenance(const RunFolder& run, const Experiment& experiment, const Compute& compute,
                       const Plan& step, int64_t first_step) {
  Sitting now{{"step", first_step},
              {"version", SIDELIGHT_VERSION},
              {"device", compute.backend.name()},
              {"hardware", compute.backend.hardware()},
              {"precision", compute.precision()},
              {"threads", compute.threads},
              {"ranks", compute.backend.ranks().count},
              {"parts", step.parts()}};
  now["sets"]["main"] = experiment.data.open("main")->size();
  if (experiment.data.side_ratio() > 0) {
    now["sets"]["side"] = experiment.data.open("side")->size();
  }
  now["plugins"] = plugin_hashes(experiment);
  std::vector<Sitting> sittings = read_sittings(run.provenance());
  if (!sittings.empty() && first_step > 0) {
    warn_of_changes(sittings.back(), now, experiment, run);
  }
  // Like the log, it loses the steps that are taken again.
  std::erase_if(sittings, [&](const Sitting& sitting) { return sitting["step"] >= first_step; });
  Sitting last = sittings.empty() ? Sitting() : sittings.back();
  last["step"] = first_step;
  if (last != now) {
    sittings.push_back(now);
  }
  std::string text;
  for (const Sitting& sitting : sittings) {
    text += sitting.dump() + "\n";
  }
  write_file_atomically(run.provenance(), text);
}

void warn_of_results_of_older_plugins(const RunFolder& run, const Experiment& experiment) {
  if (const std::vector<Sitting> sittings = read_sittings(run.provenance()); !sittings.empty()) {
    warn_of_rebuilt(sittings.back(), plugin_hashes(experiment), experiment,
                    "These scores are of the old build; choose another --out to try the new one");
  }
}

Provenance read_provenance(const RunFolder& run) {
  Provenance all;
  for (Sitting& sitting : read_sittings(run.provenance())) {
    if (sitting["version"].is_string() && sitting["device"].is_string() && sitting["precision"].is_string()) {
      all.versions.insert(sitting["version"].get<std::string>());
      all.devices.insert(sitting["device"].get<std::string>() + " in " +
                         sitting["precision"].get<std::string>());
    }
    for (const auto& [name, size] : sitting["sets"].items()) {
      if (size.is_number_integer()) {
        all.set_sizes[name] = size;
      }
    }
  }
  return all;
}

}  // namespace sidelight
