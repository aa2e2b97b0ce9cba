// What the other ranks do when something happens to one, and ranks on two hosts.
#include <fmt/format.h>
#include <sys/stat.h>
#include <catch2/catch_test_macros.hpp>

#include <csignal>
#include <thread>

#include "base/stopwatch.hpp"
#include "data/sampling/sampler.hpp"
#include "launch.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

/// Generous, for a busy machine. A rank that is not stopped waits for ever.
constexpr double prompt_seconds = 30;

Words endless(const TinyProject& project, const std::string& run, const Words& more = {}) {
  Words words = train_words(project, run, more);
  words.insert(words.end(), {"--set=train.epochs=100000", "--set=train.checkpoint_steps=2", "--threads=1"});
  return words;
}

/// Two ranks that have trained a few steps into the folder "run", and go on.
class Job {
 public:
  explicit Job(const TinyProject& project, const Words& more = {})
      : launcher(mpirun(), noting_ids(endless(project, "run", more))) {
    launcher.wait_for_lines(project / "run/metrics.jsonl", 5);
  }

  int id_of(int rank) const { return std::stoi(read_file(ids_ / std::to_string(rank))); }

  Outcome wait_for_prompt_end() {
    for (const Stopwatch waited; is_alive(0) || is_alive(1);) {
      REQUIRE(waited.seconds() < prompt_seconds);
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return launcher.wait();
  }

 private:
  ScratchFolder ids_;

 public:
  Process launcher;

 private:
  Words noting_ids(const Words& arguments) const {
    Words words = on_ranks(2, arguments);
    words.insert(std::ranges::find(words, SIDELIGHT_PROGRAM),
                 {"sh", "-c", R"(echo $$ >"$0/$OMPI_COMM_WORLD_RANK"; exec "$@")", ids_.path()});
    return words;
  }

  bool is_alive(int rank) const {
    // Unlike kill(), this tells that a process is dead before its parent has waited for it.
    std::error_code gone;
    return fs::exists(fmt::format("/proc/{}/exe", id_of(rank)), gone);
  }
};

void check_ranks_resume_as_unbroken(const TinyProject& project, Words options = {}) {
  const int64_t steps = std::ranges::count(read_file(project / "run/metrics.jsonl"), '\n');
  options.push_back(fmt::format("--stop-at={}", steps + 2));
  CHECK_THAT(succeed_on_ranks(2, endless(project, "run", options)), says("Resuming"));
  succeed_on_ranks(2, endless(project, "unbroken", options));
  for (const char* file : {"encoder.safetensors", "metrics.jsonl"}) {
    INFO(file);
    CHECK((read_file(project / "run" / file) == read_file(project / "unbroken" / file)));
  }
}

TEST_CASE("when a rank is killed, all stop and say which, and the run resumes") {
  for (const int rank : {0, 1}) {
    const TinyProject project;
    Job job(project);
    kill(job.id_of(rank), SIGKILL);
    const Outcome outcome = job.wait_for_prompt_end();
    CHECK(outcome.status == 128 + SIGKILL);
    CHECK_THAT(outcome.output, says(fmt::format("rank {} ", rank)) && says("signal 9"));
    check_ranks_resume_as_unbroken(project);
  }
}

TEST_CASE("when a rank is frozen, the others name it and stop, and the run resumes") {
  for (const int rank : {0, 1}) {
    const TinyProject project;
    Job job(project, {"--rank-timeout=10"});
    kill(job.id_of(rank), SIGSTOP);
    const Outcome outcome = job.launcher.wait();
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.output, says(fmt::format("has heard nothing from rank {} on", rank)));
    check_ranks_resume_as_unbroken(project);
  }
}

TEST_CASE("a rank that answers, but waits for a file for ever, is named") {
  const TinyProject project;
  // Each rank has a folder of its own, and in the second's a file that it looks into is a pipe.
  fs::create_directories(project / "0");
  fs::create_directories(project / "1/run");
  REQUIRE(mkfifo((project / "1/run/kept-on-host.txt").c_str(), 0600) == 0);
  Words words = on_ranks(2, {"train", project.manifest(), "--out=run", "--rank-timeout=10"});
  words.insert(std::ranges::find(words, SIDELIGHT_PROGRAM),
               {"sh", "-c", R"(cd "$0/$OMPI_COMM_WORLD_RANK" && exec "$@")", project.path()});
  const Outcome outcome = Process(mpirun(), words).wait();
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.output, says("a rank is lost: rank 1 on") && says("got no further for 10 s"));
}

