#include "base/console.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "data/named_sets.hpp"
#include "report/embedding_files.hpp"

namespace sidelight {
namespace {

/// A path, or else a set of the run's manifest, or else a named set with an optional ":test".
std::shared_ptr<const ImageSet> open_images(const std::string& images, const DataSets& data) {
  if (fs::exists(images)) {
    return open_image_set({.path = images}, data.shape());
  }
  if (data.has(images)) {
    return data.open(images);
  }
  for (const std::string& dataset : named_set_names()) {
    for (const std::string split : {"train", "test"}) {
      if (images == fmt::format("{}:{}", dataset, split) || images == dataset) {
        return open_image_set({.dataset = dataset, .split = split}, data.shape());
      }
    }
  }
  throw InputError(
      "'{}' is neither a path that exists, nor a set of this run ({}), nor a named set ({}, each "
      "with an optional :train or :test)",
      images, join(data.names()), join(named_set_names()));
}

/// The user names only the .npy file, so a table of their own beside it must not be lost.
void check_replaceable(const fs::path& table, const fs::path& array) {
  if (fs::exists(table) && !(is_image_table(table) && fs::exists(array))) {
    throw InputError("{} exists and was not written by `embed`, which needs that name; choose another --out",
                     table.string());
  }
}

}  // namespace

void embed_command(const RunFolder& run, const std::string& images, const fs::path& out,
                   const DeviceArguments& device) {
  if (out.extension() != ".npy" || fs::is_directory(out)) {
    throw InputError("--out {} must name a file that ends in .npy", out.string());
  }
  const fs::path table = fs::path(out).replace_extension(".csv");
  check_replaceable(table, out);
  Session session(run.read_manifest(), device, WeightsUse::none);
  const std::shared_ptr<const ImageSet> set = open_images(images, session.experiment.data);
  session.load_model(run);
  create_folder(fs::absolute(out).parent_path());

  Executor encoder(plan_features(session.experiment, session.compute), session.states);
  const Matrix features = extract_features(encoder, *set, session.compute.threads);
  write_npy(out, features);
  write_image_table(table, *set);
  say("Wrote {} rows of {} features to {}, and their names to {}", features.rows, features.columns,
      out.string(), table.string());
}

}  // namespace sidelight
