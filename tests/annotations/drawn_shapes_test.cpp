// The files of the tools that people annotate with.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <array>
#include <map>
#include <set>

#include "base/random.hpp"
#include "collection.hpp"
#include "formats/png.hpp"

namespace sidelight::testing {
namespace {

const std::string beside = "path = 'set'\nboxes = 'set'\n";
const std::string by_strips = "side_samples = 'strips'\n";

std::string coco_of(const std::string& name, const std::string& label, const std::string& more = "") {
  return fmt::format(
      R"({{"images": [{{"id": 1, "file_name": "{}"}}], "categories": [{{"id": 1, "name": "{}"}}],
      "annotations": [{{"image_id": 1, "category_id": 1, "bbox": [10, 20, 40, 30]{}}}]}})",
      name, label, more);
}

std::string cvat_of(const std::string& shapes) {
  return R"(<annotations><version>1.1</version><image id="0" name="a.jpg" width="100" height="80">)" +
         shapes + R"(</image><image id="1" name="b.jpg" width="100" height="80"/></annotations>)";
}

std::string labelme_of(const std::string& kind, const std::string& points) {
  return fmt::format(R"({{"flags": {{}}, "imagePath": "..\\other.jpg", "imageWidth": 100, "imageHeight": 80,
      "shapes": [{{"label": "polyp", "shape_type": "{}", "points": {}}}]}})",
                     kind, points);
}

const std::string ring = "[[[10, 20], [50, 25], [30, 50], [10, 20]]]";

std::string feature_of(const std::string& kind, const std::string& points, const std::string& label) {
  return fmt::format(R"({{"type": "Feature", "geometry": {{"type": "{}", "coordinates": {}}},
      "properties": {{"classification": {}}}}})",
                     kind, points, label);
}

using Files = std::vector<std::pair<std::string, std::string>>;

/// Each marks a polyp in a.jpg, from (10, 20) to (50, 50).
const Files one_polyp{
    {"all.xml",
     cvat_of(R"(<box label="polyp" xtl="10" ytl="20" xbr="50" ybr="50"><attribute/></box><tag label="x"/>)")},
    {"all.xml", cvat_of(R"(<box label="polyp" xtl="15" ytl="15" xbr="45" ybr="55" rotation="270.00"/>)")},
    {"all.xml", cvat_of(R"(<polygon label="polyp" points="10.00,20.00;50.00,25.00;30.00,50.00"/>)")},
    {"all.xml", cvat_of(R"(<ellipse label="polyp" cx="30" cy="35" rx="15" ry="20" rotation="90"/>)")},
    {"all.xml", cvat_of(R"(<mask label="polyp" rle="0, 1200" left="10" top="20" width="40" height="30"/>)")},
    {"a.json", labelme_of("rectangle", "[[50, 50], [10, 20]]")},
    {"a.JSON", labelme_of("polygon", "[[10, 20], [50, 25], [30, 50]]")},
    {"a.json", labelme_of("mask", "[[10, 20], [49, 49]]")},
    {"a.geojson", feature_of("Polygon", ring, R"({"name": "polyp"})")},
    {"a.jpg.geojson", "[" + feature_of("MultiPolygon", "[" + ring + "]", R"({"names": ["polyp"]})") + "]"},
    {"a.json",
     R"({"type": "FeatureCollection", "features": [)" + feature_of("Polygon", ring, "\"polyp\"") + "]}"},
    {"a.txt", "0 0.1 0.25 0.5 0.3 0.3 0.625"},
    {"a.txt", "0 0.1 0.4 0.3 0.25 0.5 0.5 0.3 0.625"},
    {"a.txt", "0 0.3 0.4375 0.4 0.375 0.2 0.3 2 0 0 0"},
    {"a.txt", "0 0.3 0.4375 0.4 0.375 0.2 0.3 1 0.3 0.4 1"},
};

TEST_CASE("each tool's shapes give the box around them") {
  for (const auto& [name, content] : one_polyp) {
    INFO(content);
    const Collection files;
    files.write_frame("set/a.jpg");
    files.write_frame("set/b.jpg");
    files.write("set/classes.txt", "polyp");
    files.write("set/notes.json", R"({"year": 2024})");
    files.write("set/" + name, content);
    CHECK(samples_in(files.rows("main", beside)) == Lines{"a.jpg 20 10 30 40 polyp"});
  }
}

TEST_CASE("turned and round shapes give their upright bounds") {
  for (const auto& [name, content, sample] : std::vector<std::array<std::string, 3>>{
           {"c.json", coco_of("a.jpg", "x", R"(, "attributes": {"rotation": 90.0})"), "a.jpg 15 15 40 30 x"},
           {"c.json", coco_of("a.jpg", "x", R"(, "attributes": {"rotation": -45})"), "a.jpg 10 5 50 50 x"},
           {"c.xml", cvat_of(R"(<ellipse label="x" cx="30" cy="30" rx="10" ry="10" rotation="45"/>)"),
            "a.jpg 20 20 20 20 x"},
           {"a.json", labelme_of("circle", "[[30, 30], [36, 38]]"), "a.jpg 20 20 20 20 polyp"},
           {"a.geojson", feature_of("Polygon", ring, R"({"names": ["Tumor", "Positive"]})"),
            "a.jpg 20 10 30 40 Tumor: Positive"}}) {
    const Collection files;
    files.write_frame("set/a.jpg");
    files.write("set/" + name, content);
    CHECK(samples_in(files.rows("main", beside)) == Lines{sample});
  }
}

