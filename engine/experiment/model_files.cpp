#include "experiment/model_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <exception>
#include <fstream>

#include "base/encoding.hpp"
#include "base/run_marks.hpp"
#include "base/work_progress.hpp"
#include "fetch/hub.hpp"
#include "fetch/sha256.hpp"
#include "weights/model_config.hpp"

namespace sidelight {
namespace {

/// The first that a model has is used, whole or as shards.
constexpr std::array model_file_names{"model.safetensors", "pytorch_model.bin"};
constexpr const char* index_ending = ".index.json";

std::string checksum_of(const std::vector<fs::path>& files) {
  std::string piece(size_t{1} << 20U, '\0');
  uint64_t bytes = 0;
  for (const fs::path& file : files) {
    bytes += fs::file_size(file);
  }
  WorkProgress progress("Checking the weights' megabytes", static_cast<int64_t>(bytes / piece.size()));
  Sha256 checksum;
  for (const fs::path& file : files) {
    std::ifstream stream(file, std::ios::binary);
    while (stream.read(piece.data(), std::ssize(piece)).gcount() > 0) {
      checksum.add(std::string_view(piece).substr(0, stream.gcount()));
      progress.advance();
    }
  }
  return checksum.finish();
}

std::vector<fs::path> shards_of(const fs::path& index, const FindCompanion& find) {
  std::set<std::string> names;
  for (const auto& [key, value] : read_model_config(index)) {
    if (key.starts_with("weight_map.") && value.kind() == SL_TEXT) {
      names.insert(value.as<std::string>());
    }
  }
  if (names.empty()) {
    throw InputError("{} lists no shards under `weight_map`; restore it", index.string());
  }
  std::vector<fs::path> shards;
  for (const std::string& name : names) {
    const bool is_beside = names_weights_file(name) && name.find_first_of("/\\") == std::string::npos;
    const std::optional<fs::path> shard = is_beside ? find(name) : std::nullopt;
    if (!shard) {
      throw InputError("{} lists the shard {}, which is not beside it; restore the model's files",
                       index.string(), name);
    }
    shards.push_back(*shard);
  }
  return shards;
}

/// `model` is for errors.
std::vector<fs::path> files_of_model(const std::string& model, const FindCompanion& find) {
  // Without the hub, a name that is not in the cache says nothing of the others.
  std::exception_ptr unreachable;
  const auto find_at_hand = [&](const std::string& name) -> std::optional<fs::path> {
    try {
      return find(name);
    } catch (const MissingWeights&) {
      unreachable = unreachable ? unreachable : std::current_exception();
      return std::nullopt;
    }
  };
  for (const std::string name : model_file_names) {
    if (const std::optional<fs::path> whole = find_at_hand(name)) {
      return {*whole};
    }
    if (const std::optional<fs::path> index = find_at_hand(name + index_ending)) {
      return shards_of(*index, find);
    }
  }
  if (unreachable) {
    std::rethrow_exception(unreachable);
  }
  throw InputError("{} has no {} or {}, whole or as shards; name the file of weights itself", model,
                   model_file_names[0], model_file_names[1]);
}

}  // namespace

bool names_weights_file(const std::string& text) {
  return std::ranges::any_of(std::array{".safetensors", ".pth", ".pt", ".bin", ".ckpt", ".pth.tar"},
                             [&](const char* ending) { return lower_case(text).ends_with(ending); });
}

PretrainedModel open_local_model(const fs::path& path, std::string& revision) {
  if (!fs::exists(path)) {
    throw MissingWeights("{} does not exist", path.string());
  }
  if (holds_run(path)) {
    return open_local_model(path / run_encoder_name, revision);
  }
  const bool is_folder = fs::is_directory(path);
  const bool is_index = path.string().ends_with(index_ending);
  // A config that lies beside a file of another name may describe another model.
  const bool has_companions =
      is_folder || is_index || std::ranges::count(model_file_names, path.filename()) > 0;
  const FindCompanion find = [&](const std::string& name) {
    const fs::path companion = (is_folder ? path : path.parent_path()) / name;
    return has_companions && fs::exists(companion) ? std::optional(companion) : std::nullopt;
  };
  const std::vector<fs::path> files = is_folder  ? files_of_model(path.string(), find)
                                      : is_index ? shards_of(path, find)
                                                 : std::vector{path};
  PretrainedModel model = read_pretrained_model(files, find);
  const std::string checksum = checksum_of(files);
  if (!revision.empty() && revision != checksum) {
    throw InputError(
        "{} has the SHA-256 {}, but encoder.revision is {}; restore the file, or start a new run",
        model.weights.file, checksum, revision);
  }
  revision = checksum;
  return model;
}

PretrainedModel open_hub_model(const std::string& name, std::string& revision) {
  const HubModel hub(name, revision.empty() ? "main" : revision);
  const FindCompanion find = [&](const std::string& companion) { return hub.file(companion); };
  const std::vector<fs::path> files =
      files_of_model(fmt::format("{} at the revision {}", name, hub.commit()), find);
  revision = hub.commit();
  return read_pretrained_model(files, find);
}

}  // namespace sidelight
