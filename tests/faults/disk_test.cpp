// Kills, full disks, read-only folders and the lock.
#include <fmt/format.h>
#include <unistd.h>
#include <catch2/catch_test_macros.hpp>

#include <csignal>
#include <thread>

#include "base/file_replacement.hpp"
#include "base/random.hpp"
#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "formats/safetensors.hpp"
#include "program.hpp"
#include "support/errors.hpp"
#include "train/run_folder.hpp"

namespace sidelight::testing {
namespace {

/// Checkpoints at steps 0, 2 and 4, which is the end.
const Words short_run{"--set=train.epochs=1", "--set=train.checkpoint_steps=2",
                      "--set=eval.shade.linear.epochs=1", "--threads=1"};

/// `tool` takes `options`, and then the program and its arguments.
Outcome run_under(const std::string& tool, Words options, const Words& arguments) {
  options.emplace_back(SIDELIGHT_PROGRAM);
  options.insert(options.end(), arguments.begin(), arguments.end());
  return Process(tool, options).wait();
}

Outcome train_on_faulty_disk(const TinyProject& project, const std::string& fault = "", int call = 0) {
  const fs::path run = fs::canonical(project.path()) / "run";
  return run_under(
      "env",
      {fmt::format("LD_PRELOAD={}", SIDELIGHT_FAULTY_DISK), "ASAN_OPTIONS=verify_asan_link_order=0",
       "FAULTY_FOLDER=" + run.string(), "FAULT=" + fault, fmt::format("FAULTY_CALL={}", call)},
      train_words(project, run, short_run));
}

/// Those of an unbroken run, which is left in the folder "unbroken".
Words list_calls(const TinyProject& project) {
  const Outcome outcome = train_on_faulty_disk(project);
  INFO(outcome.output);
  REQUIRE(outcome.status == 0);
  fs::rename(project / "run", project / "unbroken");
  Words calls;
  std::istringstream lines(outcome.output);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("call ")) {
      calls.push_back(line.substr(line.find(": ") + 2));
    }
  }
  REQUIRE(calls.size() > 40);
  return calls;
}

void check_resumes_as_unbroken(const TinyProject& project) {
  succeed(train_words(project, "run", short_run));
  check_same_run(project / "run", project / "unbroken");
  CHECK(names_in(files_in(project / "run")) == names_in(files_in(project / "unbroken")));
  fs::remove_all(project / "run");
}

TEST_CASE("the log and a checkpoint are synced before it is renamed into place, and the folder after") {
  const TinyProject project;
  CHECK_THAT(join(list_calls(project), "; "),
             says(".sidelight; sync metrics.jsonl; write .checkpoint.next") &&
                 says("write metrics.jsonl; write events.") &&
                 says("write checkpoint.next.safetensors; sync checkpoint.next.safetensors; "
                      "rename to checkpoint.previous.safetensors; sync run; "
                      "rename to checkpoint.safetensors; sync run"));
}

TEST_CASE("a run that is killed at any write, sync or rename resumes to the same bits and files") {
  const TinyProject project;
  int number = 0;
  for (const std::string& call : list_calls(project)) {
    ++number;
    INFO("call " << number << ": " << call);
    CHECK(train_on_faulty_disk(project, "kill", number).status == 128 + SIGKILL);
    check_resumes_as_unbroken(project);
  }
}

TEST_CASE("a disk that fills at any write, sync or rename gives a clear error, and the run resumes") {
  const TinyProject project;
  int number = 0;
  for (const std::string& call : list_calls(project)) {
    ++number;
    // A folder that cannot be synced is no error.
    if (call != "sync run") {
      const Outcome outcome = train_on_faulty_disk(project, "full", number);
      INFO("call " << number << ": " << call);
      CHECK(outcome.status == 1);
      CHECK_THAT(outcome.output, says("error: cannot write") && says("No space left on device; make room"));
      check_resumes_as_unbroken(project);
    }
  }
}

TEST_CASE("a limit on the size of files gives an error, and changes no checkpoint") {
  const TinyProject project;
  succeed(train_words(project, "run", {"--stop-at=5"}));
  const auto before = files_in(project / "run");
  const Outcome outcome =
      run_under("bash", {"-c", R"(ulimit -f 16; exec "$0" "$@")"}, train_words(project, "run"));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.output, says("checkpoint.next.safetensors") && says("File too large; make room"));
  auto after = files_in(project / "run");
  after["metrics.jsonl"] = before.at("metrics.jsonl");
  CHECK((after == before));
}

