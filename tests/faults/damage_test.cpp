// A run whose checkpoint, log or images are not as it left them.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <csignal>
#include <thread>

#include "base/stopwatch.hpp"
#include "program.hpp"
#include "runtime/load_backend.hpp"
#include "support/errors.hpp"
#include "train/checkpoint.hpp"
#include "train/run_folder.hpp"

namespace sidelight::testing {
namespace {

/// Leaves checkpoints of steps 4 and 6.
RunFolder pause_run(const TinyProject& project, const std::string& name) {
  succeed(train_words(project, name, {"--set=train.checkpoint_steps=4", "--stop-at=6"}));
  return {project / name};
}

void flip_bit(const fs::path& file, size_t offset) {
  std::string bytes = read_file(file);
  bytes.at(offset) ^= 2;
  write_file_atomically(file, bytes);
}

void flip_last_bit(const fs::path& file) {
  flip_bit(file, fs::file_size(file) - 1);
}

TEST_CASE("every flipped bit of a checkpoint, and every other length, is seen as damage") {
  const ScratchFolder scratch;
  const auto backend = load_backend("reference", {});
  StateStore states(*backend);
  states.write("weight", {{DType::f32, {3}}, {1, 2, 3}});
  write_checkpoint(scratch / "whole", states, {.step = 2, .total_steps = 5});
  CHECK(Checkpoint(scratch / "whole").position().step == 2);

  const std::string whole = read_file(scratch / "whole");
  const auto is_damaged = [&](const std::string& bytes) {
    std::ofstream(scratch / "damaged", std::ios::binary) << bytes;
    return error_of<DamagedCheckpoint>([&] { const Checkpoint opened(scratch / "damaged"); })
        .starts_with((scratch / "damaged").string());
  };
  CHECK_FALSE(is_damaged(whole));
  CHECK(is_damaged(whole + '\0'));
  for (size_t offset = 0; offset < whole.size(); ++offset) {
    INFO("at byte " << offset);
    CHECK(is_damaged(whole.substr(0, offset)));
    for (unsigned bit = 0; bit < 8; ++bit) {
      std::string bytes = whole;
      bytes[offset] = static_cast<char>(bytes[offset] ^ (1U << bit));
      CHECK(is_damaged(bytes));
    }
  }
}

TEST_CASE("train, eval and embed say that a checkpoint is damaged, and use the previous one") {
  const TinyProject project;
  succeed(train_words(project, "unbroken"));
  succeed(train_words(project, "four", {"--stop-at=4"}));
  succeed({"embed", project / "four", "test", "--out", project / "four.npy"});

  const std::map<std::string, std::function<void(const fs::path&)>> harms{
      {"is missing", [](const fs::path& file) { fs::remove(file); }},
      {"is not a readable", [](const fs::path& file) { fs::resize_file(file, fs::file_size(file) / 2); }},
      {"is damaged", flip_last_bit}};
  for (const auto& [fault, harm] : harms) {
    const RunFolder run = pause_run(project, fault);
    harm(run.checkpoint());
    const auto before = files_in(run.folder);
    CHECK_THAT(succeed({"eval", run.folder}),
               says("checkpoint.safetensors " + fault) && says("at step 4 of"));
    CHECK_THAT(succeed({"embed", run.folder, "test", "--out", project / "f.npy"}), says("from step 4"));
    CHECK((read_file(project / "f.npy") == read_file(project / "four.npy")));
    CHECK((files_in(run.folder) == before));

    CHECK_THAT(succeed(train_words(project, fault)),
               says("checkpoint.safetensors " + fault) && says("previous.safetensors, from step 4"));
    check_same_run(run.folder, project / "unbroken");
    CHECK((read_file(run.previous_checkpoint()) == before.at("checkpoint.previous.safetensors")));
  }
}

TEST_CASE("a damaged previous checkpoint does no harm, but with both gone nothing is overwritten") {
  const TinyProject project;
  const RunFolder run = pause_run(project, "run");
  flip_last_bit(run.previous_checkpoint());
  CHECK_THAT(succeed(train_words(project, "run", {"--stop-at=6"})), !says("previous"));

  flip_last_bit(run.checkpoint());
  const auto before = files_in(run.folder);
  for (const Words& words : {train_words(project, "run"), Words{"eval", run.folder},
                             Words{"embed", run.folder, "test", "--out", project / "f.npy"}}) {
    CHECK_THAT(refuse(words), says("checkpoint.safetensors is damaged") &&
                                  says("checkpoint.previous.safetensors is damaged") &&
                                  says("no checkpoint left"));
  }
  CHECK((files_in(run.folder) == before));

  for (const fs::path& file : {run.checkpoint(), run.previous_checkpoint(), run.encoder()}) {
    fs::remove(file);
  }
  CHECK_THAT(refuse(train_words(project, "run")), says("is missing") && says("no checkpoint left"));
}

TEST_CASE("a checkpoint that merely cannot be read is not given up") {
  const TinyProject project;
  const RunFolder run = pause_run(project, "run");
  // Reading a folder fails, even for root.
  fs::remove(run.checkpoint());
  fs::create_directory(run.checkpoint());
  const Outcome outcome = sidelight(train_words(project, "run"));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.output, says("cannot read " + run.checkpoint().string()) && says("Try again"));
  CHECK(read_json_lines(run.metrics()).size() == 6);
}

TEST_CASE("eval finishes a run that was killed before it wrote its last encoder") {
  const TinyProject project;
  const RunFolder run = pause_run(project, "run");
  const std::string paused = read_file(run.encoder());
  succeed(train_words(project, "run"));
  const std::string finished = read_file(run.encoder());
  write_file_atomically(run.encoder(), paused);
  fs::remove(run.results());
  succeed({"eval", run.folder});
  CHECK((read_file(run.encoder()) == finished));
}

TEST_CASE("a scheduler's warning before the first step pauses the run") {
  const TinyProject project;
  // Large images make the start slow, and the folder is made before they are read.
  Process process(train_words(project, "run", {"--set=data.main.size=256", "--set=train.epochs=1000"}));
  for (const Stopwatch waited; !fs::exists(project / "run"); std::this_thread::yield()) {
    REQUIRE(waited.seconds() < 60);
  }
  process.send(SIGUSR1);
  const Outcome outcome = process.wait();
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.output, says("Paused at step"));
}

