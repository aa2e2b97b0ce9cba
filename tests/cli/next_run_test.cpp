// From one run to the next: more epochs, kept checkpoints, another run's state, and runs that move.
#include <fmt/format.h>

#include <catch2/catch_test_macros.hpp>

#include <algorithm>

#include "base/shared_library.hpp"

#include "program.hpp"
#include "support/errors.hpp"
#include "train/run_lock.hpp"

namespace sidelight::testing {
namespace {

std::vector<double> logged(const fs::path& run, const std::string& name) {
  std::vector<double> values;
  for (const nlohmann::json& line : read_json_lines(run / "metrics.jsonl")) {
    if (line.contains(name)) {
      values.push_back(line.at(name));
    }
  }
  return values;
}

bool have_same_encoder(const fs::path& a, const fs::path& b) {
  return read_file(a / "encoder.safetensors") == read_file(b / "encoder.safetensors");
}

Words predicting(const TinyProject& project, const fs::path& run) {
  return {"predict", run, project / "test", "--out", project / "p.csv"};
}

TEST_CASE("more epochs keep a run's steps, and follow the longer run's schedule from there") {
  const TinyProject project;
  succeed(train_words(project, "long", {"--set=train.epochs=5"}));
  const std::vector<double> planned = logged(project / "long", "learning_rate");
  for (const auto& [run, steps] : {std::pair{"finished", 12}, {"paused", 5}}) {
    succeed(train_words(project, run, {"--stop-at", std::to_string(steps)}));
    std::vector<double> rates = logged(project / run, "learning_rate");
    const std::vector<double> losses = logged(project / run, "loss");
    CHECK_THAT(succeed(train_words(project, run, {"--set=train.epochs=5"})),
               says("now ends at step 20, not 12"));
    rates.insert(rates.end(), planned.begin() + steps, planned.end());
    CHECK(logged(project / run, "learning_rate") == rates);
    CHECK(std::equal(losses.begin(), losses.end(), logged(project / run, "loss").begin()));
    CHECK(read_json(project / run / "results.json").at("steps") == 20);
  }
  CHECK_THAT(refuse(train_words(project, "finished")), says("train.epochs was 5 and is now 3"));
  CHECK_THAT(refuse({"eval", project / "finished", "--set=train.epochs=6"}), says("train.epochs was 5"));
  CHECK_THAT(refuse(train_words(project, "finished", {"--set=train.epochs=6", "--set=seed=1"})),
             says("seed was"));
  succeed(train_words(project, "finished", {"--set=train.steps=22"}));
  CHECK(logged(project / "finished", "loss").size() == 22);
}

TEST_CASE("a finished run that trains on is kept as it was, and resumes to the same bits") {
  const TinyProject project;
  for (const char* run : {"unbroken", "run"}) {
    succeed(train_words(project, run));
  }
  const auto before = files_in(project / "run");
  succeed(train_words(project, "unbroken", {"--set=train.epochs=4"}));
  succeed(train_words(project, "run", {"--set=train.epochs=4", "--stop-at=12"}));
  CHECK_THAT(refuse(predicting(project, project / "run")), says("finish the run"));
  CHECK_THAT(succeed({"eval", project / "run"}), says("unfinished, at step 12 of 16"));
  succeed(train_words(project, "run", {"--set=train.epochs=4"}));
  check_same_run(project / "run", project / "unbroken");

  const fs::path kept = project / "run/checkpoints/epoch-3";
  for (const char* file :
       {"manifest.toml", "results.json", "encoder.safetensors", "checkpoint.safetensors"}) {
    CHECK((read_file(kept / file) == before.at(file)));
  }
  succeed(predicting(project, kept));
}

TEST_CASE("a paused run that eval has scored predicts, until it trains on") {
  const TinyProject project;
  const fs::path run = project / "run";
  succeed(train_words(project, "run", {"--stop-at=5"}));
  {
    const RunLock training(run);
    CHECK_THAT(succeed({"eval", run}), says("Nothing is saved") && says("shade"));
    refuse(predicting(project, run));
  }
  succeed({"eval", run});
  succeed(predicting(project, run));
  succeed({"report", run});
  CHECK_THAT(read_file(run / "report.html"), says("those after 5 steps"));

  succeed(train_words(project, "run", {"--stop-at=6"}));
  CHECK_THAT(refuse(predicting(project, run)), says("write it with `eval`"));
  CHECK_FALSE(fs::exists(run / "results.interim.json"));
}

TEST_CASE("checkpoints are kept at chosen epochs and by a validation set, and each serves as a run") {
  const TinyProject project;
  for (int index = 0; index < 24; ++index) {
    project.write_image(fmt::format("held/{}/{}.png", index % 2 == 0 ? "dark" : "light", index),
                        118 + index % 2 * 14);
  }
  const Words keeping{"--set=train.checkpoint_epochs=[1, 2]", "--set=train.checkpoint_best=shade",
                      "--set=data.held.path=" + (project / "held").string(),
                      "--set=eval.shade.validate=held"};
  CHECK_THAT(refuse(train_words(project, "run", {keeping[1]})), says("eval.shade.validate"));
  CHECK_THAT(refuse(train_words(project, "run", {"--set=train.checkpoint_best=tint"})),
             says("no [eval.tint]"));
  succeed(train_words(project, "run", keeping));
  const fs::path kept = project / "run/checkpoints";
  CHECK_FALSE(fs::exists(kept / "epoch-3"));

  const std::vector<double> scores = logged(project / "run", "monitor.validation.shade");
  REQUIRE(scores.size() == 3);
  const auto best_epoch = std::ranges::max_element(scores) - scores.begin() + 1;
  for (int epoch = 1; epoch <= 3; ++epoch) {
    succeed(train_words(project, "plain", {"--stop-at", std::to_string(4 * epoch)}));
    CHECK(have_same_encoder(project / "plain",
                            epoch < 3 ? kept / fmt::format("epoch-{}", epoch) : project / "run"));
    CHECK(have_same_encoder(project / "plain", kept / "best") == (epoch == best_epoch));
  }
  for (const char* name : {"epoch-1", "best"}) {
    CHECK_THAT(succeed({"eval", kept / name}), says("shade") && !says("unfinished"));
    succeed(predicting(project, kept / name));
  }
  CHECK(read_json(kept / "epoch-1/results.interim.json")
            .at("eval")
            .at("shade")
            .at("linear")
            .at("selected")
            .at("validation") == scores[0]);
  succeed({"report", kept / "epoch-1", kept / "best", project / "run", "--out", project / "all.html"});
  CHECK_THAT(refuse(train_words(project, "run/checkpoints/epoch-1", keeping)), says("train.start_from"));
}

TEST_CASE("a run from another's whole state takes the step that the other would have taken") {
  const TinyProject project;
  // Each step sees the same views of all images at the same rate, so only the states tell steps apart.
  const fs::path manifest = project.write("still.toml", R"(
    data.main.path = "main"
    data.test.path = "test"
    eval.shade.score = "test"
    encoder = { plugin = "resnet", stages = [1], width = 4, stem = "cifar" }
    method = { plugin = "vicreg", projector = [8, 8] }
    optimiser = { name = "adamw", schedule = "constant", warmup = 0.0 }
    train = { batch_size = 24, precision = "f64" }
    views = { crop_scale = [1.0, 1.0], crop_aspect = [1.0, 1.0], flip = 0.0, jitter = 0.0, grayscale = 0.0, blur = 0.0, solarize = 0.0 })");
  const auto words = [&](const char* run, int epochs, Words more) {
    more.insert(more.begin(), {"train", manifest, "--out", project / run, "--device=reference",
                               fmt::format("--set=train.epochs={}", epochs)});
    return more;
  };
  const std::string from_first = "--set=train.start_from=" + (project / "first").string();
  CHECK_THAT(refuse(words("second", 3, {from_first})), says("holds no run"));
  succeed(words("whole", 5, {}));
  succeed(words("first", 2, {}));
  CHECK_THAT(refuse(words("second", 3, {from_first, "--set=encoder.width=6"})), says("other networks"));
  CHECK_THAT(succeed(words("other", 1, {from_first, "--set=optimiser.name=sgd"})), says("fresh optimiser"));
  CHECK_THAT(succeed(words("second", 3, {from_first, "--stop-at=1"})), says("with its optimiser's state"));
  const nlohmann::json first = read_json(project / "first/results.json").at("eval").at("shade");
  fs::remove_all(project / "first");
  succeed(words("second", 3, {from_first}));

  const std::vector<double> expected = logged(project / "whole", "loss");
  const std::vector<double> losses = logged(project / "second", "loss");
  REQUIRE(losses.size() == 3);
  for (size_t step = 0; step < losses.size(); ++step) {
    CHECK(std::abs(losses[step] / expected[step + 2] - 1) < 1e-6);
  }
  CHECK(read_json(project / "second/results.json").at("eval").at("shade").at("untrained").at("linear") ==
        first.at("linear"));
}

TEST_CASE("a run works after it has been moved or copied together with its data") {
  const TinyProject project;
  succeed(train_words(project, "base", {"--stop-at=1"}));
  const auto training = [&](const fs::path& root, const char* run, const char* steps) {
    succeed({"train", root / "tiny.toml", "--out", root / run, "--stop-at", steps,
             "--set=train.checkpoint_epochs=[1]", "--set=encoder.weights=" + (root / "base").string()});
  };
  training(project.path(), "runs/unbroken", "9");
  training(project.path(), "runs/a", "5");
  const ScratchFolder elsewhere;
  const fs::path copy = elsewhere.path() / "copy";
  fs::copy(project.path(), copy, fs::copy_options::recursive);
  training(copy, "runs/a", "7");

  const fs::path moved = elsewhere.path() / "moved";
  fs::rename(copy, moved);
  CHECK_THAT(succeed({"eval", moved / "runs/a"}), says("shade"));
  succeed({"train", moved / "runs/a/manifest.toml", "--out", moved / "runs/a", "--stop-at=9"});
  CHECK(have_same_encoder(moved / "runs/a", project / "runs/unbroken"));
  fs::remove_all(project / "main");
  CHECK_THAT(succeed({"eval", moved / "runs/a/checkpoints/epoch-1"}), says("shade") && !says("no pictures"));
}

TEST_CASE("a run records its version, threads and plugins, and a resume notices a rebuilt plugin") {
  const TinyProject project;
  const fs::path plugins = project / "plugins";
  fs::create_directory(plugins);
  const fs::path plugin = plugins / "probe.so";
  fs::copy_file(library_folder() / "test_plugins/probe_method.so", plugin);
  const ScopedVariable folder("SIDELIGHT_PLUGINS", plugins.string());
  const fs::path manifest = project.write("probe.toml", R"(
    data.main.path = "main"
    encoder = { plugin = "resnet", stages = [1], width = 4 }
    method.plugin = "probe")");
  const auto train = [&](const char* steps) {
    return succeed({"train", manifest, "--out", project / "run", "--threads=1", "--stop-at", steps});
  };
  train("1");
  CHECK_THAT(train("2"), !says("rebuilt"));
  write_file_atomically(plugin, read_file(plugin) + "rebuilt");
  CHECK_THAT(train("3"), says("the method probe") && says("has been rebuilt"));

  const std::vector<nlohmann::json> sittings = read_json_lines(project / "run/provenance.jsonl");
  REQUIRE(sittings.size() == 2);
  CHECK(sittings[0].at("threads") == 1);
  CHECK_THAT(succeed({"--version"}), says(sittings[0].at("version").get<std::string>()));
  CHECK(sittings[1].at("step") == 2);
  CHECK(sittings[0].at("plugins").at("encoder resnet") == sittings[1].at("plugins").at("encoder resnet"));
  CHECK(sittings[0].at("plugins").at("method probe") != sittings[1].at("plugins").at("method probe"));

  const Words whole{"train", manifest, "--out", project / "whole", "--threads=1", "--set=train.steps=2"};
  succeed(whole);
  CHECK_THAT(succeed(whole), says("already finished") && !says("rebuilt"));
  write_file_atomically(plugin, read_file(plugin) + "again");
  CHECK_THAT(succeed(whole), says("These scores are of the old build"));
}

TEST_CASE(
    "defaults follow an edit of a run's manifest, and the rate for pretrained weights follows the epochs") {
  const TinyProject project;
  const fs::path plain = project.write("plain.toml", R"(
    data.main.path = "main"
    encoder = { plugin = "resnet", depth = 10, width = 4 }
    method.plugin = "simclr")");
  const auto start = [&](const fs::path& manifest, const char* run, Words more) {
    more.insert(more.begin(), {"train", manifest, "--out", project / run, "--stop-at=0"});
    succeed(more);
    return read_file(project / run / "manifest.toml");
  };
  std::string text = start(plain, "run", {});
  text.replace(text.find("depth = 10"), 10, "depth = 18");
  text.replace(text.find("size = [8, 8]"), 13, "size = [12, 12]");
  CHECK(start(project.write("copy.toml", text), "edited", {}) ==
        start(plain, "afresh", {"--set=encoder.depth=18", "--set=data.main.size=12"}));

  const std::string weights = "--set=encoder.weights=" + (project / "run").string();
  start(plain, "tuned", {weights});
  const std::string longer = start(plain, "longer", {weights, "--set=train.epochs=40"});
  CHECK(start(project / "tuned/manifest.toml", "varied", {"--set=train.epochs=40"}) == longer);
  CHECK(start(plain, "tuned", {weights, "--set=train.epochs=40"}) == longer);
}

}  // namespace
}  // namespace sidelight::testing
