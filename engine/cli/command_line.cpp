// The only file that includes CLI11, which is slow to compile.
#include "cli/command_line.hpp"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/paths.hpp"
#include "data/catalogue/named_sets.hpp"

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
  GpuCheckOptions checks;
  std::vector<std::string> runs;
  std::string classifier;
  std::string plugin_kind;
  std::string plugin;
  bool as_markdown = false;
  bool is_forced = false;

  ManifestArguments manifest() const { return {manifest_file, overrides}; }
  Destination destination() const { return {out, is_forced}; }
  ImageArguments new_images() const { return {{run}, images, overrides}; }
};

std::string refuse_empty(const std::string& value) {
  return value.empty() ? "must not be empty" : "";
}

/// `example` is what follows the program's name.
CLI::App& add_command(CLI::App& parent, const char* name, const char* summary, const std::string& example) {
  return *parent.add_subcommand(name, summary)->footer("Example:\n  sidelight " + example);
}

void add_out(CLI::App& command, std::string& out, const char* form, const char* help,
             bool is_required = true) {
  command.add_option("--out", out, help)->type_name(form)->required(is_required)->check(refuse_empty);
}

void add_force(CLI::App& command, Parsed& parsed) {
  command.add_flag("--force", parsed.is_forced,
                   "Replace a file that this command did not write, unless it is an input");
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
  CLI::App& command = add_command(app, "train", "Train, then evaluate; the same command resumes",
                                  "train polyps.toml --out runs/polyps --set train.epochs=50");
  add_manifest_options(command, parsed);
  add_out(command, parsed.run, "RUN", "The run folder");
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
  CLI::App& command = add_command(
      app, "check", "Validate a manifest; print data counts, parameters and memory", "check polyps.toml");
  add_manifest_options(command, parsed);
  add_device_options(command, parsed);
  command.callback([&] { check_command(parsed.manifest(), parsed.device); });
}

void run_eval(const Parsed& parsed) {
  if (is_manifest_file(parsed.run)) {
    if (!parsed.manifest_file.empty()) {
      throw InputError("--with is for a run folder; put its tables into {} instead", parsed.run);
    }
    eval_weights_command({parsed.run, parsed.overrides}, parsed.out, parsed.device);
  } else if (parsed.out.empty()) {
    eval_run_command({parsed.run}, parsed.manifest(), parsed.device);
  } else {
    throw InputError(
        "--out is for a manifest's pretrained weights; a run keeps its results in its own folder");
  }
}

void add_eval(CLI::App& app, Parsed& parsed) {
  CLI::App& command = add_command(app, "eval", "Score a run, also on new sets; or score pretrained weights",
                                  "eval runs/polyps --set data.new.path=clinic_b --set eval.b.score=new");
  command.add_option("RUN", parsed.run, "A run folder, or a manifest with encoder.weights")->required();
  command.add_option("--with", parsed.manifest_file, "Add the sets and evaluations of this file to the run")
      ->type_name("F.toml")
      ->check(refuse_empty);
  add_overrides(command, parsed);
  add_out(command, parsed.out, "RUN", "For a manifest: the folder to keep the results in",
          /*is_required=*/false);
  add_device_options(command, parsed);
  command.callback([&] { run_eval(parsed); });
}

void add_sweep(CLI::App& app, Parsed& parsed) {
  CLI::App& command = add_command(
      app, "sweep", "Train a grid of values and seeds; without one, compare baseline, naive and side",
      "sweep polyps.toml --out runs/ratios --set 'sweep.data.side.ratio=[0.125, 0.25]'");
  add_manifest_options(command, parsed);
  add_out(command, parsed.out, "DIR", "For the runs, the table and the report");
  add_device_options(command, parsed);
  add_force(command, parsed);
  command.callback([&] { sweep_command(parsed.manifest(), parsed.out, parsed.is_forced, parsed.device); });
}

void add_report(CLI::App& app, Parsed& parsed) {
  CLI::App& command =
      add_command(app, "report", "Write one HTML page about a run, or a comparison of several",
                  "report runs/side runs/baseline --out comparison.html");
  command.add_option("RUN", parsed.runs, "Run folders")->required();
  add_out(command, parsed.out, "F.html", "The page (default: RUN/report.html, or comparison.html)",
          /*is_required=*/false);
  add_device_options(command, parsed);
  add_force(command, parsed);
  command.callback([&] { report_command(parsed.runs, parsed.destination(), parsed.device); });
}

void add_audit(CLI::App& app, Parsed& parsed) {
  CLI::App& command = add_command(app, "audit", "Rank the side images by how much they look like main images",
                                  "audit runs/polyps");
  command.add_option("RUN", parsed.run, "A run folder")->required();
  add_device_options(command, parsed);
  add_force(command, parsed);
  command.callback([&] { audit_command({parsed.run}, parsed.is_forced, parsed.device); });
}

