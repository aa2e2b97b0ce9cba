#include "lens/lens_file.hpp"

#include "base/error.hpp"
#include "formats/safetensors.hpp"

namespace sidelight {
namespace {

constexpr const char* lens_format = "1";

}  // namespace

void write_lens(const fs::path& file, const Lens& lens) {
  TensorTypes types;
  for (const auto& [name, value] : lens) {
    types[name] = value.type();
  }
  write_safetensors(file, types, {{"format_version", lens_format}},
                    [&](const std::string& name) { return lens.at(name); });
}

bool has_finder(const fs::path& lens_file) {
  return SafetensorsReader(lens_file).types().contains(finder_parameters(1)[0].name);
}

Lens read_lens_file(const fs::path& file, const Graph& features) {
  const SafetensorsReader reader(file);
  const auto format = reader.metadata().find("format_version");
  if (format != reader.metadata().end() && format->second != lens_format) {
    throw InputError("{} has format {}, but this version of Sidelight reads formats up to {}; upgrade it",
                     file.string(), format->second, lens_format);
  }
  Lens lens;
  for (const auto& [name, use] : features.states) {
    if (!name.starts_with("engine.lens.")) {
      continue;
    }
    lens[name] = reader.types().contains(name) ? reader.read(name) : HostTensor();
    if (lens[name].shape() != features.types[use.before].shape || !lens[name].is_finite()) {
      throw InputError("{} is damaged, or is not this run's lens: see its {}; `sidelight eval` fits it anew",
                       file.string(), name);
    }
  }
  return lens;
}

}  // namespace sidelight
