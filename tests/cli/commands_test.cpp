#include <catch2/catch_test_macros.hpp>

#include <cstring>

#include "loopback_server.hpp"
#include "program.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"
#include "support/manifest_runs.hpp"

namespace sidelight::testing {
namespace {

/// The rows of an array that `embed` wrote for the tiny project's encoder.
std::vector<Numbers> read_features(const fs::path& file) {
  constexpr size_t data_start = 128;
  const std::string bytes = read_file(file);
  std::vector<Numbers> rows;
  std::array<float, 8> row{};
  for (size_t at = data_start; at < bytes.size(); at += sizeof row) {
    std::memcpy(row.data(), bytes.data() + at, sizeof row);
    rows.emplace_back(row.begin(), row.end());
  }
  CHECK_THAT(bytes.substr(0, data_start),
             says("'shape': (" + std::to_string(rows.size()) + ", 8)") && says("'<f4'"));
  return rows;
}

TEST_CASE("check prints counts, parameters and memory, and writes nothing") {
  const TinyProject project;
  const auto before = files_in(project.path());
  CHECK_THAT(succeed({"check", project.manifest()}),
             says("24 images, 2 classes") && says("12 images, no labels") && says("6 main and 2 side rows") &&
                 says("12 (3 epochs of 4)") && says("1812, of which 1364 in the encoder") &&
                 says("planned on cpu"));
  CHECK((files_in(project.path()) == before));
  CHECK_THAT(refuse({"check", project.manifest(), "--set", "encoder.stem=big"}),
             says("encoder.stem cannot be 'big'"));
}

TEST_CASE("check says where data are absent, and still plans") {
  const TinyProject project;
  fs::remove_all(project / "main");
  CHECK_THAT(succeed({"check", project.manifest(), "--set", "data.main.size=48"}),
             says("absent") && says("48x48") && says("planned on cpu"));
  CHECK_THAT(succeed({"check", project.manifest()}), says("224x224, 3 channels (assumed"));
}

TEST_CASE("every shipped manifest is planned without its data") {
  const ScopedVariable no_data("SIDELIGHT_DATA", std::nullopt);
  const ScratchFolder empty_cache;
  const ScopedVariable no_models("HF_HUB_CACHE", empty_cache.path().string());
  const ScopedVariable no_downloads("HF_HUB_OFFLINE", "1");
  CHECK_THAT(succeed({"check", SIDELIGHT_SOURCE "/configs/cifar-small/side.toml"}), says("SIDELIGHT_DATA"));
  int manifests = 0;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(fs::path(SIDELIGHT_SOURCE) / "configs")) {
    if (entry.path().extension() == ".toml") {
      for (const Words& overrides : overrides_of_each_run(entry.path())) {
        Words words{"check", entry.path()};
        for (const std::string& setting : overrides) {
          words.insert(words.end(), {"--set", setting});
        }
        CHECK_THAT(succeed(words), says("absent") && says("planned on cpu"));
        ++manifests;
      }
    }
  }
  CHECK(manifests >= 100);
}

TEST_CASE("eval repeats a run's results, and leaves an unfinished one unfinished") {
  const TinyProject project;
  succeed(train_words(project, "run", {"--stop-at", "5"}));
  CHECK_THAT(succeed({"eval", project / "run"}), says("unfinished, at step 5 of 12") && says("shade"));
  CHECK_FALSE(fs::exists(project / "run/results.json"));

  succeed(train_words(project, "run"));
  const auto before = files_in(project / "run");
  project.write("run/results.json", "damaged");
  succeed({"eval", project / "run"});
  CHECK((files_in(project / "run") == before));
  CHECK_THAT(refuse({"eval", project / "main"}), says("is not a run folder"));
}

TEST_CASE("classes match by name, not by position") {
  const TinyProject project;
  fs::remove_all(project / "test/dark");
  succeed(train_words(project, "lacking"));
  CHECK(read_json(project / "lacking/results.json")["eval"]["shade"]["linear"]["accuracy"] == 1.0);

  for (int index = 0; index < 4; ++index) {
    project.write_image("test/grey/" + std::to_string(index) + ".png", 125);
  }
  CHECK_THAT(succeed(train_words(project, "extra")), says("no images of grey"));
  const nlohmann::json knn = read_json(project / "extra/results.json")["eval"]["shade"]["knn"];
  CHECK(knn["accuracy"] == 0.75);
  CHECK(knn["mean_per_class"] == 0.5);
}

TEST_CASE("embed gives each image its own row, in path order, without the training data") {
  const TinyProject project;
  succeed(train_words(project, "run"));
  fs::remove_all(project / "main");
  succeed({"embed", project / "run", "test", "--out", project / "out/all.npy"});
  const std::vector<Numbers> all = read_features(project / "out/all.npy");
  REQUIRE(all.size() == 24);
  CHECK_THAT(read_file(project / "out/all.csv"),
             says("id,name,label\n0,dark/00.png,dark\n") && says("23,light/11.png,light\n"));

  // Other neighbours and a padded batch must not change an image's features.
  project.write("few/=1+1.png", read_file(project / "test/light/11.png"));
  project.write("few/a, \"b\".png", read_file(project / "test/dark/02.png"));
  succeed({"embed", project / "run", project / "few", "--out", project / "few.npy"});
  const std::vector<Numbers> few = read_features(project / "few.npy");
  REQUIRE(few.size() == 2);
  CHECK(largest_difference(few[0], all[23]) < 1e-5);
  CHECK(largest_difference(few[1], all[2]) < 1e-5);
  CHECK(largest_difference(few[0], few[1]) > 1e-2);
  CHECK(read_file(project / "few.csv") == "id,name,label\n0,'=1+1.png,\n1,\"a, \"\"b\"\".png\",\n");
}

TEST_CASE("embed refuses what it cannot read or would destroy") {
  const TinyProject project;
  succeed(train_words(project, "run"));
  CHECK_THAT(refuse({"embed", project / "run", "tset", "--out", project / "f.npy"}),
             says("'tset'") && says("side, test"));
  CHECK_THAT(refuse({"embed", project / "run", "test", "--out", project / "f.csv"}), says(".npy"));
  project.write("f.csv", "id,name,label\n7,patient,adenoma\n");
  CHECK_THAT(refuse({"embed", project / "run", "test", "--out", project / "f.npy"}), says("f.csv exists"));
  CHECK(read_file(project / "f.csv") == "id,name,label\n7,patient,adenoma\n");
  for (int time = 0; time < 2; ++time) {
    succeed({"embed", project / "run", "test", "--out", project / "g.npy"});
  }
}

TEST_CASE("data get asks the mirror, and keeps nothing that fails its check") {
  const ScratchFolder root;
  LoopbackServer server;
  server.serve("/cifar-10-binary.tar.gz", {.body = "not the archive"});
  const ScopedVariable data("SIDELIGHT_DATA", root.path().string());
  const Outcome outcome = sidelight({"data", "get", "cifar10", "--mirror", server.url()});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.output, says("cifar-10-binary.tar.gz"));
  CHECK(server.requests() == Words{"/cifar-10-binary.tar.gz"});
  CHECK(fs::is_empty(root.path()));
  CHECK_THAT(refuse({"data", "get", "minst", "--mirror", server.url()}), says("did you mean 'mnist'"));
}