void add_image_options(CLI::App& command, Parsed& parsed) {
  command.add_option("RUN", parsed.run, "A run folder")->required();
  command
      .add_option("IMAGES", parsed.images,
                  "A folder, table or pack, a set of the run's manifest, or a named set such as mnist:test")
      ->required();
  add_overrides(command, parsed);
  add_device_options(command, parsed);
}

void add_classifier_option(CLI::App& command, Parsed& parsed, const char* help) {
  command.add_option("--classifier", parsed.classifier, help)->type_name("EVAL")->check(refuse_empty);
}

void add_embed(CLI::App& app, Parsed& parsed) {
  CLI::App& command = add_command(app, "embed", "Write the encoder's features, a row an image",
                                  "embed runs/polyps new_images --out features.npy");
  add_image_options(command, parsed);
  add_out(command, parsed.out, "F.npy", "The array; names go to F.csv");
  add_force(command, parsed);
  command.callback([&] { embed_command(parsed.new_images(), parsed.destination(), parsed.device); });
}

void add_predict(CLI::App& app, Parsed& parsed) {
  CLI::App& command =
      add_command(app, "predict", "Write class probabilities from an evaluation's saved classifier",
                  "predict runs/polyps new_images --out predictions.csv");
  add_image_options(command, parsed);
  add_out(command, parsed.out, "F.csv", "The table");
  add_classifier_option(command, parsed,
                        "The evaluation whose classifier to use (default: the first that the run had)");
  add_force(command, parsed);
  command.callback(
      [&] { predict_command(parsed.new_images(), parsed.classifier, parsed.destination(), parsed.device); });
}

void add_export(CLI::App& app, Parsed& parsed) {
  CLI::App& command = add_command(app, "export", "Write the encoder for other tools, as safetensors or ONNX",
                                  "export runs/polyps --out polyps.onnx --classifier transfer");
  command.add_option("RUN", parsed.run, "A run folder")->required();
  add_out(command, parsed.out, "F.onnx|F.safetensors", "The file");
  add_classifier_option(command, parsed,
                        "Include this evaluation's classifier; in safetensors, its fine-tuned encoder");
  add_force(command, parsed);
  command.callback([&] { export_command({parsed.run}, parsed.classifier, parsed.destination()); });
}

void add_plugin_list(CLI::App& group, Parsed& parsed) {
  CLI::App& command = add_command(group, "list", "Show each plugin with its options, defaults and help",
                                  "plugin list my_idea");
  command.add_option("NAME", parsed.plugin, "Only this one");
  command.callback([&] { plugin_list_command(parsed.plugin); });
}

void add_plugin_new(CLI::App& group, Parsed& parsed) {
  CLI::App& command = add_command(group, "new", "Write a folder with a working plugin to start from",
                                  "plugin new method my_idea");
  command.add_option("KIND", parsed.plugin_kind, "What it is")
      ->required()
      ->check(CLI::IsMember({"method", "encoder", "regularizer"}));
  command.add_option("NAME", parsed.plugin, "Of the plugin, and of the folder")->required();
  command.callback([&] { plugin_new_command(parsed.plugin_kind, parsed.plugin); });
}

void add_plugin_check(CLI::App& group, Parsed& parsed) {
  CLI::App& command =
      add_command(group, "check", "Test a plugin's gradients, backends, ranks, resuming and learning",
                  "plugin check build/my_idea.so --set method.temperature=0.5");
  command.add_option("FILE", parsed.plugin, "The built plugin")->required();
  add_overrides(command, parsed);
  add_device_options(command, parsed);
  command.callback([&] { plugin_check_command(parsed.plugin, parsed.overrides, parsed.device); });
}

void add_plugin(CLI::App& app, Parsed& parsed) {
  CLI::App& group =
      *add_command(app, "plugin", "List, start and check plugins", "plugin list").require_subcommand(1);
  for (const auto add : {add_plugin_list, add_plugin_new, add_plugin_check}) {
    add(group, parsed);
  }
}

void add_schema(CLI::App& app, Parsed& parsed) {
  CLI::App& command =
      add_command(app, "schema", "Print a JSON schema of manifests, with the plugins at hand, for editors",
                  "schema > sidelight.schema.json");
  command.add_flag("--markdown", parsed.as_markdown, "Print the same as a reference to read");
  command.callback([&] { schema_command(parsed.as_markdown); });
}

void add_data_get(CLI::App& group, Parsed& parsed) {
  CLI::App& command =
      add_command(group, "get", "Download a named set into $SIDELIGHT_DATA and check it", "data get cifar10");
  command.add_option("NAME", parsed.set_name, join(named_set_names()))->required();
  command.add_option("--mirror", parsed.mirror, "Fetch the same files from this address instead")
      ->type_name("URL");
  command.callback([&] { data_get_command(parsed.set_name, parsed.mirror); });
}

