#include <catch2/catch_test_macros.hpp>

#include <csignal>

#include "base/random.hpp"
#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

/// Long enough to be caught in the middle.
const Words long_run{"--set", "train.epochs=100", "--set", "data.main.size=24"};

TEST_CASE("a run paused with --stop-at resumes to the same bits") {
  const TinyProject project;
  for (const std::string name : {"adamw", "lars"}) {
    const std::string optimiser = "--set=optimiser.name=" + name;
    succeed(train_words(project, name + " unbroken", {optimiser}));
    for (const size_t step : {0, 3, 4, 11}) {
      CHECK_THAT(succeed(train_words(project, name, {optimiser, "--stop-at", std::to_string(step)})),
                 says("Paused at step " + std::to_string(step) + " of 12"));
      CHECK(read_json_lines(project / name / "metrics.jsonl").size() == step);
      CHECK_FALSE(fs::exists(project / name / "results.json"));
    }
    succeed(train_words(project, name, {optimiser, "--debug"}));
    check_same_run(project / name, project / (name + " unbroken"));
  }
  succeed(train_words(project, "other seed", {"--set", "seed=1"}));
  CHECK((read_file(project / "other seed/encoder.safetensors") !=
         read_file(project / "adamw/encoder.safetensors")));
}

TEST_CASE("a run in bf16 on the cpu resumes to the same bits") {
  const TinyProject project;
  const std::string in_bf16 = "--set=train.precision=bf16";
  const Outcome unbroken = sidelight(train_words(project, "unbroken", {in_bf16}));
  if (unbroken.output.find("which the cpu backend does not have") != std::string::npos) {
    SKIP("this processor has no bf16");
  }
  CHECK_THAT(unbroken.output, says("in bf16"));
  succeed(train_words(project, "paused", {in_bf16, "--stop-at=5"}));
  succeed(train_words(project, "paused", {in_bf16}));
  check_same_run(project / "paused", project / "unbroken");
}

TEST_CASE("a run that is killed or stopped by a signal resumes to the same bits") {
  const TinyProject project;
  succeed(train_words(project, "unbroken", long_run));
  Words words = train_words(project, "broken", long_run);
  // Often enough that some kills fall inside a write.
  words.insert(words.end(), {"--set", "train.checkpoint_steps=3"});
  const fs::path metrics = project / "broken/metrics.jsonl";

  // Under nohup the program would inherit an ignored SIGHUP.
  std::signal(SIGHUP, SIG_DFL);
  Random random(0, "moments");
  int64_t lines = 0;
  for (const int signal :
       {SIGKILL, SIGINT, SIGKILL, SIGKILL, SIGTERM, SIGKILL, SIGHUP, SIGKILL, SIGUSR1, SIGKILL}) {
    Process process(words);
    process.wait_for_lines(metrics, lines + 5 + random.below(10));
    process.send(signal);
    process.send(signal);
    const Outcome outcome = process.wait();
    lines = std::ranges::count(read_file(metrics), '\n');
    CHECK(outcome.status == (signal == SIGKILL ? 128 + SIGKILL : 0));
    if (signal != SIGKILL) {
      CHECK_THAT(outcome.output, says("Paused at step " + std::to_string(lines) + " of 400"));
    }
  }
  project.write("broken/metrics.jsonl", read_file(metrics) + R"({"step":)");
  CHECK_THAT(succeed(words), says("Resuming"));
  check_same_run(project / "broken", project / "unbroken");
}

TEST_CASE("gamma = 0 gives the naive variant's bits, and another gamma does not") {
  const TinyProject project;
  succeed({"train", project.manifest(), "--out", project / "naive"});
  succeed(train_words(project, "zero", {"--set", "regularizer.side_information.gamma=0"}));
  succeed(train_words(project, "side"));
  const std::string naive = read_file(project / "naive/encoder.safetensors");
  CHECK((read_file(project / "zero/encoder.safetensors") == naive));
  CHECK((read_file(project / "side/encoder.safetensors") != naive));
}

TEST_CASE("a resume with a changed manifest or changed images is refused, and loses nothing") {
  const TinyProject project;
  succeed(train_words(project, "run", {"--stop-at", "5"}));
  const auto before = files_in(project / "run");
  CHECK_THAT(refuse(train_words(project, "run", {"--set", "train.epochs=2"})),
             says("train.epochs was 3 and is now 2"));
  CHECK_THAT(refuse({"train", project.manifest(), "--out", project / "run"}),
             says("regularizer.side_information.gamma was 20.0 and is now absent"));
  project.write_image("side/03.png", 90);
  CHECK_THAT(refuse(train_words(project, "run")), says("data.side have changed"));
  CHECK((files_in(project / "run") == before));

  project.write_image("side/03.png", 125);
  // Writing out a default is no change, and neither are the threads or the device.
  succeed(train_words(project, "run", {"--set", "seed=0", "--threads", "1", "--stop-at", "7"}));
  succeed({"train", project / "run/manifest.toml", "--out", project / "run", "--device", "reference"});
  CHECK(read_json_lines(project / "run/metrics.jsonl").size() == 12);
}

