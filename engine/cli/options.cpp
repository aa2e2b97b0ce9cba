#include "cli/commands.hpp"

namespace sidelight {

std::string refuse_empty(const std::string& value) {
  return value.empty() ? "must not be empty" : "";
}

CLI::App& add_command(CLI::App& parent, const char* name, const char* summary, const std::string& example) {
  return *parent.add_subcommand(name, summary)->footer("Example:\n  sidelight " + example);
}

void add_out(CLI::App& command, Arguments& given, const char* form, const char* help, bool is_required) {
  command.add_option("--out", given.out.path, help)
      ->type_name(form)
      ->required(is_required)
      ->check(refuse_empty);
}

void add_force(CLI::App& command, Arguments& given) {
  command.add_flag("--force", given.out.is_forced,
                   "Replace a file that this command did not write, unless it is an input");
}

void add_threads_option(CLI::App& command, Arguments& given) {
  command.add_option("--threads", given.context.threads, "Threads to compute with (default: all cores)")
      ->check(CLI::Range(1, most_threads));
}

void add_device_options(CLI::App& command, Arguments& given) {
  command.add_option("--device", given.context.device, "The backend")
      ->check(CLI::IsMember({"auto", "cpu", "cuda", "reference"}))
      ->capture_default_str();
  add_threads_option(command, given);
}

void add_precision_option(CLI::App& command, Arguments& given) {
  command
      .add_option("--precision", given.context.precision,
                  "Of the encoder; bf16 is faster, where the processor has it")
      ->check(CLI::IsMember({"f32", "bf16"}))
      ->capture_default_str();
}

void add_overrides(CLI::App& command, Arguments& given) {
  command.add_option("--set", given.manifest.overrides, "Override a manifest key; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
}

void add_manifest_options(CLI::App& command, Arguments& given) {
  command.add_option("MANIFEST", given.manifest.file, "A TOML manifest")->required();
  add_overrides(command, given);
}

void add_image_options(CLI::App& command, Arguments& given) {
  command.add_option("RUN", given.run, "A run folder")->required();
  command
      .add_option("IMAGES", given.images,
                  "A folder, table or pack, a set of the run's manifest, or a named set such as mnist:test")
      ->required();
  add_overrides(command, given);
  add_device_options(command, given);
  add_precision_option(command, given);
}

void add_classifier_option(CLI::App& command, Arguments& given, const char* help) {
  command.add_option("--classifier", given.classifier, help)->type_name("EVAL")->check(refuse_empty);
}

}  // namespace sidelight