TEST_CASE("a frame with a point, a line or only a tag gives no side sample") {
  for (const auto& [name, content] :
       Files{{"all.xml", cvat_of(R"(<points label="polyp" points="10,20;30,40"/>)")},
             {"all.xml", cvat_of(R"(<polyline label="polyp" points="10,20;30,40"/>)")},
             {"all.xml", cvat_of(R"(<tag label="polyp"/>)")},
             {"a.json", labelme_of("line", "[[10, 20], [30, 40]]")},
             {"a.json", labelme_of("point", "[[10, 20]]")},
             {"a.json", R"({"flags": {"polyp": true}, "shapes": []})"},
             {"a.geojson", feature_of("MultiPoint", "[[10, 20], [30, 40]]", "null")}}) {
    INFO(content);
    const Collection files;
    files.write_frame("set/a.jpg");
    files.write_frame("set/b.jpg");
    files.write("set/" + name, content);
    CHECK(samples_in(files.rows("side", beside + by_strips + "unannotated = 'empty'\nmin_diagonal = 0")) ==
          Lines{"b.jpg"});
  }
}

TEST_CASE("CVAT's tracks give the frames of a video") {
  const Collection files;
  for (const char* frame : {"000000", "000002", "000004", "000006"}) {
    files.write_frame(fmt::format("set/images/frame_{}.jpg", frame));
  }
  files.write("set/annotations.xml",
              R"(<annotations><meta><task><start_frame>0</start_frame><stop_frame>4</stop_frame>
      <frame_filter>step=2</frame_filter></task></meta><track id="3" label="polyp">
      <box frame="2" outside="0" xtl="10" ytl="20" xbr="50" ybr="50"/>
      <box frame="4" outside="1" xtl="10" ytl="20" xbr="50" ybr="50"/></track></annotations>)");
  const Rows main = files.rows("main", beside);
  CHECK(samples_in(main) == Lines{"images/frame_000002.jpg 20 10 30 40 polyp"});
  CHECK(cells_in(main, {"unique_id"}) == Lines{"set/annotations#3"});
  const Lines side = cells_in(files.rows("side", beside + by_strips), {column::path});
  CHECK(std::set(side.begin(), side.end()) == std::set<std::string>{"images/frame_000000.jpg",
                                                                    "images/frame_000002.jpg",
                                                                    "images/frame_000004.jpg"});
}

TEST_CASE("each of several COCO files speaks of its own folder's images") {
  for (const auto& [frames, boxes] :
       Files{{"set/{}/0.jpg", "set/{}/_annotations.coco.json"},
             {"set/{}/images/0.jpg", "set/{}/annotations/instances_default.json"},
             {"set/images/{}/0.jpg", "set/annotations/instances_{}.json"},
             {"set/{}/0.jpg", "sister/{}/boxes.json"}}) {
    INFO(boxes);
    const Collection files;
    Lines expected;
    for (const char* part : {"train", "val"}) {
      files.write_frame(fmt::format(fmt::runtime(frames), part));
      files.write(fmt::format(fmt::runtime(boxes), part), coco_of("0.jpg", part));
      expected.push_back(fmt::format(fmt::runtime(frames), part).substr(4) + " " + part);
    }
    const std::string keys = fmt::format("path = 'set'\nboxes = '{}'", boxes.substr(0, boxes.find('/')));
    CHECK(cells_in(files.rows("main", keys), {column::path, column::label}) == expected);
  }

  const Collection files;
  files.write_frame("set/a/1.jpg");
  files.write_frame("set/b/0.jpg");
  files.write_frame("set/b/1.jpg");
  files.write("set/all.json", coco_of("1.jpg", "x"));
  CHECK_THAT(error_of([&] { files.rows("main", beside); }), says("either a/1.jpg or b/1.jpg"));
  fs::remove(files / "set/all.json");
  files.write("set/a/c.json",
              R"({"images": [{"id": 1, "file_name": "1.jpg"}, {"id": 2, "file_name": "0.jpg"}],
      "annotations": [{"image_id": 2, "bbox": [1, 1, 9, 9]}]})");
  files.write("set/b/c.json", coco_of("1.jpg", "x"));
  CHECK(cells_in(files.rows("main", beside), {column::path}) == Lines{"b/1.jpg"});
}

