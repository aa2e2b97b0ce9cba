// The papers' manifests must keep their recipes, whatever becomes of the defaults.
#include <fnmatch.h>
#include <catch2/catch_test_macros.hpp>

#include <algorithm>

#include "base/text.hpp"
#include "experiment/experiment.hpp"
#include "support/manifest_runs.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {
namespace {

/// Values as TOML, by a shell pattern of their keys.
using Recipe = std::map<std::string, std::string>;

Recipe operator+(Recipe base, const Recipe& more) {
  for (const auto& [key, value] : more) {
    base[key] = value;
  }
  return base;
}

/// By a shell pattern of a manifest's path, a space and its row. Each that matches applies.
std::vector<std::pair<std::string, Recipe>> paper_recipes() {
  const auto optimiser = [](const char* name, const char* rate, const char* decay) {
    return Recipe{{"optimiser.name", '"' + std::string(name) + '"'},
                  {"optimiser.learning_rate", rate},
                  {"optimiser.weight_decay", decay},
                  {"eval.*.knn.neighbours", "200"}};
  };
  const Recipe cifar{{"train.epochs", "1000"},
                     {"train.batch_size", "256"},
                     {"optimiser.warmup", "0.01"},
                     {"views.first.crop_scale", "[0.08, 1.0]"},
                     {"eval.*.linear.l2", "0.0"}};
  const Recipe barlow =
      optimiser("lars", "0.3", "0.0001") + cifar + Recipe{{"method.projector", "[2048, 2048, 2048]"}};
  const Recipe vicreg = barlow + Recipe{{"views.first.crop_scale", "[0.2, 1.0]"}};
  const Recipe byol = optimiser("lars", "1.0", "1e-05") + cifar +
                      Recipe{{"method.projector", "[4096, 256]"}, {"method.predictor", "4096"}};
  const Recipe corinfomax = optimiser("sgd", "0.5", "0.0001") + cifar +
                            Recipe{{"method.projector", "[2048, 2048, 64]"}, {"train.batch_size", "512"}};
  const Recipe msn = optimiser("adamw", "0.001", "0.01") + Recipe{{"method.projector", "[2048, 2048, 256]"},
                                                                  {"train.batch_size", "512"},
                                                                  {"data.main.min_diagonal", "0.1"},
                                                                  {"data.main.size", "[256, 256]"},
                                                                  {"train.precision", "\"f32\""},
                                                                  {"method.evaluated", "\"teacher\""},
                                                                  {"views.*.interpolation", "\"bicubic\""},
                                                                  {"views.anchor.crop", "\"area\""},
                                                                  {"views.anchor.crop_scale", "[0.5, 1.0]"},
                                                                  {"views.*.grayscale", "0.2"},
                                                                  {"pretrained.rate_factor", "1.0"},
                                                                  {"pretrained.layer_decay", "1.0"},
                                                                  {"pretrained.frozen_layers", "0.0"},
                                                                  {"pretrained.heads_first", "0.0"},
                                                                  {"pretrained.frozen_statistics", "false"}};
  const Recipe splicer =
      optimiser("adam", "0.0001", "0.0") +
      Recipe{{"train.epochs", "100"}, {"train.batch_size", "256"}, {"views.first.crop_scale", "[0.75, 1.0]"}};
  const auto softmax_of = [](const std::string& input) {
    return Recipe{{"regularizer.side_information.softmax_input", '"' + input + '"'}};
  };
  return {{"cifar/*barlow-twins*", barlow},
          {"cifar/barlow-twins.toml gamma-*", softmax_of("standardised")},
          {"cifar/contamination*", barlow + softmax_of("standardised")},
          {"cifar/*vicreg*", vicreg},
          {"cifar/*byol*", byol},
          {"cifar/*corinfomax*", corinfomax},
          {"cifar/attraction*", corinfomax},
          {"cifar/vicreg.toml gamma-*", softmax_of("auto")},
          {"cifar/byol.toml gamma-*", softmax_of("auto")},
          {"cifar/corinfomax.toml gamma-*", softmax_of("auto")},
          {"cifar/* simclr",
           optimiser("lars", "0.4", "0.0001") + cifar + Recipe{{"method.projector", "[2048, 256]"}}},
          {"cifar/* dino",
           optimiser("lars", "0.3", "1e-06") + cifar + Recipe{{"method.projector", "[2048, 2048, 256]"}}},
          {"cifar/* supervised", optimiser("sgd", "0.1", "0.0005")},
          {"cifar/sepclr*", optimiser("adam", "0.0003", "0.0")},
          {"colonoscopy/*", msn},
          {"colonoscopy/* side-*", softmax_of("auto")},
          {"colonoscopy/variants.toml side-*", {{"method.me_max", "3.0"}}},
          {"colonoscopy/variants.toml naive-25", {{"method.me_max", "3.0"}}},
          {"colonoscopy/variants.toml naive-[15]*", {{"method.me_max", "1.0"}}},
          {"histology/*", splicer},
          {"mmearth/*", splicer},
          {"mnist-cifar/*", splicer},
          {"orion-crc/*", splicer}};
}

bool matches_pattern(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

void check_recipe(const fs::path& manifest, const std::vector<std::string>& overrides, const Recipe& recipe) {
  const Experiment experiment(load_manifest(manifest, overrides), WeightsUse::none);
  for (const auto& [pattern, expected] : recipe) {
    std::set<std::string> values;
    for (const auto& [key, value] : experiment.settings().resolved()) {
      if (matches_pattern(pattern, key)) {
        values.insert(format_value(value));
      }
    }
    INFO(manifest << " " << join(overrides) << ": " << pattern);
    CHECK(values == std::set{expected});
  }
}

TEST_CASE("each family of the papers' manifests resolves to its paper's recipe") {
  const ScopedVariable no_data("SIDELIGHT_DATA", std::nullopt);
  const fs::path configs = SIDELIGHT_SOURCE "/configs";
  const auto recipes = paper_recipes();
  std::set<std::string> used;
  for (const fs::path& file : fs::recursive_directory_iterator(configs)) {
    if (file.extension() != ".toml") {
      continue;
    }
    for (const std::vector<std::string>& overrides : overrides_of_each_run(file)) {
      const std::string row = overrides.empty() ? "" : split(overrides[0], '=')[1];
      for (const auto& [pattern, recipe] : recipes) {
        if (std::ranges::count(overrides, "scale=shrunk") == 0 &&
            matches_pattern(pattern, file.lexically_relative(configs).string() + " " + row)) {
          check_recipe(file, overrides, recipe);
          used.insert(pattern);
        }
      }
    }
  }
  CHECK(used.size() == recipes.size());
}

}  // namespace
}  // namespace sidelight::testing
