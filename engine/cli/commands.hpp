// Each command declares its arguments, calls the library and prints.
#pragma once

#include <CLI/CLI.hpp>

#include "api/checks.hpp"
#include "api/train.hpp"
#include "cli/next_step.hpp"

namespace sidelight {

/// One command runs, so all can share these.
struct Arguments {
  Context& context;
  ManifestSource manifest;
  std::string run;
  Destination out;
  std::string images;
  std::string classifier;
  std::string name;

  ImageSource image_source() const { return {images, manifest.overrides}; }
  /// A value for one command's own options, which lives as long as they do.
  template <typename Value>
  Value& keep(Value value = {}) {
    const auto held = std::make_shared<Value>(std::move(value));
    kept.push_back(held);
    return *held;
  }
  std::vector<std::shared_ptr<void>> kept;
};

void add_demo(CLI::App& app, Arguments& given);
void add_fit(CLI::App& app, Arguments& given);
void add_check(CLI::App& app, Arguments& given);
void add_train(CLI::App& app, Arguments& given);
void add_sweep(CLI::App& app, Arguments& given);
void add_eval(CLI::App& app, Arguments& given);
void add_report(CLI::App& app, Arguments& given);
void add_audit(CLI::App& app, Arguments& given);
void add_embed(CLI::App& app, Arguments& given);
void add_predict(CLI::App& app, Arguments& given);
void add_explain(CLI::App& app, Arguments& given);
void add_suggest(CLI::App& app, Arguments& given);
void add_export(CLI::App& app, Arguments& given);
void add_data(CLI::App& app, Arguments& given);
void add_plugin(CLI::App& app, Arguments& given);
void add_schema(CLI::App& app, Arguments& given);
void add_bench(CLI::App& app, Arguments& given);
void add_gpu_check(CLI::App& app, Arguments& given);

/// `example` is what follows the program's name.
CLI::App& add_command(CLI::App& parent, const char* name, const char* summary, const std::string& example);
std::string refuse_empty(const std::string& value);

// The options that several commands have.
void add_out(CLI::App& command, Arguments& given, const char* form, const char* help,
             bool is_required = true);
void add_force(CLI::App& command, Arguments& given);
void add_threads_option(CLI::App& command, Arguments& given);
void add_device_options(CLI::App& command, Arguments& given);
void add_precision_option(CLI::App& command, Arguments& given);
void add_overrides(CLI::App& command, Arguments& given);
void add_manifest_options(CLI::App& command, Arguments& given);
void add_image_options(CLI::App& command, Arguments& given);
void add_classifier_option(CLI::App& command, Arguments& given, const char* help);

}  // namespace sidelight
