#include <algorithm>

#include "api/data.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace sidelight {
namespace {

/// The commonest first. Says nothing if all are empty.
void print_tally(const char* subject, const SetInspection::Tally& tally, size_t shown) {
  std::vector<std::pair<std::string, int64_t>> entries(tally.begin(), tally.end());
  if (std::ranges::all_of(entries, [](const auto& entry) { return entry.first.empty(); })) {
    return;
  }
  std::ranges::stable_sort(entries, std::greater(), &std::pair<std::string, int64_t>::second);
  std::vector<std::string> parts;
  for (size_t index = 0; index < std::min(entries.size(), shown); ++index) {
    parts.push_back(fmt::format("{} ({})", entries[index].first.empty() ? "none" : entries[index].first,
                                entries[index].second));
  }
  say("  {:<11} {}{}", subject, join(parts),
      entries.size() > shown ? fmt::format(" and {} more", entries.size() - shown) : "");
}

void print_inspection(const SetInspection& findings) {
  say("{}", findings.title);
  say("  {:<11} {}", "images", findings.images);
  constexpr size_t most_classes = 1000;
  constexpr size_t most_others = 8;
  print_tally("classes", findings.classes, most_classes);
  if (findings.classes.contains("")) {
    say("  {:<11} {} images have none", "labels", findings.classes.at(""));
  }
  print_tally("groups", findings.groups, most_others);
  print_tally("splits", findings.splits, most_others);
  print_tally("sizes", findings.sizes, most_others);
  print_tally("depths", findings.depths, most_others);
  print_tally("channels", findings.channel_names, most_others);
  say("  {:<11} {}", "unreadable", findings.unreadable.size());
  for (const auto& [row, reason] : findings.unreadable) {
    say("    {}", reason);
  }
}

void add_path_options(CLI::App& command, Arguments& given) {
  command.add_option("PATH", given.manifest.file, "A manifest, or one set, which --set knows as data.main")
      ->required()
      ->check(refuse_empty);
  add_overrides(command, given);
  add_threads_option(command, given);
}

void propose_fit(const ManifestSource& set) {
  say_next("fit on a pretrained encoder",
           with_overrides({"fit", set.file, "--out", run_folder_for(set.file)}, set.overrides));
}

void add_data_get(CLI::App& group, Arguments& given) {
  auto& mirror = given.keep<std::string>();
  CLI::App& command =
      add_command(group, "get", "Download a named set into $SIDELIGHT_DATA and check it", "data get cifar10");
  command.add_option("NAME", given.name, join(named_sets()))->required();
  command.add_option("--mirror", mirror, "Fetch the same files from this address instead")->type_name("URL");
  command.callback([&] {
    get_named_set(given.context, given.name, mirror);
    say("A manifest reads it with data.main.dataset = \"{}\"", given.name);
  });
}

void add_data_inspect(CLI::App& group, Arguments& given) {
  CLI::App& command =
      add_command(group, "inspect", "Read every image; print counts, sizes, depths and unreadable files",
                  "data inspect polyps");
  add_path_options(command, given);
  command.callback([&] {
    inspect_data(given.context, given.manifest, print_inspection);
    const ManifestSource& read = given.manifest;
    if (is_manifest_file(read.file)) {
      say_next("check the rest of the manifest", with_overrides({"check", read.file}, read.overrides));
    } else {
      propose_fit(read);
    }
  });
}

void add_data_preview(CLI::App& group, Arguments& given) {
  CLI::App& command = add_command(group, "preview", "Draw main and side images with their augmented views",
                                  "data preview polyps.toml --out views.png");
  add_manifest_options(command, given);
  command.add_option("--out", given.out.path, "The picture")->type_name("F.png")->required();
  add_device_options(command, given);
  add_force(command, given);
  command.callback([&] {
    const PreviewLegend legend = preview_data(given.context, given.manifest, given.out);
    say("Wrote {}. Its columns are {}. Its rows, the side ones on blue:", given.out.path.string(),
        join(legend.columns));
    for (const std::string& row : legend.rows) {
      say("  {}", row);
    }
    propose_training(given.manifest);
  });
}

void add_data_pack(CLI::App& group, Arguments& given) {
  CLI::App& command = add_command(group, "pack", "Decode images once, into packs that later runs read fast",
                                  "data pack polyps.toml --out packed");
  add_path_options(command, given);
  command.add_option("--out", given.out.path, "For a manifest a folder, and for one set a file")
      ->required()
      ->check(refuse_empty);
  add_force(command, given);
  command.callback([&] {
    pack_data(given.context, given.manifest, given.out);
    if (is_manifest_file(given.manifest.file)) {
      propose_training({given.out.path / "manifest.toml"});
    } else {
      propose_fit({given.out.path});
    }
  });
}

}  // namespace

void add_data(CLI::App& app, Arguments& given) {
  CLI::App& group =
      *add_command(app, "data", "Download, inspect, preview and pack sets of images", "data inspect polyps")
           .require_subcommand(1);
  for (const auto add : {add_data_get, add_data_inspect, add_data_preview, add_data_pack}) {
    add(group, given);
  }
}

}  // namespace sidelight
