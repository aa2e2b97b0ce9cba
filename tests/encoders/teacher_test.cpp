// The table [teacher], and the method that learns from it.
#include <catch2/catch_test_macros.hpp>

#include "feature_file.hpp"
#include "formats/safetensors.hpp"
#include "program.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"
#include "tiny_methods.hpp"

namespace sidelight::testing {
namespace {

/// Has a run `teacher` with a lens, and a manifest `student.toml` that learns from it.
class Taught : public TinyProject {
 public:
  Taught() {
    write("teacher.toml", manifest_text("simclr", "vit", true));
    succeed(teach("teacher"));
    write("student.toml", R"(
      data = { main.path = "main", test.path = "test" }
      encoder = { plugin = "resnet", stages = [1, 1], width = 4, stem = "cifar" }
      teacher.weights = "teacher"
      method.plugin = "distill"
      train = { steps = 6, batch_size = 8 }
      eval.shade.score = "test"
    )");
  }

  Words teach(const std::string& run, Words more = {}) const {
    more.insert(more.begin(), {"train", path() / "teacher.toml", "--set=lens={}", "--out", path() / run});
    return more;
  }
  Words train(const std::string& run, Words more = {}) const {
    more.insert(more.begin(), {"train", path() / "student.toml", "--out", path() / run});
    return more;
  }
};

TEST_CASE("a frozen teacher gives a method the features that its own run gives") {
  const Taught project;
  for (int copy = 0; copy < 2; ++copy) {
    fs::create_directories(project / "copies");
    fs::copy(project / "main/dark/00.png", project / fmt::format("copies/{}.png", copy));
  }
  succeed({"embed", project / "teacher", project / "copies", "--out", project / "features.npy"});
  const Numbers features = read_feature_numbers(project / "features.npy");
  double weighted = 0;
  for (size_t column = 0; column < features.size() / 2; ++column) {
    weighted += features[column] * static_cast<double>(column + 1);
  }

  // The student's images are normalised in another way than the teacher's.
  succeed({"train", project.write("probe.toml", R"(
      data.main = { path = "copies", mean = [0.9, 0.1, 0.5], std = [2, 0.1, 1] }
      encoder = { plugin = "resnet", stages = [1], width = 4, stem = "cifar" }
      teacher.weights = "teacher"
      method.plugin = "teacher_probe"
      views = { crop = "sides", crop_scale = [1, 1], flip = 0, jitter = 0, grayscale = 0, size = 8 }
      train = { steps = 1, batch_size = 2 }
    )"),
           "--out", project / "probe"});
  const nlohmann::json logged = read_json_lines(project / "probe/metrics.jsonl").at(0);
  CHECK(std::abs(logged.at("weighted").get<double>() - weighted) < 1e-2);
  CHECK(logged.at("pooling_error").get<double>() < 1e-8);
  CHECK(logged.at("view_pixels") == 64);
}

TEST_CASE("a student resumes to the same bits, stores no teacher, and works without it") {
  const Taught project;
  CHECK_THAT(succeed({"check", project / "student.toml"}), says("at 8x8, through a lens"));
  succeed(project.train("unbroken"));
  succeed(project.train("paused", {"--stop-at=3"}));
  succeed({"train", project / "paused/manifest.toml", "--out", project / "paused"});
  check_same_run(project / "paused", project / "unbroken");
  const SafetensorsReader checkpoint(project / "paused/checkpoint.safetensors");
  for (const auto& [name, type] : checkpoint.types()) {
    CHECK(name.find("teacher") == std::string::npos);
  }

  succeed(project.train("plain", {"--set=teacher.lens=false"}));
  CHECK(SafetensorsReader(project / "plain/checkpoint.safetensors").types().at("encoder.fc.bias").shape ==
        Shape{8});
  CHECK(checkpoint.types().at("encoder.fc.bias").shape == Shape{32});

  // Its weights alone give the run's features, last layer included.
  succeed({"eval",
           project.write("alone.toml",
                         "data.main.path = 'main'\nencoder.weights = 'paused'\neval.shade.folds = 2"),
           "--out", project / "alone"});
  for (const std::string run : {"paused", "alone"}) {
    succeed({"embed", project / run, project / "test", "--out", project / (run + ".npy")});
  }
  CHECK(largest_difference(read_feature_numbers(project / "paused.npy"),
                           read_feature_numbers(project / "alone.npy")) < 1e-6);

  fs::remove_all(project / "teacher");
  succeed({"predict", project / "paused", project / "test", "--out", project / "predictions.csv"});
  succeed({"export", project / "paused", "--out", project / "student.onnx"});
  succeed({"eval", project / "paused", "--set=eval.shade.knn.neighbours=3"});
}

TEST_CASE("a student does not resume with a teacher whose lens has changed") {
  const Taught project;
  succeed(project.train("run", {"--stop-at=3"}));
  succeed({"eval", project / "teacher", "--set=lens.finder=false"});
  CHECK_THAT(refuse(project.train("run")), says("teacher.lens_revision was"));
}

TEST_CASE("a teacher that cannot be used is refused by its own keys") {
  const Taught project;
  const auto with_weights = [&](const char* name, Words more = {}) {
    more.push_back("--set=teacher.weights=" + (project / name).string());
    return refuse(project.train("run", more));
  };
  CHECK_THAT(with_weights("absent.safetensors"), says("teacher.weights is not available"));
  CHECK_THAT(with_weights("teacher", {"--set=teacher.dept=3"}), says("teacher.dept") && !says("encoder."));
  succeed(project.teach("paused", {"--stop-at=1"}));
  CHECK_THAT(with_weights("paused"), says("is a run that is not finished"));
  fs::copy(project / "teacher/encoder.safetensors", project / "alone.safetensors");
  CHECK_THAT(with_weights("alone.safetensors", {"--set=teacher.lens=true"}), says("no run with a lens"));
  CHECK_THAT(refuse(project.train("run", {"--set=method.plugin=simclr"})),
             says("the method learns from none"));
  CHECK_THAT(refuse({"check", project / "teacher.toml", "--set=method.plugin=distill"}),
             says("teacher.weights is required"));
}

}  // namespace
}  // namespace sidelight::testing
