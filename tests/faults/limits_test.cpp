// Limits on files, memory, time and precision.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <regex>

#include "base/control_groups.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"
#include "manifest/manifest.hpp"
#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

/// `limit` is an option of ulimit's.
Outcome run_limited(const std::string& limit, const Words& arguments) {
  Words words{"-c", "ulimit " + limit + R"(; exec "$0" "$@")", SIDELIGHT_PROGRAM};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return Process("bash", words).wait();
}

TEST_CASE("a limit on the size of files fails any command with a message, and leaves what was there") {
  const TinyProject project;
  const std::string run = project / "run";
  succeed(train_words(project, "run", {"--stop-at=0"}));
  succeed({"embed", run, "side", "--out", project / "out/f.npy"});
  for (int index = 0; index < 10; ++index) {
    project.write_image(fmt::format("long/{}{}.png", std::string(200, 'x'), index), 100);
  }
  const auto before = files_in(project / "out");
  // The array fits, and its table does not.
  for (const Words& command : {Words{"embed", run, project / "long", "--out", project / "out/f.npy"},
                               Words{"export", run, "--out", project / "out/e.safetensors"},
                               Words{"export", run, "--out", project / "out/e.onnx"}}) {
    const Outcome outcome = run_limited("-f 1", command);
    CHECK(outcome.status == 1);
    CHECK_THAT(outcome.output, says("File too large"));
    CHECK((files_in(project / "out") == before));
  }
  CHECK(run_limited("-f 1", {"schema"}).status == 1);
}

TEST_CASE("a scoring that cannot be saved leaves no earlier score beside its predictions") {
  const TinyProject project;
  const std::string run = project / "run";
  succeed(train_words(project, "run", {"--set=eval.other.score=test"}));
  const nlohmann::json before = read_json(project / "run/results.json")["eval"];
  // The predictions fit, and the report does not.
  CHECK(run_limited("-f 40", {"eval", run, "--set=data.part={like='test', exclude=['dark/00.png']}",
                              "--set=eval.shade.score=part"})
            .status == 1);
  REQUIRE(split(read_file(project / "run/evaluations/shade/predictions-linear.csv"), '\n').size() == 1 + 23);
  const nlohmann::json after = read_json(project / "run/results.json")["eval"];
  CHECK_FALSE(after.contains("shade"));
  CHECK(after["other"] == before["other"]);
  CHECK_FALSE(fs::exists(project / "run/report.html"));

  succeed({"eval", run});
  CHECK(read_json(project / "run/results.json")["eval"]["shade"]["images"] == 23);
}

TEST_CASE("a run in bf16 resumes, and is scored and used, on a processor without it") {
  const TinyProject project;
  const std::string run = project / "run";
  const std::string in_bf16 = "--set=train.precision=bf16";
  succeed(train_words(project, "run", {in_bf16, "--device=reference", "--stop-at=0"}));
  succeed(train_words(project, "twin", {"--device=reference", "--stop-at=0"}));
  const ScopedVariable without_bf16("ONEDNN_MAX_CPU_ISA", "AVX2");
  CHECK_THAT(succeed({"embed", run, "test", "--out", project / "a.npy", "--device=cpu"}), says("in f32"));
  succeed({"embed", project / "twin", "test", "--out", project / "b.npy", "--device=cpu"});
  CHECK((read_file(project / "a.npy") == read_file(project / "b.npy")));

  succeed(train_words(project, "run", {in_bf16, "--device=cpu"}));
  for (const Words& command : {Words{"eval", run}, Words{"audit", run}, Words{"report", run},
                               Words{"predict", run, "test", "--out", project / "p.csv"}}) {
    Words on_cpu = command;
    on_cpu.emplace_back("--device=cpu");
    CHECK_THAT(succeed(on_cpu), says("has no bf16") && !says("no pictures"));
  }
}

TEST_CASE("networks that are far too large are refused before any step is planned") {
  const TinyProject project;
  const fs::path manifest = project.write("huge.toml", R"(
    data.main = { path = "main", size = 32 }
    encoder = { plugin = "vit", size = "large", depth = 96 }
    method.plugin = "dino"
    train.memory_limit = "64 MiB")");
  CHECK_THAT(refuse({"train", manifest, "--out", project / "run"}), says("for their weights alone"));
}

TEST_CASE("a batch that is far too large is refused before the images are read, and with one that fits") {
  const TinyProject project;
  const auto words = [&](const std::string& rows) {
    return train_words(project, "run",
                       {"--stop-at=0", "--set=data.main.size=160", "--set=train.memory_limit=100 MiB",
                        "--set=train.batch_size=" + rows});
  };
  for (int index = 0; index < 1000; ++index) {
    project.write_image(fmt::format("main/more/{}.png", index), 60);
  }
  // Reading it would end the command with another error.
  const fs::path broken = project.write("test/dark/broken.png", "no picture");
  const std::string refusal = refuse(words("1024"));
  CAPTURE(refusal);
  std::smatch rows;
  REQUIRE(std::regex_search(refusal, rows, std::regex("a batch of (\\d+) fits, and `sidelight check`")));
  fs::remove(broken);
  fs::remove_all(project / "main/more");
  succeed(words(rows[1]));
}