TEST_CASE("a finished run whose last checkpoint is damaged repeats the lost steps when asked") {
  const TinyProject project;
  succeed(train_words(project, "unbroken"));
  const RunFolder run = pause_run(project, "run");
  succeed(train_words(project, "run"));
  flip_last_bit(run.checkpoint());
  CHECK_THAT(succeed({"eval", run.folder}), says("at step 6 of 12; remove its results.json"));
  check_same_run(run.folder, project / "unbroken");
  fs::remove(run.results());
  CHECK_THAT(succeed(train_words(project, "run")), says("Resuming"));
  check_same_run(run.folder, project / "unbroken");
}

TEST_CASE("a checkpoint whose next step diverges gives way to the one before, also across a pause") {
  const TinyProject project;
  const std::string rate = "--set=optimiser={name='sgd', learning_rate=1e30}";
  succeed(train_words(project, "run", {rate, "--stop-at=1"}));
  const Outcome outcome = sidelight(train_words(project, "run", {rate}));
  CHECK(outcome.status == 3);
  CHECK_THAT(outcome.output, says("diverged at step 1") && says("holds step 0"));
  CHECK(Checkpoint(project / "run/checkpoint.safetensors").position().step == 0);
}

TEST_CASE("a log that is short, damaged or gone has each step once after a resume") {
  const TinyProject project;
  succeed(train_words(project, "unbroken"));
  const auto expected = read_json_lines(project / "unbroken/metrics.jsonl");
  const auto check_log = [&](const RunFolder& run, const std::set<size_t>& lost) {
    CHECK_THAT(succeed(train_words(project, run.folder)),
               says(fmt::format("had lost {} of its 6 steps", lost.size())));
    const auto lines = read_json_lines(run.metrics());
    REQUIRE(lines.size() == expected.size());
    for (size_t step = 0; step < lines.size(); ++step) {
      const nlohmann::json bare{{"step", step}, {"epoch", step / 4}};
      CHECK(lines[step] == (lost.contains(step) ? bare : expected[step]));
    }
  };
  const size_t third_line = read_file(project / "unbroken/metrics.jsonl").find(R"({"step":2)");

  const RunFolder cut = pause_run(project, "cut");
  fs::resize_file(cut.metrics(), third_line + 20);
  check_log(cut, {2, 3, 4, 5});
  const RunFolder flipped = pause_run(project, "flipped");
  flip_bit(flipped.metrics(), third_line);
  check_log(flipped, {2});
  const RunFolder gone = pause_run(project, "gone");
  fs::remove(gone.metrics());
  check_log(gone, {0, 1, 2, 3, 4, 5});
}

