#include "base/console.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/paths.hpp"
#include "data/named_sets.hpp"
#include "report/embedding_files.hpp"

namespace sidelight {
namespace {

/// A path, or else a named set with an optional ":test".
std::shared_ptr<const ImageSet> open_other_images(const std::string& images, const DataSets& data) {
  if (fs::exists(images)) {
    const DataSource source = source_at(images);
    print_warnings(source.rows()->warnings);
    if (!data.channel_names().empty() && natural_format(source).channel_names.empty()) {
      print_warnings({fmt::format("the channels of {} have no names, so they must be {}, in that order",
                                  images, join(data.channel_names()))});
    }
    return data.open_other(source);
  }
  for (const std::string& dataset : named_set_names()) {
    for (const std::string split : {"train", "test"}) {
      if (images == fmt::format("{}:{}", dataset, split) || images == dataset) {
        return data.open_other({.dataset = dataset, .split = split});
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
  const DataSets& data = session.experiment.data;
  std::optional<UnreadableImages> other;
  if (fs::exists(images) || !data.has(images)) {
    other.emplace(open_other_images(images, data), usual_unreadable_share, images);
  }
  UnreadableImages& reader = other ? *other : data.unreadable(images);
  session.load_model(run);
  create_folder(fs::absolute(out).parent_path());

  Executor encoder(plan_features(session.experiment, session.compute), session.states);
  const Matrix features = extract_features(encoder, reader, session.compute.threads);
  if (const std::string summary = reader.summary(); !summary.empty()) {
    print_warnings({summary});
  }
  write_npy(out, features);
  write_image_table(table, *reader.readable_part());
  say("Wrote {} rows of {} features to {}, and their names to {}", features.rows, features.columns,
      out.string(), table.string());
}

}  // namespace sidelight