void add_data_inspect(CLI::App& group, Parsed& parsed) {
  CLI::App& command =
      add_command(group, "inspect", "Read every image; print counts, sizes, depths and unreadable files",
                  "data inspect polyps");
  add_path_options(command, parsed);
  command.callback([&] { data_inspect_command(parsed.manifest(), parsed.device.threads); });
}

void add_data_preview(CLI::App& group, Parsed& parsed) {
  CLI::App& command = add_command(group, "preview", "Draw main and side images with their augmented views",
                                  "data preview polyps.toml --out views.png");
  add_manifest_options(command, parsed);
  command.add_option("--out", parsed.out, "The picture")->type_name("F.png")->required();
  add_device_options(command, parsed);
  add_force(command, parsed);
  command.callback([&] { data_preview_command(parsed.manifest(), parsed.destination(), parsed.device); });
}

void add_data_pack(CLI::App& group, Parsed& parsed) {
  CLI::App& command = add_command(group, "pack", "Decode images once, into packs that later runs read fast",
                                  "data pack polyps.toml --out packed");
  add_path_options(command, parsed);
  command.add_option("--out", parsed.out, "For a manifest a folder, and for one set a file")
      ->required()
      ->check(refuse_empty);
  add_force(command, parsed);
  command.callback(
      [&] { data_pack_command(parsed.manifest(), parsed.destination(), parsed.device.threads); });
}

void add_data(CLI::App& app, Parsed& parsed) {
  CLI::App& group =
      *add_command(app, "data", "Download, inspect, preview and pack sets of images", "data inspect polyps")
           .require_subcommand(1);
  for (const auto add : {add_data_get, add_data_inspect, add_data_preview, add_data_pack}) {
    add(group, parsed);
  }
}

void add_demo(CLI::App& app, Parsed& parsed) {
  CLI::App& command = add_command(app, "demo", "Train with and without side information on generated images",
                                  "demo --out runs/demo");
  command.add_option("--out", parsed.demo_folder, "Where the images, manifests and runs go")
      ->type_name("DIR")
      ->check(refuse_empty)
      ->capture_default_str();
  add_device_options(command, parsed);
  command.callback([&] { demo_command(parsed.demo_folder, parsed.device); });
}

void add_bench(CLI::App& app, Parsed& parsed) {
  CLI::App& command = add_command(app, "bench", "Time training steps on made-up images, and each op in them",
                                  "bench polyps.toml --device cpu --out bench.json");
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
  add_force(command, parsed);
  command.callback([&] {
    bench_command(parsed.manifest(), {parsed.bench_file, parsed.is_forced}, parsed.device, parsed.bench);
  });
}

void add_gpu_check(CLI::App& app, Parsed& parsed) {
  CLI::App& command =
      add_command(app, "gpu-check", "Compare every op and method on a backend with the reference backend",
                  "gpu-check \"op small\"");
  command.add_option("FILTER", parsed.checks.filter, "Only the checks whose names hold this text");
  command.add_option("--device", parsed.checked_device, "The backend")
      ->check(CLI::IsMember({"cpu", "cuda", "reference"}))
      ->capture_default_str();
  add_threads_option(command, parsed);
  command.add_flag("--small", parsed.checks.only_small, "Leave out the checks at real sizes");
  command.add_option("--set", parsed.checks.overrides, "Change a key for the checks at real sizes")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command.add_option("--json", parsed.checks.json_file, "A file for the results, written as they come")
      ->type_name("FILE");
  const CLI::Range within_a_day(1, 24 * 3600);
  command.add_option("--check-seconds", parsed.checks.limits.check_seconds, "Stop a check after so long")
      ->check(within_a_day)
      ->capture_default_str();
  command.add_option("--total-seconds", parsed.checks.limits.total_seconds, "Start no check after so long")
      ->check(within_a_day);
  add_force(command, parsed);
  command.callback([&] {
    gpu_check_command(parsed.checks, parsed.is_forced, {parsed.checked_device, parsed.device.threads});
  });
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
  app.set_version_flag("--version",
                       fmt::format("Sidelight {}, plugin ABI {}", SIDELIGHT_VERSION, SL_ABI_VERSION));
  app.footer("`sidelight COMMAND --help` has each command's options and an example.");
  // Keeps an example on one line.
  app.get_formatter()->enable_footer_formatting(false);
  Parsed parsed;
  for (const auto add :
       {add_demo, add_check, add_train, add_sweep, add_eval, add_report, add_audit, add_embed, add_predict,
        add_export, add_data, add_plugin, add_schema, add_bench, add_gpu_check}) {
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
