// A `path` that is a pattern or a list.
#include <catch2/catch_test_macros.hpp>

#include "base/path_pattern.hpp"
#include "data/rows/given_rows.hpp"
#include "program.hpp"
#include "project.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

Names paths_of(const Project& project, const std::string& path) {
  return cells(project.rows("path = " + path), column::path);
}

TEST_CASE("a pattern takes the images that it matches, and their classes from the level that varies") {
  const Project project;
  project.write_images({"MT_Crack/Pics/1.jpg", "MT_Crack/Pics/1.png", "MT_Crack/Pics/2.JPG",
                        "MT_Free/Pics/3.jpg", "MT_Free/Pics/.4.jpg", "MT_Free/Pics/old/5.jpg",
                        "other/Pics/6.jpg", "7.jpg"});
  project.write("MT_notes.txt", "");
  project.write("MT_Free/Pics/8.heic", "");
  const Rows rows = project.rows("path = 'MT_*/Pics/*.jpg'");
  CHECK(cells(rows, column::path) ==
        Names{"MT_Crack/Pics/1.jpg", "MT_Crack/Pics/2.JPG", "MT_Free/Pics/3.jpg"});
  CHECK(cells(rows, column::label) == Names{"MT_Crack", "MT_Crack", "MT_Free"});
  CHECK(cells(rows, column::group).empty());

  CHECK(paths_of(project, "'MT_Free/**/*.jpg'") == Names{"Pics/3.jpg", "Pics/old/5.jpg"});
  CHECK(paths_of(project, "'**/[57].jpg'") == Names{"7.jpg", "MT_Free/Pics/old/5.jpg"});
  CHECK(paths_of(project, "'**/old'") == Names{"MT_Free/Pics/old/5.jpg"});
  CHECK(paths_of(project, "'o*'") == Names{"other/Pics/6.jpg"});
  CHECK(paths_of(project, R"('MT_Crack\Pics\?.{png,tif}')") == Names{"1.png"});
  CHECK_THAT(project.refusal("path = 'MT_*/Imgs/*.jpg'"), says("as a pattern it matches nothing"));
  CHECK_THAT(project.refusal("path = '*.txt'"), says("matches no image file"));
  CHECK_THAT(project.refusal("path = 'MT_Free/Pics/*'"), says("8.heic is in a format that cannot be read"));

  CHECK(is_matched_by(project / "MT_*/Pics/*.jpg", project / "MT_New/Pics/9.jpg"));
  CHECK_FALSE(is_matched_by(project / "MT_*/Pics/*.jpg", project / "preview.jpg"));
}

TEST_CASE("a real name wins over its reading as a pattern") {
  const Project project;
  project.write_images({"scans [12]/a/1.png", "scans [12]/b/2.png", "scans 1/a/3.png", "x, /y/4.png"});
  CHECK(paths_of(project, "'scans [12]'") == Names{"a/1.png", "b/2.png"});
  CHECK(paths_of(project, "'scans [12]/*/2.png'") == Names{"b/2.png"});
  CHECK(paths_of(project, "'scans [13]'") == Names{"scans 1/a/3.png"});
  CHECK(paths_of(project, "'x, /y'") == Names{"4.png"});
}

TEST_CASE("a list takes its entries in order, and each image once") {
  const Project project;
  project.write_images({"set/dogs/1.png", "set/dogs/2.png", "set/cats/3.png", "set/owls/4.png"});
  const Rows rows = project.rows("path = ['set/dogs', 'set/c*/*.png', 'set/dogs/2.png']");
  CHECK(cells(rows, column::path) == Names{"dogs/1.png", "dogs/2.png", "cats/3.png"});
  CHECK(cells(rows, column::label) == Names{"dogs", "dogs", "cats"});
  CHECK(paths_of(project, "['set/owls']") == Names{"4.png"});
  CHECK(project
            .rows("path = 'set'", {"data.main.path=['" + (project / "set/owls").string() + "', '" +
                                   (project / "set/cats").string() + "']"})
            .table.rows() == 2);

  project.write("list.csv", "path\n");
  CHECK_THAT(project.refusal("path = ['set/dogs', 'set/cows']"), says("cows does not exist"));
  CHECK_THAT(project.refusal("path = ['set/dogs', 'list.csv']"), says("a list takes image files"));
  CHECK_THAT(project.refusal("path = []"), says("is an empty list"));

  const GivenImages given{.files = {project / "set/d*", project / "set/owls"}};
  CHECK(cells(list_given_images(&given, "", ""), column::label) == Names{"dogs", "dogs", "owls"});
}

TEST_CASE("subfolders that listed folders share are their classes, unless they are patients") {
  const Project project;
  project.write_images(
      {"a/ill/1.png", "a/well/2.png", "disk/b/ill/3.png", "ill/p1/4.png", "ill/p2/5.png", "well/p1/6.png"});
  CHECK(cells(project.rows("path = ['a', 'disk/b']"), column::label) == Names{"ill", "well", "ill"});
  const Rows rows = project.rows("path = ['ill', 'well']");
  CHECK(cells(rows, column::label) == Names{"ill", "ill", "well"});
  CHECK(cells(rows, column::group) == Names{"p1", "p2", "p1"});
}

TEST_CASE("a level with one name for all images hides no classes") {
  const Project project;
  project.write_images(
      {"set/v2/crack/Pics/1.png", "set/v2/free/Pics/2.png", "one/ill/case 1/3.png", "one/ill/case 2/4.png"});
  const Rows rows = project.rows("path = 'set'");
  CHECK(cells(rows, column::label) == Names{"crack", "free"});
  CHECK(cells(rows, column::group).empty());
  CHECK(cells(project.rows("path = 'one'"), column::label) == Names{"ill", "ill"});
}

TEST_CASE("a run of patterns resumes, also after a move, and embeds a pattern") {
  const Project project;
  project.write_images({"p/MT_a/1.png", "p/MT_a/2.png", "p/MT_b/3.png", "p/more/4.png"}, 8, 8);
  project.write(
      "p/m.toml",
      "data.main.path = ['MT_*/*.png', 'more']\nmethod.plugin = 'simclr'\n"
      "encoder = {plugin = 'resnet', width = 4, stem = 'small'}\ntrain = {steps = 3, batch_size = 4}\n");
  succeed({"train", project / "p/m.toml", "--out", project / "p/run", "--stop-at", "1"});
  succeed({"train", project / "p/m.toml", "--out", project / "p/run", "--stop-at", "2"});
  fs::rename(project / "p", project / "q");
  succeed({"train", project / "q/run/manifest.toml", "--out", project / "q/run"});
  CHECK(read_json_lines(project / "q/run/metrics.jsonl").back().at("step") == 2);
  succeed({"embed", project / "q/run", project / "q/MT_?/[23].png", "--out", project / "e.npy"});
  CHECK_THAT(read_file(project / "e.csv"), says("MT_a/2.png") && says("MT_b/3.png") && !says("1.png"));
}

}  // namespace
}  // namespace sidelight::testing