/// With the folder "run" read-only. Root gives up its right to write there all the same.
Outcome run_read_only(const TinyProject& project, const Words& arguments) {
  constexpr fs::perms writing = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  fs::permissions(project / "run", writing, fs::perm_options::remove);
  const Outcome outcome =
      geteuid() == 0
          ? run_under("setpriv", {"--bounding-set=-dac_override", "--inh-caps=-dac_override"}, arguments)
          : sidelight(arguments);
  fs::permissions(project / "run", fs::perms::owner_write, fs::perm_options::add);
  if (outcome.output.starts_with("setpriv:")) {
    SKIP("root cannot give up its rights here: " << outcome.output);
  }
  return outcome;
}

TEST_CASE("a read-only folder is refused before any step, but can be read") {
  const TinyProject project;
  succeed(train_words(project, "run", {"--stop-at=5"}));
  const auto before = files_in(project / "run");
  const Outcome outcome = run_read_only(project, train_words(project, "run"));
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.output, says("Permission denied; make its folder writable") && !says("Resuming"));
  CHECK_THAT(run_read_only(project, train_words(project, "run/inner")).output,
             says("cannot create the folder"));
  CHECK(run_read_only(project, {"eval", project / "run"}).status == 0);
  CHECK(run_read_only(project, {"embed", project / "run", "test", "--out", project / "f.npy"}).status == 0);
  CHECK((files_in(project / "run") == before));

  succeed(train_words(project, "run"));
  CHECK_THAT(run_read_only(project, train_words(project, "run")).output, says("already finished"));
}

TEST_CASE("a live run keeps others out, is saved by time, and does not block once it is dead") {
  const TinyProject project;
  const RunFolder run{project / "run"};
  Words words = train_words(project, "run",
                            {"--set=train.epochs=100000", "--set=train.checkpoint_steps=1000000",
                             "--set=train.checkpoint_seconds=0.05", "--threads=1"});
  Process first(words);
  for (const Stopwatch waited; !fs::exists(run.previous_checkpoint());) {
    REQUIRE(waited.seconds() < 120);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  // Twice, since a process that is refused must leave the lock as it is.
  CHECK_THAT(refuse(words), says("another process is using"));
  CHECK_THAT(refuse(words), says("another process is using"));
  first.send(SIGKILL);
  first.wait();
  REQUIRE(fs::exists(run.folder / ".sidelight.lock"));
  words.emplace_back("--stop-at=0");
  CHECK_THAT(succeed(words), says("Paused at step"));
  CHECK_FALSE(fs::exists(run.folder / ".sidelight.lock"));
}

int64_t logged_steps(const RunFolder& run) {
  return fs::exists(run.metrics()) ? std::ranges::count(read_file(run.metrics()), '\n') : 0;
}

TEST_CASE("a run that is killed at random moments ends in the same bits as an unbroken one") {
  const char* wanted = std::getenv("SIDELIGHT_KILLS");
  const int kills = wanted == nullptr ? 15 : std::stoi(wanted);
  const TinyProject project;
  const RunFolder run{project / "killed"};
  // Far more steps than are taken, so that however slow the test is, there is a run to kill.
  Words options{fmt::format("--set=train.epochs={}", 100 * kills), "--set=data.main.size=24", "--threads=1"};
  Words words = train_words(project, "killed", options);
  words.emplace_back("--set=train.checkpoint_steps=2");

  Random random(0, "moments");
  int inside_saves = 0;
  for (int kill = 1; kill <= kills; ++kill) {
    // Each fifth falls while the program starts and tidies up after the one before.
    const bool is_early = kill % 5 == 0;
    const int64_t steps = logged_steps(run);
    Process process(words);
    if (!is_early) {
      process.wait_for_lines(run.metrics(), steps + 1 + random.below(4));
    }
    std::this_thread::sleep_for(std::chrono::microseconds(random.below(is_early ? 150'000 : 20'000)));
    process.send(SIGKILL);
    const Outcome outcome = process.wait();
    INFO(outcome.output);
    REQUIRE(outcome.status == 128 + SIGKILL);
    const bool was_saving =
        fs::exists(run.next_checkpoint()) || fs::exists(partial_path(run.next_checkpoint()));
    inside_saves += !is_early && was_saving ? 1 : 0;
  }

  options.push_back(fmt::format("--stop-at={}", logged_steps(run) + 3));
  succeed(train_words(project, "killed", options));
  succeed(train_words(project, "unbroken", options));
  fmt::print("{} kills in {} steps; {} fell inside the saving of a checkpoint\n", kills, logged_steps(run),
             inside_saves);
  const RunFolder unbroken{project / "unbroken"};
  CHECK((read_file(run.metrics()) == read_file(unbroken.metrics())));
  const SafetensorsReader got(run.checkpoint());
  const SafetensorsReader expected(unbroken.checkpoint());
  REQUIRE(got.types() == expected.types());
  for (const std::string& name : names_in(expected.types())) {
    INFO(name);
    CHECK((got.read(name).bytes() == expected.read(name).bytes()));
  }
}

}  // namespace
}  // namespace sidelight::testing
