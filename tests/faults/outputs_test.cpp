// What a command may replace, and what it must not.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <future>

#include "base/text.hpp"
#include "data/rows/image_listing.hpp"
#include "formats/safetensors.hpp"
#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

Words followed_by(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

/// With or without --force.
void check_never_replaced(const Words& command, const fs::path& file, const std::string& reason) {
  INFO(file);
  const std::string before = read_file(file);
  CHECK_THAT(refuse(command), says(file.filename()));
  CHECK_THAT(refuse(followed_by(command, {"--force"})), says(reason));
  CHECK((read_file(file) == before));
}

TEST_CASE("each command replaces its own earlier output, and anything else only by force") {
  const TinyProject project;
  const std::string run = project / "run";
  succeed(train_words(project, "run"));
  const std::vector<std::pair<Words, std::string>> commands{
      {{"embed", run, "test", "--out"}, "f.npy"},
      {{"predict", run, "test", "--out"}, "p.csv"},
      {{"export", run, "--out"}, "e.safetensors"},
      {{"export", run, "--out"}, "e.onnx"},
      {{"report", run, "--out"}, "r.html"},
      {{"data", "preview", project.manifest(), "--out"}, "views.png"},
      {{"data", "pack", project / "test", "--out"}, "test.pack"},
      {{"bench", project.manifest(), "--only-steps", "--steps=1", "--out"}, "bench.json"},
      {{"gpu-check", "op small relu, f32", "--device=cpu", "--json"}, "checks.json"}};
  for (const auto& [start, name] : commands) {
    INFO(name);
    const fs::path file = project.write(name, "mine");
    const Words command = followed_by(start, {file});
    CHECK_THAT(refuse(command), says(name + " exists") && says("--force"));
    CHECK(read_file(file) == "mine");
    succeed(followed_by(command, {"--force"}));
    CHECK((read_file(file) != "mine"));
    succeed(command);
  }
  CHECK_THAT(refuse(followed_by(commands[7].first, {project / "checks.json"})),
             says("not written by `bench`"));
  CHECK_THAT(refuse(followed_by(commands[1].first, {project / "f.csv"})), says("not written by `predict`"));

  project.write("run/audit.png", "mine");
  CHECK_THAT(refuse({"audit", run}), says("audit.png exists"));
  succeed({"audit", run, "--force"});
  succeed({"audit", run});
}

TEST_CASE("a file of the right format is not taken for our own") {
  const TinyProject project;
  const std::string run = project / "run";
  succeed(train_words(project, "run", {"--stop-at=0"}));
  project.write_image("photo.png", 100);
  CHECK_THAT(refuse({"data", "preview", project.manifest(), "--out", project / "photo.png"}),
             says("--force"));
  write_safetensors(project / "best.safetensors", {}, {{"format", "pt"}}, {});
  CHECK_THAT(refuse({"export", run, "--out", project / "best.safetensors"}), says("--force"));

  const fs::path array = project / "f.npy";
  const fs::path table = project / "f.csv";
  const Words embed{"embed", run, "test", "--out", array};
  succeed(embed);
  project.write("f.csv", read_file(table) + "24,mine.png,dark\n");
  CHECK_THAT(refuse(embed), says("--force"));
  succeed(followed_by(embed, {"--force"}));
  fs::last_write_time(array, fs::last_write_time(table) + std::chrono::seconds(1));
  CHECK_THAT(refuse(embed), says("--force"));
  fs::remove(table);
  CHECK_THAT(refuse(embed), says("--force"));
}

TEST_CASE("no input and no file of a run is replaced, even by force") {
  const TinyProject project;
  const std::string run = project / "run";
  succeed(train_words(project, "run"));
  project.write_image("one.png", 100);
  const fs::path table = project.write("list.csv", "path\none.png\nmain/dark/00.png\n");
  fs::create_symlink("list.csv", project / "link.csv");
  check_never_replaced({"embed", run, table, "--out", project / "list.npy"}, table, "is an input");
  check_never_replaced({"predict", run, project / "link.csv", "--out", table}, table, "is an input");

  const fs::path names = project.write("names.csv", "image\ndark/00.png\n");
  check_never_replaced({"predict", run, "test", "--set=data.test.exclude=" + names.string(), "--out", names},
                       names, "is an input");
  const Words preview{"data", "preview", project.manifest(), "--set=data.test.path=" + table.string(),
                      "--out"};
  for (const fs::path& image : {project / "side/03.png", project / "one.png"}) {
    check_never_replaced(followed_by(preview, {image}), image, "is an input");
  }

  const fs::path base = project.write("manifest.toml", read_file(project.manifest()));
  check_never_replaced(
      {"data", "pack", project.write("more.toml", "extends = 'manifest.toml'"), "--out", project.path()},
      base, "is an input");

  const fs::path predictions = project / "run/evaluations/shade/predictions-linear.csv";
  check_never_replaced({"predict", run, "side", "--out", predictions}, predictions, "a run's own files");
  const fs::path results = project / "run/results.json";
  check_never_replaced({"bench", "--out", results}, results, "a run's own files");
}

TEST_CASE("neither a run nor an output joins the set that lies around it") {
  const TinyProject project;
  const Words side = list_images(project / "side");
  for (const std::string run : {"side/runs/first", "side"}) {
    succeed(train_words(project, run, {"--stop-at=0"}));
    succeed({"audit", project / run});
    CHECK(list_images(project / "side") == side);
  }
  const std::string run = project / "side/runs/first";
  succeed({"embed", run, "side", "--out", run + "/f.npy"});
  CHECK(list_images(project / "side") == side);
  CHECK_THAT(refuse({"embed", run, "side", "--out", project / "main/f.npy"}), says("images of data.main"));
  CHECK_THAT(refuse({"data", "preview", project.manifest(), "--out", project / "test/new/views.png"}),
             says("images of data.test"));
  CHECK_THAT(refuse(train_words(project, "main/dark")), says("would hide"));
}

TEST_CASE("two writers of one file take turns, and each leaves it whole") {
  const ScratchFolder folder;
  const fs::path file = folder / "shared";
  std::future<void> second;
  {
    AtomicFile first(file);
    first.write("the first's ");
    second = std::async(std::launch::async, [&] { write_file_atomically(file, "second"); });
    CHECK(second.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout);
    first.write("bytes");
    first.commit();
    const std::string seen = read_file(file);
    CHECK((seen == "the first's bytes" || seen == "second"));
  }
  second.get();
  CHECK(files_in(folder.path()) == std::map<std::string, std::string>{{"shared", "second"}});
}

TEST_CASE("an added evaluation does not change the classifier that predict uses") {
  const TinyProject project;
  const std::string run = project / "run";
  succeed(train_words(project, "run"));
  const auto predict = [&] {
    succeed({"predict", run, "side", "--out", project / "p.csv"});
    return read_file(project / "p.csv");
  };
  const std::string before = predict();
  for (int index = 0; index < 24; ++index) {
    project.write_image(fmt::format("ages/{}/{}.png", index % 2 == 0 ? "old" : "young", index), 100);
  }
  // As a run of the first release.
  fs::remove(project / "run/evaluations/default.txt");
  for (const char* name : {"b", "a"}) {
    succeed({"eval", run, "--set=data.ages.path=" + (project / "ages").string(),
             fmt::format("--set=eval.{}={{fit='ages', folds=2}}", name)});
    CHECK(predict() == before);
  }
}

}  // namespace
}  // namespace sidelight::testing