TEST_CASE("the set-up script keeps a download only if its checksum is right") {
  const ScratchFolder scratch;
  LoopbackServer server;
  server.serve("/tool", {.body = "abc"});
  const auto fetch = [&](const std::string& checksum) {
    return Process("bash", {"-c", R"(source "$0" && fetch_checked "$@")",
                            fs::path(SIDELIGHT_SOURCE) / "cmake/environment.sh", server.url() + "/tool",
                            checksum, scratch / "bin/tool"})
        .wait();
  };
  const Outcome refused = fetch("0123");
  if (refused.output.find("neither curl nor wget") != std::string::npos) {
    SKIP("needs curl or wget");
  }
  CHECK(refused.status == 1);
  CHECK_THAT(refused.output, says("not 0123; it was not used"));
  CHECK(fs::is_empty(scratch / "bin"));
  CHECK(fetch("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad").status == 0);
  CHECK(read_file(scratch / "bin/tool") == "abc");
}

TEST_CASE("torchvision loads the encoder and gives the features that embed gives") {
  const char* python = std::getenv("SIDELIGHT_PYTHON");
  if (python == nullptr) {
    SKIP("needs a Python peer: set SIDELIGHT_PYTHON to a python with torchvision, safetensors and Pillow");
  }
  const TinyProject project;
  for (const std::string depth : {"18", "50"}) {
    const std::string run = project / ("resnet" + depth);
    succeed({"train", project.manifest(), "--out", run, "--stop-at", "4", "--set", "data.main.size=8",
             "--set",
             "encoder={depth=" + depth +
                 ", width=64, stem='standard', stages=" + (depth == "18" ? "[2,2,2,2]}" : "[3,4,6,3]}")});
    succeed({"embed", run, project / "test", "--out", run + "/features.npy"});
    const Outcome outcome = Process(python, {SIDELIGHT_SOURCE "/tests/cli/torchvision_peer.py", run,
                                             project / "test", "resnet" + depth})
                                .wait();
    INFO(outcome.output);
    CHECK(outcome.status == 0);
  }
}

}  // namespace
}  // namespace sidelight::testing