TEST_CASE("the launcher fails if Open MPI's has lost a host, whatever that one's status") {
  Words words = on_ranks(1, {"-c", "echo PRTE has lost communication with a remote daemon. >&2"}, "sh");
  CHECK(Process(mpirun(), words).wait().status == 1);
  words.back() = "echo all is well >&2";
  const Outcome outcome = Process(mpirun(), words).wait();
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.output, says("all is well"));
}

TEST_CASE("when one rank cannot read an image, all stop with its name, and the repaired run resumes") {
  const TinyProject project;
  // The second row of the fourth batch, which only rank 1 reads.
  const int64_t index = Sampler(0, {.main_rows = 6, .side_rows = 2}, 24, 12).indices(3)[1];
  const std::string image = fmt::format("main/{}/{:02}.png", index < 12 ? "dark" : "light", index % 12);
  const std::string whole = read_file(project / image);
  project.write(image, whole.substr(0, 60));
  const Words options{"--set=train.cache_mib=0", "--set=data.main.normalise=none"};

  const Stopwatch taken;
  const Outcome outcome = run_on_ranks(2, endless(project, "run", options));
  CHECK(taken.seconds() < prompt_seconds);
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.output, says("error on rank 1: data.main") && says(image));

  project.write(image, whole);
  fs::remove(project / "run/data.fingerprint");
  check_ranks_resume_as_unbroken(project, options);
}

TEST_CASE("a stop signal to one rank, or SIGUSR1 to the launcher, pauses all at one step") {
  for (const bool is_to_launcher : {false, true}) {
    const TinyProject project;
    Job job(project);
    if (is_to_launcher) {
      job.launcher.send(SIGUSR1);
    } else {
      kill(job.id_of(1), SIGTERM);
    }
    const Outcome outcome = job.wait_for_prompt_end();
    CHECK(outcome.status == 0);
    const size_t steps = read_json_lines(project / "run/metrics.jsonl").size();
    CHECK_THAT(outcome.output, says(fmt::format("Paused at step {} of", steps)));
    check_ranks_resume_as_unbroken(project);
  }
}

TEST_CASE("ranks that diverge give status 3 and one message, and keep a good checkpoint") {
  const TinyProject project;
  // The next loss is not finite at the first rate, which all ranks see. At the second the weights are not,
  // which only the rank that saves them does.
  for (const std::string rate : {"1e30", "1e300"}) {
    const Outcome outcome =
        run_on_ranks(2, train_words(project, rate,
                                    {"--set=optimiser={name='sgd', learning_rate=" + rate + "}",
                                     "--set=train.checkpoint_steps=1"}));
    CHECK(outcome.status == 3);
    CHECK_THAT(outcome.output, says("diverged at step 1") && says("holds step 0") && !says("error on rank"));
    CHECK(outcome.output.find("diverged") == outcome.output.rfind("diverged"));
    CHECK_THAT(succeed({"eval", project / rate}), says("at step 0 of 12"));
  }
}

TEST_CASE("a run on two hosts, of which one cannot see its folder, is the same as on one host") {
  const TinyProject project;
  const auto on_two_hosts = [&](const Words& more) {
    Words words{SIDELIGHT_SOURCE "/tests/faults/two_hosts.sh", project / "private", mpirun(),
                SIDELIGHT_PROGRAM};
    std::ranges::copy(train_words(project, "private/run", more), std::back_inserter(words));
    const Outcome outcome = Process("bash", words).wait();
    if (outcome.status == 77) {
      SKIP("network namespaces cannot be made here: " << outcome.output);
    }
    INFO(outcome.output);
    REQUIRE(outcome.status == 0);
    return outcome.output;
  };
  fs::create_directory(project / "private");
  CHECK_THAT(on_two_hosts({"--threads=1", "--stop-at=5"}),
             says("rank 0 is on host-1") && says("rank 1 is on host-2") && says("Paused at step 5"));
  CHECK_THAT(on_two_hosts({"--threads=1"}), says("Resuming") && says("2 ranks"));
  succeed_on_ranks(2, train_words(project, "one host", {"--threads=1"}));
  check_same_run(project / "private/run", project / "one host");
}

}  // namespace
}  // namespace sidelight::testing
