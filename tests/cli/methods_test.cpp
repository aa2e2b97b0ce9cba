// Every shipped method with every shipped encoder.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "formats/safetensors.hpp"
#include "program.hpp"
#include "support/errors.hpp"
#include "tiny_methods.hpp"

namespace sidelight::testing {
namespace {

std::vector<std::string> shipped(const char* kind) {
  std::set<std::string> names;
  for (const fs::directory_entry& entry :
       fs::directory_iterator(fs::path(SIDELIGHT_SOURCE) / "plugins" / kind)) {
    if (entry.is_directory()) {
      names.insert(entry.path().filename());
    }
  }
  return {names.begin(), names.end()};
}

/// Empty for a combination that must work.
std::string expected_refusal(const std::string& method, const std::string& encoder, bool has_side) {
  if (needs_tokens(method) && encoder != "vit") {
    return "masking needs an encoder with tokens";
  }
  return method == "sepclr" && !has_side ? "add [data.side]" : "";
}

void check_resumes(const fs::path& manifest, const fs::path& folder, bool has_side) {
  succeed({"train", manifest, "--out", folder / "unbroken"});
  succeed({"train", manifest, "--out", folder / "paused", "--stop-at", "3"});
  // From the written-out manifest, which must describe the same run.
  succeed({"train", folder / "paused/manifest.toml", "--out", folder / "paused"});
  check_same_run(folder / "paused", folder / "unbroken");

  const nlohmann::json metrics = read_json_lines(folder / "unbroken/metrics.jsonl").at(2);
  CHECK(metrics.at("gradient_norm").get<double>() > 0);
  CHECK(metrics.contains("side_information") == has_side);
  if (has_side) {
    succeed({"train", manifest, "--out", folder / "naive", "--set=regularizer.side_information.gamma=0"});
    CHECK((read_file(folder / "naive/encoder.safetensors") !=
           read_file(folder / "unbroken/encoder.safetensors")));
    CHECK(metrics.at("divergence").get<double>() <= metrics.at("divergence_ceiling").get<double>());
  }
}

TEST_CASE(
    "every method trains and resumes to the same bits with every encoder, or is refused with the reason") {
  REQUIRE(names_in(methods) == shipped("methods"));
  REQUIRE(names_in(encoders) == shipped("encoders"));
  const TinyProject project;
  for (const std::string& method : names_in(methods)) {
    for (const std::string& encoder : names_in(encoders)) {
      for (const bool has_side : {false, true}) {
        const std::string name = fmt::format("{}-{}-{}", method, encoder, has_side ? "side" : "alone");
        INFO(name);
        const fs::path manifest = project.write(name + ".toml", manifest_text(method, encoder, has_side));
        if (const std::string reason = expected_refusal(method, encoder, has_side); !reason.empty()) {
          CHECK_THAT(refuse({"train", manifest, "--out", project / name}), says(reason));
        } else {
          check_resumes(manifest, project / name, has_side);
        }
      }
    }
  }
}

TEST_CASE("a ViT's variants train with masked patches, and resume to the same bits") {
  const TinyProject project;
  const std::map<std::string, std::string> variants{
      {"rotary",
       "positions = 'rotary'\ngated = true\nactivation = 'silu'\nqk_norm = true\nqkv_bias = false\npool = "
       "'both'"},
      {"tower", "pre_norm = true\nactivation = 'tanh_gelu'\npool = 'attention'"}};
  for (const auto& [name, options] : variants) {
    for (const std::string method : {"msn", "mae"}) {
      INFO(name << " with " << method);
      std::string text = manifest_text(method, "vit", /*has_side=*/true);
      text.insert(text.find("[method]"), options + "\n");
      check_resumes(project.write("variant.toml", text), project / (name + method), /*has_side=*/true);
    }
  }
}

TEST_CASE("an evaluated teacher is what a run saves, scores and embeds with") {
  const TinyProject project;
  const fs::path manifest = project.write("msn.toml", manifest_text("msn", "vit", /*has_side=*/false));
  const auto embedding_of = [&](const std::string& run, const Words& settings) {
    Words words{"train", manifest, "--out", project / run};
    words.insert(words.end(), settings.begin(), settings.end());
    succeed(words);
    succeed({"embed", project / run, project / "test", "--out", project / (run + ".npy")});
    return read_file(project / (run + ".npy"));
  };
  // At a momentum of 1 the teacher keeps the starting weights, as the student does at a rate of 0.
  const std::string of_teacher =
      embedding_of("teacher", {"--set=method.evaluated=teacher", "--set=method.momentum=1"});
  CHECK((of_teacher == embedding_of("still", {"--set=optimiser.learning_rate=0"})));
  CHECK((of_teacher != embedding_of("student", {"--set=method.momentum=1"})));
  const SafetensorsReader saved(project / "teacher/encoder.safetensors");
  const SafetensorsReader still(project / "still/encoder.safetensors");
  for (const auto& [name, type] : still.types()) {
    CHECK(saved.read(name).numbers() == still.read(name).numbers());
  }

  const std::string tuned =
      embedding_of("tuned", {"--set=method.evaluated=teacher", "--set=eval.shade.finetune.epochs=1"});
  CHECK((tuned != of_teacher));
  CHECK(read_json(project / "tuned/results.json").at("eval").at("shade").contains("finetuned"));
}

TEST_CASE("SpliCER's partners can be wide, or all see a second view of the whole image") {
  const TinyProject project;
  const fs::path manifest =
      project.write("splicer.toml", manifest_text("splicer", "resnet", /*has_side=*/false));
  const auto states_with = [&](const std::string& run, const std::string& setting) {
    succeed({"train", manifest, "--out", project / run, "--set", setting});
    return SafetensorsReader(project / run / "checkpoint.safetensors").types();
  };
  const TensorTypes wide = states_with("wide", "method.partner_layers=wide");
  CHECK(wide.at("components.channel_0.projector.0.weight").shape[0] == 16);
  CHECK(wide.at("components.channel_0.projector.3.weight").shape == Shape{2, 16});
  const TensorTypes whole = states_with("whole", "method.split=false");
  CHECK(whole.at("second_projector.2.3.weight").shape == Shape{2, 2});
  CHECK(std::ranges::none_of(whole, [](const auto& state) { return state.first.starts_with("component"); }));
}

TEST_CASE("a manifest that names only the plugins is planned, and each method has a short run") {
  const ScratchFolder scratch;
  const fs::path manifest =
      scratch.write("bare.toml", "data.main.path = 'absent'\ndata.side.path = 'absent'");
  for (const std::string& method : shipped("methods")) {
    INFO(method);
    CHECK(fs::exists(SIDELIGHT_SOURCE "/configs/methods/" + method + ".toml"));
    for (const std::string& encoder : shipped("encoders")) {
      if (expected_refusal(method, encoder, true).empty()) {
        Words words{"check", manifest, "--set=method.plugin=" + method, "--set=encoder.plugin=" + encoder};
        if (method == "distill") {
          words.push_back("--set=teacher.plugin=" + encoder);
        }
        CHECK_THAT(succeed(words), says("is valid"));
      }
    }
  }
}

}  // namespace
}  // namespace sidelight::testing