TEST_CASE("a key that is nested very deeply is refused, and dots elsewhere are not counted") {
  std::string deep;
  for (int part = 0; part < 200'000; ++part) {
    deep += "a.";
  }
  for (const std::string& line : {deep + "a = 1", "[" + deep + "a]", "x = {" + deep + "a = 1}",
                                  R"(x = ['''a'''', """\"""", {)" + deep + "a = 1}]"}) {
    CHECK_THAT(error_of([&] { parse_manifest("# it's\n" + line, "deep.toml"); }),
               says("deep.toml:2: a key may have at most"));
  }
  const std::string value = "{" + deep + "a = 1}";
  CHECK((parse_manifest("", "m", {"x=" + value}).entries.at("x").typed_text == value));
  const std::string dots(100, '.');
  CHECK(parse_manifest(fmt::format("a = '{0}' # {0}\nb = \"\\\"{0}\"\nc = '''\n{0}'''", dots), "m")
            .entries.size() == 3);
}

/// How often the manual's script is started, if each job ends with that status before the evaluation does.
int count_slurm_jobs(int jobs_of_training, int status = 0) {
  const std::string manual = read_file(fs::path(SIDELIGHT_SOURCE) / "docs/gpus-and-clusters.md");
  const size_t start = manual.find("#!/bin/bash");
  const ScratchFolder folder;
  folder.write("job.sh", manual.substr(start, manual.find("```", start) - start));
  const fs::path cluster = folder.write("cluster.sh", R"sh(
    cd "$(dirname "$0")" && mkdir -p runs/polyps
    srun() { if ((job <= training)); then echo "$job" >runs/polyps/checkpoint.safetensors; fi; return "$ending"; }
    scontrol() { touch queued; }
    training=$1 ending=$2 SLURM_JOB_ID=1
    for job in {1..20}; do
      (source job.sh) >/dev/null 2>&1
      rm queued 2>/dev/null || break
    done
    exit "$job")sh");
  return Process("bash", {cluster, std::to_string(jobs_of_training), std::to_string(status)}).wait().status;
}

TEST_CASE("the manual's Slurm script gives an evaluation one whole job, and then stops") {
  CHECK(count_slurm_jobs(1) == 2);
  CHECK(count_slurm_jobs(3) == 4);
}

TEST_CASE("the manual's Slurm script requeues after a lost rank, but not for ever") {
  CHECK(count_slurm_jobs(0, 1) == 3);
  CHECK(count_slurm_jobs(5, 128 + 9) == 7);
  CHECK(count_slurm_jobs(5, 2) == 1);
  CHECK(count_slurm_jobs(5, 3) == 1);
}

TEST_CASE("threads follow Slurm's cores for a task, and the quota of a control group") {
  const ScopedVariable unchosen("OMP_NUM_THREADS", "");
  const ScopedVariable cores("SLURM_CPUS_PER_TASK", "1");
  CHECK(default_threads() == 1);

  const ScratchFolder root;
  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  CHECK(cores_by_quota(root.path()) > most_threads);
  root.write("sys/fs/cgroup/job/cpu.max", "250000 100000\n");
  CHECK(cores_by_quota(root.path()) == 2);

  root.write("proc/self/cgroup", "5:cpu,cpuacct:/job\n3:cpuset:/\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  CHECK(cores_by_quota(root.path()) > most_threads);
  root.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  CHECK(cores_by_quota(root.path()) == 1);
}

TEST_CASE("a train that is typed into an interactive srun is one process") {
  const TinyProject project;
  const ScopedVariable tasks("SLURM_STEP_NUM_TASKS", "4");
  const ScopedVariable terminal("SLURM_PTY_PORT", "40000");
  CHECK_THAT(succeed(train_words(project, "run", {"--stop-at=1"})), says("trains alone"));
}

#ifndef __SANITIZE_ADDRESS__
TEST_CASE("under ulimit -v, a set that does not fit streams, and a step that does not fit is refused") {
  const TinyProject project;
  std::string rows = "path\n";
  for (int row = 0; row < 6000; ++row) {
    rows += fmt::format("side/{:02}.png\n", row % 12);
  }
  project.write("rows.csv", rows);
  // 1.1 GiB of pixels, which train.cache_mib allows.
  const fs::path manifest = project.write("large.toml", R"(
    data.main = { path = "rows.csv", size = 256, normalise = "none" }
    views.size = 16
    encoder = { plugin = "resnet", stages = [1], width = 4 }
    method = { plugin = "simclr", projector = [16] }
    train.batch_size = 8)");
  const auto train_in_1_gib = [&](const std::string& run, const std::string& setting) {
    return Process("bash",
                   {"-c", R"(ulimit -v 1048576 && exec "$@")", "-", SIDELIGHT_PROGRAM, "train", manifest,
                    "--out", project / run, "--stop-at=2", "--threads=2", "--device=cpu", setting})
        .wait();
  };
  const Outcome streamed = train_in_1_gib("run", "--set=seed=0");
  CHECK(streamed.status == 0);
  CHECK_THAT(streamed.output, says("do not fit in memory beside the step"));

  const Outcome refused = train_in_1_gib("wide", "--set=method.projector=[10000, 10000, 10000]");
  CHECK(refused.status == 2);
  CHECK_THAT(refused.output, says("this machine can spare"));
}
#endif

}  // namespace
}  // namespace sidelight::testing