TEST_CASE("one replaced image of many stops a resume until it is accepted, and a copied set does not") {
  const TinyProject project;
  // Of 512 images, those at even places are sampled.
  for (int index = 0; index < 512; ++index) {
    project.write_image(fmt::format("many/{:03}.png", index), 100);
  }
  const auto train_on = [&](const char* folder, int steps) {
    return train_words(
        project, "run",
        {"--set=data.side.path=" + (project / folder).string(), fmt::format("--stop-at={}", steps)});
  };
  succeed(train_on("many", 1));
  fs::copy(project / "many", project / "copy");
  fs::remove_all(project / "many");
  CHECK_THAT(succeed(train_on("copy", 2)), !says("fingerprint"));

  project.write("copy/101.png", read_file(project / "copy/102.png") + "longer");
  const auto before = files_in(project / "run");
  CHECK_THAT(refuse(train_on("copy", 3)), says("have changed") && says("data.fingerprint"));
  CHECK((files_in(project / "run") == before));
  fs::remove(project / "run/data.fingerprint");
  CHECK_THAT(succeed(train_on("copy", 3)), says("taken as they are now"));
  CHECK_THAT(succeed(train_on("copy", 4)), !says("fingerprint"));

  // Another number of steps would change every schedule.
  fs::remove(project / "run/data.fingerprint");
  fs::remove(project / "main/dark/00.png");
  CHECK_THAT(refuse(train_on("copy", 5)), says("have changed") && !says("data.fingerprint"));
}

TEST_CASE("a changed label stops the resume of a method that trains on labels") {
  const TinyProject project;
  const fs::path manifest = project.write("labels.toml", R"(
    data.main.path = "main"
    encoder = { plugin = "resnet", stages = [1], width = 4 }
    method.plugin = "supervised"
    train.batch_size = 8)");
  const Words words{"train", manifest, "--out", project / "run", "--stop-at=1"};
  succeed(words);
  // It keeps its place among the images.
  fs::rename(project / "main/dark/11.png", project / "main/light/0.png");
  CHECK_THAT(refuse(words), says("have changed"));
}

TEST_CASE("the safetensors library opens a checkpoint, and its checksum is as the manual says") {
  const char* python = std::getenv("SIDELIGHT_PYTHON");
  if (python == nullptr) {
    SKIP("needs a Python peer: set SIDELIGHT_PYTHON to a python with safetensors and NumPy");
  }
  const TinyProject project;
  const Outcome outcome = Process(python, {"-c", R"(
import hashlib, sys, safetensors
file = safetensors.safe_open(sys.argv[1], "numpy")
assert sum(file.get_tensor(name).size for name in file.keys()) > 1000
stored = file.metadata()["sha256"]
blanked = open(sys.argv[1], "rb").read().replace(stored.encode(), b"0" * 64)
assert hashlib.sha256(blanked).hexdigest() == stored)",
                                           pause_run(project, "run").checkpoint()})
                              .wait();
  INFO(outcome.output);
  CHECK(outcome.status == 0);
}

}  // namespace
}  // namespace sidelight::testing
