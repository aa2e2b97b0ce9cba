// The only file that includes CLI11, which is slow to compile.
#include "cli/command_line.hpp"

#include <CLI/CLI.hpp>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "data/named_sets.hpp"

namespace sidelight {
namespace {

/// One command runs, so all can share these.
struct Parsed {
  DeviceArguments device;
  TrainOptions train;
  std::string manifest_file;
  std::vector<std::string> overrides;
  std::string run;
  std::string out;
  std::string images;
  std::string set_name;
  std::string mirror;
  std::string demo_folder = "runs/demo";
  std::string bench_file = "runs/bench.json";
  BenchmarkOptions bench;
  std::string checked_device = "cuda";
  std::string check_filter;

  ManifestArguments manifest() const { return {manifest_file, overrides}; }
};

std::string refuse_empty(const std::string& value) {
  return value.empty() ? "must not be empty" : "";
}

void add_threads_option(CLI::App& command, Parsed& parsed) {
  command.add_option("--threads", parsed.device.threads, "Threads to compute with (default: all cores)")
      ->check(CLI::Range(1, most_threads));
}

void add_device_options(CLI::App& command, Parsed& parsed) {
  command.add_option("--device", parsed.device.device, "The backend")
      ->check(CLI::IsMember({"auto", "cpu", "cuda", "reference"}))
      ->capture_default_str();
  add_threads_option(command, parsed);
}

void add_overrides(CLI::App& command, Parsed& parsed) {
  command.add_option("--set", parsed.overrides, "Override a manifest key; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
}

void add_manifest_options(CLI::App& command, Parsed& parsed) {
  command.add_option("MANIFEST", parsed.manifest_file, "A TOML manifest")->required();
  add_overrides(command, parsed);
}

void add_path_options(CLI::App& command, Parsed& parsed) {
  command.add_option("PATH", parsed.manifest_file, "A manifest, or one set, which --set knows as data.main")
      ->required()
      ->check(refuse_empty);
  add_overrides(command, parsed);
  add_threads_option(command, parsed);
}

void add_train(CLI::App& app, Parsed& parsed) {
  CLI::App& command = *app.add_subcommand("train", "Train, then evaluate; the same command resumes");
  add_manifest_options(command, parsed);
  command.add_option("--out", parsed.run, "The run folder")
      ->type_name("RUN")
      ->required()
      ->check(refuse_empty);
  command
      .add_option("--stop-at", parsed.train.stop_at, "Pause after this many steps; the schedule is unchanged")
      ->type_name("STEP")
      ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""));
  command.add_flag("--debug", parsed.train.debug,
                   "Run op by op and name the first that gives a non-finite value");
  add_device_options(command, parsed);
  command.callback([&] { train_command(parsed.manifest(), {parsed.run}, parsed.device, parsed.train); });
}

void add_check(CLI::App& app, Parsed& parsed) {
  CLI::App& command =
      *app.add_subcommand("check", "Validate a manifest; print data counts, parameters and memory");
  add_manifest_options(command, parsed);
  add_device_options(command, parsed);
  command.callback([&] { check_command(parsed.manifest(), parsed.device); });
}

void add_eval(CLI::App& app, Parsed& parsed) {
  CLI::App& command =
      *app.add_subcommand("eval", "Run the evaluations of a run's manifest on its checkpoint");
  command.add_option("RUN", parsed.run, "A run folder")->required();
  add_device_options(command, parsed);
  command.callback([&] { eval_command({parsed.run}, parsed.device); });
}

void add_embed(CLI::App& app, Parsed& parsed) {
  CLI::App& command = *app.add_subcommand("embed", "Write the encoder's features, a row an image");
  command.add_option("RUN", parsed.run, "A run folder")->required();
  command
      .add_option("IMAGES", parsed.images,
                  "A folder, table or pack, a set of the run's manifest, or a named set such as mnist:test")
      ->required();
  command.add_option("--out", parsed.out, "The array; names go to F.csv")->type_name("F.npy")->required();
  add_overrides(command, parsed);
  add_device_options(command, parsed);
  command.callback(
      [&] { embed_command({parsed.run}, parsed.images, parsed.overrides, parsed.out, parsed.device); });
}

void add_data_get(CLI::App& group, Parsed& parsed) {
  CLI::App& command = *group.add_subcommand("get", "Download a named set into $SIDELIGHT_DATA and check it");
  command.add_option("NAME", parsed.set_name, join(named_set_names()))->required();
  command.add_option("--mirror", parsed.mirror, "Fetch the same files from this address instead")
      ->type_name("URL");
  command.callback([&] { data_get_command(parsed.set_name, parsed.mirror); });
}

void add_data_inspect(CLI::App& group, Parsed& parsed) {
  CLI::App& command =
      *group.add_subcommand("inspect", "Read every image; print counts, sizes, depths and unreadable files");
  add_path_options(command, parsed);
  command.callback([&] { data_inspect_command(parsed.manifest(), parsed.device.threads); });
}

void add_data_preview(CLI::App& group, Parsed& parsed) {
  CLI::App& command =
      *group.add_subcommand("preview", "Draw main and side images with their augmented views");
  add_manifest_options(command, parsed);
  command.add_option("--out", parsed.out, "The picture")->type_name("F.png")->required();
  add_device_options(command, parsed);
  command.callback([&] { data_preview_command(parsed.manifest(), parsed.out, parsed.device); });
}

void add_data_pack(CLI::App& group, Parsed& parsed) {
  CLI::App& command =
      *group.add_subcommand("pack", "Decode images once, into packs that later runs read fast");
  add_path_options(command, parsed);
  command.add_option("--out", parsed.out, "For a manifest a folder, and for one set a file")
      ->required()
      ->check(refuse_empty);
  command.callback([&] { data_pack_command(parsed.manifest(), parsed.out, parsed.device.threads); });
}

void add_data(CLI::App& app, Parsed& parsed) {
  CLI::App& group = *app.add_subcommand("data", "Download, inspect, preview and pack sets of images")
                         ->require_subcommand(1);
  for (const auto add : {add_data_get, add_data_inspect, add_data_preview, add_data_pack}) {
    add(group, parsed);
  }
}

void add_demo(CLI::App& app, Parsed& parsed) {
  CLI::App& command =
      *app.add_subcommand("demo", "Train with and without side information on generated images");
  command.add_option("--out", parsed.demo_folder, "Where the images, manifests and runs go")
      ->type_name("DIR")
      ->check(refuse_empty)
      ->capture_default_str();
  add_device_options(command, parsed);
  command.callback([&] { demo_command(parsed.demo_folder, parsed.device); });
}

void add_bench(CLI::App& app, Parsed& parsed) {
  CLI::App& command =
      *app.add_subcommand("bench", "Time training steps on made-up images, and each op in them");
  command
      .add_option("MANIFEST", parsed.manifest_file, "A TOML manifest; without one, typical calls are timed")
      ->check(refuse_empty);
  add_overrides(command, parsed);
  command.add_option("--out", parsed.bench_file, "The figures")->type_name("F.json")->capture_default_str();
  command.add_option("--steps", parsed.bench.steps, "Steps to time; 1 is quick, and measures no errors")
      ->type_name("N")
      ->check(CLI::Range(1, 1000000).description(""))
      ->capture_default_str();
  command.add_flag("--only-steps", parsed.bench.only_steps, "Time whole steps, and no ops");
  add_device_options(command, parsed);
  command.callback([&] { bench_command(parsed.manifest(), parsed.bench_file, parsed.device, parsed.bench); });
}

void add_gpu_check(CLI::App& app, Parsed& parsed) {
  CLI::App& command =
      *app.add_subcommand("gpu-check", "Compare every op and method on a backend with the reference backend");
  command.add_option("FILTER", parsed.check_filter, "Only the checks whose names hold this text");
  command.add_option("--device", parsed.checked_device, "The backend")
      ->check(CLI::IsMember({"cpu", "cuda", "reference"}))
      ->capture_default_str();
  add_threads_option(command, parsed);
  command.callback(
      [&] { gpu_check_command(parsed.check_filter, {parsed.checked_device, parsed.device.threads}); });
}

void refuse_unknown_command(CLI::App& app, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) {
    names.push_back(command->get_name());
  }
  if (!word.starts_with('-') && std::ranges::count(names, word) == 0) {
    throw InputError("there is no command '{}'; {}", word, suggest_name(word, names));
  }
}

}  // namespace

void run_command_line(int count, char** arguments) {
  CLI::App app("Self-supervised learning on images, with side information.", "sidelight");
  app.require_subcommand(1);
  Parsed parsed;
  for (const auto add :
       {add_demo, add_train, add_check, add_eval, add_embed, add_data, add_bench, add_gpu_check}) {
    add(app, parsed);
  }
  if (count < 2) {
    throw InputError("a command is needed\n{}", app.help());
  }
  refuse_unknown_command(app, arguments[1]);
  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw InputError("{}; see `sidelight {} --help`", error.what(),
                     arguments[1][0] == '-' ? "COMMAND" : arguments[1]);
  }
}

}  // namespace sidelight