TEST_CASE("YOLO's class names are those nearest to each label file") {
  const Collection files;
  for (const std::string folder : {"set/a/", "set/b/", "set/c/"}) {
    files.write_frame(folder + "0.jpg");
    files.write(folder + "0.txt", "1 0.5 0.5 0.2 0.2");
  }
  files.write("set/a/classes.txt", "ulcer\npolyp");
  files.write("set/b/classes.txt", "polyp\nulcer");
  files.write("set/hyp.yaml", "lr0: [0.01");
  files.write("set/list", "x\nulcère");
  for (const char* names : {R"(names: [x, "ulc\xE8re"])", "{\"names\": {\"1\": \"ulc\\u00e8re\", \"5\": x}}",
                            "all: &all\n- x\n- >-\n  ulcère\nnames: *all", "names: list"}) {
    INFO(names);
    files.write("set/bowel.yml", names);
    CHECK(cells_in(files.rows("main", beside), {column::label}) == Lines{"polyp", "ulcer", "ulcère"});
  }
  files.write("set/other.yaml", "names: [a, b]");
  CHECK_THAT(error_of([&] { files.rows("main", beside); }),
             says("bowel.yml and") && says("different classes"));
  files.write("set/set.yaml", "names: [a, b]\nkpt_shape: [2, 2]");
  files.write("set/c/0.txt", "1 0.3 0.4375 0.4 0.375 0.2 0.3 0.4 0.4");
  CHECK(samples_in(files.rows("main", beside)).back() == "c/0.jpg 20 10 30 40 b");
  files.write("set/data.yaml", "names: [a");
  CHECK_THAT(error_of([&] { files.rows("main", beside); }), says("data.yaml cannot be read as YAML"));
}

TEST_CASE("a finished YOLO data set's images without a label file are background") {
  const Collection files;
  for (const char* frame : {"train/a", "train/b", "train/more/c", "test/d", "todo/e"}) {
    files.write_frame(fmt::format("set/images/{}.jpg", frame));
  }
  files.write("set/labels/train/a.txt", "0 0.5 0.5 0.2 0.2");
  const auto empty_frames = [&](const std::string& more = "") {
    const Rows rows = files.rows("side", "path = 'set/images'\nboxes = 'set/labels'\n" + by_strips + more);
    const Lines paths = cells_in(rows, {column::path});
    std::set found(paths.begin(), paths.end());
    found.erase("train/a.jpg");
    const auto is_told = [&](const std::string& note) {
      return note.find(fmt::format(": {} (such as train/b.jpg)", found.size())) != std::string::npos;
    };
    CHECK(std::ranges::any_of(rows.notes, is_told) == !found.empty());
    return Lines(found.begin(), found.end());
  };
  files.write("set/data.yaml", "names: [polyp]");
  CHECK(empty_frames().empty());
  files.write("set/data.yaml", "names: [polyp]\ntrain: ../images/train\ntest: images/test");
  CHECK(empty_frames() == Lines{"train/b.jpg", "train/more/c.jpg"});
  CHECK(empty_frames("unannotated = 'unknown'").empty());
  files.write("set/data.yaml", "names: [polyp]\ntrain: C:/elsewhere/train");
  CHECK(empty_frames() == Lines{"train/b.jpg"});
}

TEST_CASE("annotations find their images however accents are spelt, and by a pattern") {
  const Collection files;
  files.write_frame("set/le\u0301sion.jpg");
  files.write_frame("set/plain.jpg");
  files.write("set/l\u00E9sion.json", labelme_of("rectangle", "[[10, 20], [50, 50]]"));
  files.write("set/plain.json", labelme_of("rectangle", "[[10, 20], [50, 50]]"));
  CHECK(files.rows("main", beside).table.rows() == 2);
  files.write("c.json", coco_of("l\u00E9sion.jpg", "x"));
  CHECK(cells_in(files.rows("main", "path = 'set/l\u00E9*.jpg'\nboxes = 'c.json'"), {column::path}) ==
        Lines{"le\u0301sion.jpg"});
}

TEST_CASE("masks find their images however accents are spelt") {
  const Collection files;
  files.write_frame("set/le\u0301sion.jpg", 4, 2);
  write_png(files.write("masks/l\u00E9sion.png", ""), {2, 4, 1},
            std::vector<uint8_t>{0, 255, 255, 0, 0, 255, 255, 0});
  CHECK(cells_in(files.rows("main", "path = 'set'\nmasks = 'masks'"), {column::left, column::width}) ==
        Lines{"1 2"});
}

TEST_CASE("a mutated file of shapes gives rows or an input error") {
  Random random(3, "shapes");
  const std::string letters = "<>/{}[]\",;:.-e09 ";
  std::set<bool> outcomes;
  for (const auto& [name, whole] : one_polyp) {
    const Collection files;
    files.write_frame("set/a.jpg");
    for (int round = 0; round < 30; ++round) {
      std::string content = whole;
      content.replace(random.below(std::ssize(content)), random.below(4), random.below(3),
                      letters[random.below(std::ssize(letters))]);
      files.write("set/" + name, content);
      try {
        outcomes.insert(files.rows("main", beside).table.rows() > 0);
      } catch (const InputError&) {
        outcomes.insert(false);
      }
    }
  }
  CHECK(outcomes.size() == 2);
}

}  // namespace
}  // namespace sidelight::testing