TEST_CASE("a run resumes after its images have moved, but not on other images") {
  const TinyProject project;
  succeed(train_words(project, "unbroken"));
  succeed(train_words(project, "run", {"--stop-at", "5"}));
  const auto reading = [&](const char* folder) {
    return train_words(project, "run", {"--set", "data.main.path=" + (project / folder).string()});
  };
  CHECK_THAT(refuse(reading("test")), says("data.main.path was"));
  fs::rename(project / "main", project / "moved");
  for (int index = 1; index < 24; ++index) {
    project.write_image("other/dark/" + std::to_string(index) + ".png", 60);
  }
  project.write_image("other/light/0.png", 190);
  CHECK_THAT(refuse(reading("other")), says("have changed"));
  succeed(reading("moved"));
  check_same_run(project / "run", project / "unbroken");
  succeed({"eval", project / "run"});
}

TEST_CASE("a run goes on when nothing reads its output any more") {
  const TinyProject project;
  Words words{"-c", R"("$0" "$@" 2>&1 | true)", SIDELIGHT_PROGRAM};
  std::ranges::copy(train_words(project, "run"), std::back_inserter(words));
  Process("bash", words).wait();
  CHECK(fs::exists(project / "run/results.json"));
}

TEST_CASE("changing a run's own manifest changes the defaults that follow") {
  const TinyProject project;
  succeed(train_words(project, "run", {"--stop-at", "0"}));
  const fs::path manifest = project / "run/manifest.toml";
  // The project's side images really are of another brightness, and that is the only warning.
  const std::string checked = succeed({"check", manifest});
  CHECK_THAT(checked, says("warning: main and side images can be told apart by their brightness"));
  CHECK(checked.find("warning") == checked.rfind("warning"));
  succeed({"train", manifest, "--out", project / "larger", "--stop-at=0", "--set=data.main.size=12"});
  succeed(train_words(project, "afresh", {"--stop-at=0", "--set=data.main.size=12"}));
  CHECK(read_file(project / "larger/manifest.toml") == read_file(project / "afresh/manifest.toml"));

  const fs::path plain = project.write("plain.toml",
                                       "data.main.path = 'main'\nmethod.plugin = 'simclr'\n"
                                       "encoder = { plugin = 'resnet', depth = 10, width = 4 }");
  succeed({"train", plain, "--out", project / "shallow", "--stop-at=0"});
  CHECK_THAT(succeed({"check", project / "shallow/manifest.toml", "--set=encoder.depth=50"}),
             says("encoder.stages was a default") && says("becomes [3, 4, 6, 3]"));
}

TEST_CASE("a finished run is never overwritten") {
  const TinyProject project;
  succeed(train_words(project, "run"));
  fs::remove(project / "run/checkpoint.safetensors");
  fs::remove(project / "run/checkpoint.previous.safetensors");
  const auto before = files_in(project / "run");
  CHECK_THAT(succeed(train_words(project, "run")), says("already finished") && says("100.0%"));
  CHECK_THAT(refuse(train_words(project, "run", {"--set", "seed=1"})), says("seed was 0 and is now 1"));
  CHECK((files_in(project / "run") == before));

  fs::remove(project / "run/results.json");
  CHECK_THAT(refuse(train_words(project, "run")), says("no checkpoint left"));
}

TEST_CASE("a run killed during its evaluation finishes without training again") {
  const TinyProject project;
  succeed(train_words(project, "run"));
  const auto before = files_in(project / "run");
  fs::remove(project / "run/results.json");
  fs::remove(project / "run/encoder.safetensors");
  succeed(train_words(project, "run"));
  CHECK((files_in(project / "run") == before));
}

TEST_CASE("files that belong to no run are not overwritten") {
  const TinyProject project;
  project.write("a/results.json", "mine");
  CHECK_THAT(refuse(train_words(project, "a")), says("results.json would be overwritten"));
  project.write("b/manifest.toml", "seed = 1");
  CHECK_THAT(refuse(train_words(project, "b")), says("was not written by a run"));
  CHECK(files_in(project / "b") == std::map<std::string, std::string>{{"manifest.toml", "seed = 1"}});
}

}  // namespace
}  // namespace sidelight::testing
