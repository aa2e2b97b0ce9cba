#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <sstream>

#include "base/random.hpp"
#include "collection.hpp"
#include "data/sets/data_source.hpp"
#include "samples.hpp"

namespace sidelight::testing {
namespace {

const std::string box_keys = "path = 'frames'\nboxes = 'boxes'\n";
const std::string strips = "\nside_samples = 'strips'\n";
const std::string strip_keys = box_keys + strips;

/// Frames of 100 by 80, and a VOC file with the given content for each.
void write_voc(const Collection& files, const std::map<std::string, std::string>& frames) {
  for (const auto& [stem, content] : frames) {
    files.write_frame("frames/" + stem + ".jpg");
    files.write("boxes/" + stem + ".xml", voc_file(content));
  }
}

std::string utf16(const std::string& ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char letter : ascii) {
    bytes += {letter, '\0'};
  }
  return bytes;
}

std::string refusal(const Collection& files, const std::string& more = "") {
  return error_of([&] { files.rows("main", box_keys + more); });
}

const std::string coco_sample = R"({
  "annotations": [{"image_id": "7", "category_id": 3, "segmentation": [[1, 2]], "bbox": [10, 20.2, 30, 30]}],
  "categories": [{"id": 3, "name": "polyp"}],
  "images": [{"id": 7.0, "file_name": "C:\\export\\x\\a.jpg", "width": 100, "height": 80},
             {"id": 8, "file_name": "C:\\export\\y\\a.jpg"}]})";

TEST_CASE("every format gives the same main and side sets") {
  using Files = std::map<std::string, std::string>;
  const std::string voc = voc_file(voc_object("10 20 40 50"));
  const std::string shuffled =
      "\xEF\xBB\xBF<?xml "
      "version=\"1.0\"?>\r\n<annotation><object><part><bndbox><xmin>1</xmin></bndbox></part>"
      "<bndbox><ymax>\r\n 49,6 </ymax><xmax>4e1</xmax><xmin> 10.4</xmin><ymin>20</ymin></bndbox>"
      "<name> polyp </name></object><filename>other.bmp</filename></annotation>";
  const std::string yolo = "0 0.25 0.4375 0.3 0.375\r\n\r\n";
  for (const Files& boxes :
       {Files{{"x/a.xml", voc}, {"y/a.XML", voc_file()}, {"x/._a.xml", "junk"}, {"README.txt", "notes"}},
        Files{{"x/a.xml", shuffled}, {"y/a.xml", utf16("<annotation/>")}},
        Files{{"x/a.xml", utf16(voc_file(voc_object("10 20 40 50"), 0, 0))}, {"y/a.xml", voc_file()}},
        Files{{"all.json", coco_sample}}, Files{{"all.json", utf16(coco_sample)}},
        Files{{"x/a.txt", yolo}, {"y/a.txt", ""}, {"classes.txt", "polyp\r\n"}},
        Files{{"x/a.txt", utf16(yolo)}, {"y/a.txt", "\n"}, {"classes.txt", "\xEF\xBB\xBFpolyp"}},
        Files{{"x.txt", "a.jpg 10,20,40,50,0\r\n"}, {"y.txt", "a.jpg 0,0,0,0,1"}}}) {
    INFO(boxes.begin()->second);
    const Collection files;
    for (const char* frame : {"frames/x/a.jpg", "frames/y/a.jpg", "frames/y/b.jpg"}) {
      files.write_frame(frame);
    }
    for (const auto& [name, content] : boxes) {
      files.write("boxes/" + name, content);
    }
    CHECK(samples_in(files.rows("main", box_keys)) == Lines{"x/a.jpg 20 10 30 30 polyp"});
    CHECK(samples_in(files.rows("main", box_keys + "take = 'frames'")) == Lines{"x/a.jpg polyp"});
    const Rows side = files.rows("side", strip_keys);
    CHECK(samples_in(side) == Lines{"x/a.jpg 0 40 80 60", "y/a.jpg"});
    CHECK_THAT(warnings_of(side), says("without an annotation") && says(": 1 (such as y/b.jpg)"));
    CHECK(samples_in(files.rows("side", strip_keys + "unannotated = 'empty'")) ==
          Lines{"x/a.jpg 0 40 80 60", "y/a.jpg", "y/b.jpg"});
  }
}

TEST_CASE("the side sample is the largest strip around all boxes") {
  const Collection files;
  write_voc(files, {{"above", voc_object("10 60 90 70")},
                    {"below", voc_object("10 5 90 20")},
                    {"full", voc_object("0 0 100 80")},
                    {"left", voc_object("70 10 90 70")},
                    {"two", voc_object("5 5 30 30") + voc_object("50 50 70 75")}});
  const Rows side = files.rows("side", strip_keys);
  CHECK(samples_in(side) ==
        Lines{"above.jpg 0 0 60 100", "below.jpg 20 0 60 100", "left.jpg 0 0 80 70", "two.jpg 0 70 80 30"});
  CHECK_THAT(warnings_of(side), says("no large enough strip") && says("full.jpg"));
  CHECK(files.rows("side", strip_keys + "min_area = 0.5").table.rows() == 3);
  CHECK(cells_in(files.rows("main", box_keys), {column::name}).back() == "two.jpg#2");
}

TEST_CASE("boxes that are no main sample still keep their area out of the side set") {
  const Collection files;
  write_voc(files, {{"a", voc_object("0 0 10 8") + voc_object("60 0 69 7")},
                    {"b", voc_object("0 0 50 80", "tool")},
                    {"c", voc_object("0 0 40 40") + voc_object("0 40 30 80", "tool")}});
  const std::string polyps = box_keys + "box_classes = 'polyp'\n";
  const Rows main = files.rows("main", polyps + "min_diagonal = 0.1");
  CHECK(samples_in(main) == Lines{"a.jpg 0 0 8 10 polyp", "c.jpg 0 0 40 40 polyp"});
  CHECK_THAT(warnings_of(main), says("`min_diagonal` or `min_area`, left out: 1"));
  CHECK(samples_in(files.rows("side", polyps + strips)) ==
        Lines{"a.jpg 8 0 72 100", "b.jpg 0 50 80 50", "c.jpg 0 40 80 60"});
  CHECK(files.rows("main", polyps).table.rows() == 3);
  CHECK(samples_in(files.rows("main", polyps + "min_area = 0.1")) == Lines{"c.jpg 0 0 40 40 polyp"});
  CHECK(samples_in(files.rows("main", polyps + "take = 'frames'")) == Lines{"a.jpg polyp", "c.jpg polyp"});
  CHECK_THAT(warnings_of(files.rows("main", box_keys + "take = 'frames'")),
             says("several classes, left out: 1"));
  CHECK_THAT(refusal(files, "box_classes = ['polip']"), says("'polip'") && says("polyp"));
  CHECK_THAT(refusal(files, "min_diagonal = 1"), says("none of the 3 frames") && says("min_diagonal"));
}

TEST_CASE("odd boxes are mended or dropped, and counted") {
  const Collection files;
  write_voc(files, {{"flat", voc_object("10 20 10 50")},
                    {"mixed", voc_object("5 5 9 5") + voc_object("10 20 40 50")},
                    {"nowhere", "<object><name>polyp</name></object>"},
                    {"outside", voc_object("100 20 140 50")},
                    {"past", voc_object("-5 60 30 90")},
                    {"reversed", voc_object("40 50 10 20")}});
  const Rows main = files.rows("main", box_keys);
  CHECK(samples_in(main) ==
        Lines{"mixed.jpg 20 10 30 30 polyp", "past.jpg 60 0 20 30 polyp", "reversed.jpg 20 10 30 30 polyp"});
  CHECK(main.warnings == Lines{"boxes of zero area, dropped: 3 (such as flat.jpg)",
                               "boxes wholly outside their frame, dropped: 1 (such as outside.jpg)",
                               "boxes past the edge, clipped: 1 (such as past.jpg)",
                               "boxes with reversed corners, put in order: 1 (such as reversed.jpg)"});
  CHECK(samples_in(files.rows("side", strip_keys + "unannotated = 'empty'")) ==
        Lines{"past.jpg 0 0 60 100", "reversed.jpg 0 40 80 60"});
}

TEST_CASE("no side sample touches a box, and every sample lies within its frame") {
  const Collection files;
  Random random(5, "boxes");
  std::map<std::string, std::vector<std::array<int64_t, 4>>> boxes;
  for (int frame = 0; frame < 100; ++frame) {
    std::string objects;
    for (auto count = random.below(4); count > 0; --count) {
      const auto edge = [&] { return static_cast<int64_t>(random.below(130)) - 15; };
      const std::array edges{edge(), edge(), edge(), edge()};
      boxes[fmt::format("{}.jpg", frame)].push_back(edges);
      objects += voc_object(fmt::format("{} {} {} {}", edges[0], edges[1], edges[2], edges[3]));
    }
    write_voc(files, {{std::to_string(frame), objects}});
  }
  for (const std::string set : {"main", "side"}) {
    const Lines samples = samples_in(files.rows(set, box_keys));
    CHECK(samples.size() > 50);
    for (const std::string& sample : samples) {
      INFO(sample);
      std::string path;
      Region part{0, 0, 80, 100};
      std::istringstream(sample) >> path >> part.top >> part.left >> part.height >> part.width;
      CHECK((part.top >= 0 && part.left >= 0 && part.height > 0 && part.width > 0));
      CHECK((part.top + part.height <= 80 && part.left + part.width <= 100));
      const auto touches = [&](const std::array<int64_t, 4>& box) {
        return std::min(box[0], box[2]) < part.left + part.width && std::max(box[0], box[2]) > part.left &&
               std::min(box[1], box[3]) < part.top + part.height && std::max(box[1], box[3]) > part.top;
      };
      CHECK(std::ranges::any_of(boxes[path], touches) == (set == "main"));
    }
  }
}

TEST_CASE("a stated size that is not the image's needs a decision") {
  const Collection files;
  write_voc(files, {{"a", voc_object("10 20 40 50")}});
  files.write_frame("frames/a.jpg", 50, 160);
  CHECK_THAT(refusal(files), says("a.jpg is 50 wide and 160 high") && says("stated_size"));
  CHECK(samples_in(files.rows("main", box_keys + "stated_size = 'scale'")) ==
        Lines{"a.jpg 40 5 60 15 polyp"});
  CHECK(samples_in(files.rows("main", box_keys + "stated_size = 'ignore'")) ==
        Lines{"a.jpg 20 10 30 30 polyp"});

  files.write_frame("frames/a.jpg");
  files.write("frames/a.jpg", jpeg_with_exif(read_file(files / "frames/a.jpg"), exif_block(6, true)));
  CHECK_THAT(refusal(files), says("EXIF"));
  CHECK_THAT(refusal(files, "stated_size = 'scale'"), says("EXIF"));
  files.write("boxes/a.xml", voc_file(voc_object("10 70 40 100"), 80, 100));
  CHECK(samples_in(files.rows("main", box_keys)) == Lines{"a.jpg 70 10 30 30 polyp"});
  files.write("boxes/a.txt", "0 0.25 0.75 0.5 0.5");
  CHECK_THAT(refusal(files), says("a.xml") && says("a.txt") && says("box_format"));
  CHECK(samples_in(files.rows("main", box_keys + "box_format = 'yolo'")) == Lines{"a.jpg 50 0 50 40 0"});
}

TEST_CASE("a frame whose size cannot be read is left for the reader to report, and is never side") {
  const Collection files;
  files.write("frames/a.jpg", "");
  files.write("boxes/a.txt", "0 0.5 0.5 0.5 0.5");
  files.write_frame("frames/b.jpg");
  files.write("boxes/b.txt", "");
  CHECK(samples_in(files.rows("main", box_keys)) == Lines{"a.jpg 0"});
  const Rows side = files.rows("side", strip_keys);
  CHECK(samples_in(side) == Lines{"b.jpg"});
  CHECK_THAT(warnings_of(side), says("cannot be read: 1 (such as a.jpg)"));
}

TEST_CASE("main and side share one reading of the annotations") {
  const Collection files;
  write_voc(files, {{"a", voc_object("10 20 40 50")}});
  const RowLister main = files.lister("main", box_keys);
  const RowLister side = files.lister("side", strip_keys);
  CHECK(main().table.rows() == 1);
  fs::remove_all(files / "boxes");
  CHECK(samples_in(side()) == Lines{"a.jpg 0 40 80 60"});
}

TEST_CASE("annotations find their images, or the listing says why not") {
  const Collection files;
  const std::string box = voc_file(voc_object("10 20 40 50"));
  CHECK_THAT(error_of<MissingData>([&] { files.rows("main", box_keys); }), says("frames does not exist"));
  files.write_frame("frames/x/1.jpg");
  files.write_frame("frames/y/2.jpg");
  CHECK_THAT(error_of<MissingData>([&] { files.rows("main", box_keys); }), says("boxes does not exist"));
  fs::create_directory(files / "boxes");
  CHECK_THAT(refusal(files), says("there are no boxes in"));
  files.write("boxes/3.xml", box);
  CHECK_THAT(refusal(files), says("no annotation in") && says("3.xml") && says("x/1.jpg"));

  files.write("boxes/1.xml", box);
  fs::create_directory_symlink("..", files / "boxes/loop");
  const Rows by_stem = files.rows("main", box_keys);
  CHECK(cells_in(by_stem, {column::path, "folder"}) == Lines{"x/1.jpg x"});
  CHECK_THAT(warnings_of(by_stem), says("without an image, left out: 1 (such as 3.xml"));
  files.write_frame("frames/y/1.jpg");
  CHECK_THAT(refusal(files), says("either x/1.jpg or y/1.jpg"));

  // 1.xml now finds no image, but may be meant for either.
  files.write("boxes/y/2.xml", box);
  CHECK(samples_in(files.rows("side", strip_keys + "unannotated = 'empty'")) == Lines{"y/2.jpg 0 40 80 60"});
}

TEST_CASE("images and annotations may lie in sister folders of one root") {
  const Collection files;
  files.write_frame("set/images/train/1.jpg");
  files.write_frame("set/images/val/1.jpg");
  files.write("set/labels/train/1.txt", "1 0.5 0.5 0.5 0.5");
  files.write("set/labels/val/1.txt", "0 0.5 0.5 1 1 0.9");
  for (const char* names :
       {"nc: 2\nnames: ['a, b', \"it's\"]  # two\npath: x", "names:\n  - a, b\n\n  - it's # two\nnc: 2",
        "names:\r\n- 'a, b'\r\n- it's\r\n", "names:\n  1: it's\n  0: \"a, b\"\ndownload: |\n  x",
        "names: {0: 'a, b',\n  1: it's}"}) {
    INFO(names);
    files.write("set/data.yaml", names);
    CHECK(samples_in(files.rows("main", "path = 'set'\nboxes = 'set'")) ==
          Lines{"images/train/1.jpg 20 25 40 50 it's", "images/val/1.jpg 0 0 80 100 a, b"});
  }
  CHECK(samples_in(files.rows("main", "path = 'set/images/val'\nboxes = 'set/labels/val'")) ==
        Lines{"1.jpg 0 0 80 100 a, b"});
  files.write("set/data.yaml", "names: coco.names");
  CHECK_THAT(error_of([&] { files.rows("main", "path = 'set'\nboxes = 'set'"); }),
             says("data.yaml: `names`"));
}

TEST_CASE("a COCO crowd is neither main nor side") {
  const Collection files;
  files.write_frame("frames/a.jpg");
  files.write("boxes", R"({"images": [{"id": 1, "file_name": "./a.jpg"}], "annotations": [
    {"image_id": 1, "category_id": 4, "bbox": [0, 0, 20, 80]},
    {"image_id": 1, "category_id": 4, "bbox": [20, 0, 50, 80], "iscrowd": 1}]})");
  CHECK(samples_in(files.rows("main", box_keys + "box_format = 'coco'")) == Lines{"a.jpg 0 0 80 20 4"});
  CHECK(samples_in(files.rows("side", strip_keys + "box_format = 'coco'")) == Lines{"a.jpg 0 70 80 30"});
}

TEST_CASE("a broken annotation is an error that names it") {
  const std::string image = R"({"images": [{"id": 1, "file_name": "a.jpg"}])";
  for (const auto& [name, content, cause] : std::vector<std::array<std::string, 3>>{
           {"a.xml", "", "not whole XML"},
           {"a.xml", "<annotation><object>", "not whole XML"},
           {"a.xml", "<images><image/></images>", "not a Pascal VOC file"},
           {"a.xml", voc_file("<objects>" + voc_object("1 1 9 9") + "</objects>"), "has boxes, but not as"},
           {"a.xml", voc_file(voc_object("1 nan 9 9")), "<ymin> must be a number"},
           {"a.json", image, "not whole JSON"},
           {"a.json", std::string(100'000, '['), "nested"},
           {"a.json", image + R"(, "annotations": [{"image_id": 1}, 7]})", "not an object"},
           {"a.json", image + "}", "has no \"annotations\""},
           {"a.json", image + R"(, "annotations": [{"image_id": 2}]})", "image_id 2, which no image has"},
           {"a.json", image + R"(, "annotations": [{"image_id": 1, "bbox": [1, 2, 3]}]})",
            "[x, y, width, height]"},
           {"a.txt", "0 0.5 0.5 0.1 0.1\n\n0 0.5 0.5", "a.txt:3: a YOLO box"},
           {"a.txt", "0 0.1 0.1 0.2 0.1 0.2 0.2 0.3", "each corner"},
           {"a.txt", "0 50 40 20 20", "in pixels"},
           {"a.txt", "1 0.5 0.5 0.1 0.1", "no class 1"},
           {"a.txt", "a.jpg 1,2,3,4,0\nb.jpg 1,2,3", "a.txt:2: a SUN box"}}) {
    const Collection files;
    files.write_frame("frames/a.jpg");
    files.write("boxes/classes.txt", "polyp");
    files.write("boxes/" + name, content);
    CHECK_THAT(refusal(files), says(name) && says(cause));
  }
}

TEST_CASE("mutated annotations give rows or an input error") {
  Random random(11, "mutations");
  const std::string letters = "<>/{}[]\",:.-e09 \n'#\xFF";
  for (const auto& [name, whole] :
       std::map<std::string, std::string>{{"a.xml", voc_file(voc_object("10 20 40 50"))},
                                          {"a.json", coco_sample},
                                          {"a.txt", "0 0.25 0.4375 0.3 0.375\n1 0.5 0.5 0.2 0.2"},
                                          {"x.txt", "a.jpg 10,20,40,50,0 1,2,30,40,0\nb.jpg 0,0,0,0,1"},
                                          {"data.yaml", "names: {0: 'a, b', 1: c} # two"}}) {
    const Collection files;
    files.write_frame("frames/x/a.jpg");
    files.write_frame("frames/y/b.jpg");
    if (name == "data.yaml") {
      files.write("boxes/a.txt", "1 0.5 0.5 0.2 0.2");
    }
    std::set<bool> outcomes;
    for (int round = 0; round < 150; ++round) {
      std::string content = whole;
      const std::string put(random.below(3), letters[random.below(std::ssize(letters))]);
      content.replace(random.below(std::ssize(content)), random.below(4), put);
      files.write("boxes/" + name, content);
      try {
        outcomes.insert(files.rows(round % 2 == 0 ? "main" : "side", strip_keys).table.rows() > 0);
      } catch (const InputError&) {
        outcomes.insert(false);
      }
    }
    INFO(name);
    CHECK(outcomes.size() == 2);
  }
}

TEST_CASE("REAL-Colon's layout gives videos, splits, lesions and histology") {
  const Collection files;
  const std::string layout = "path = 'set'\nlayout = 'real_colon'\n";
  CHECK_THAT(error_of<MissingData>([&] { files.rows("main", layout); }), says("set does not exist"));
  files.write_real_colon("set");
  files.write("set/002-001_annotations/002-001_0.xml", voc_file());
  const Rows main = files.rows("main", layout);
  REQUIRE(main.table.rows() == 12);
  CHECK(samples_in(main)[5] == "001-001_frames/001-001_11.jpg 20 10 30 30 HP");
  const Lines facts = cells_in(main, {column::group, column::split, "unique_object_id", column::label});
  CHECK(facts[0] == "001-001 train 001-001_1 AD");
  CHECK(facts[11] == "001-013 test 001-013_2 NO POLYP");
  CHECK_THAT(warnings_of(main), says("no frames, left out: 1 (such as 002-001)"));
  const Lines side = samples_in(files.rows("side", layout + strips));
  REQUIRE(side.size() == 24);
  CHECK(side[9] == "001-001_frames/001-001_9.jpg 0 40 80 60");
  CHECK(side[10] == "001-001_frames/001-001_10.jpg");

  fs::remove(files / "set/lesion_info.csv");
  CHECK(cells_in(files.rows("main", layout), {column::label}) == Lines(12, "lesion"));
  files.write_frame("set/001-011_frames/001-011_0.jpg");
  CHECK_THAT(error_of([&] { files.rows("main", layout); }), says("unpack 001-011_annotations.tar.gz"));
  files.write("set/001-011_annotation/001-011_0.xml", voc_file());
  CHECK(cells_in(files.rows("side", layout + strips), {column::split})[12] == "validation");
}

TEST_CASE("PolypsSet's layout gives sequences and the official split") {
  const Collection files;
  files.write_polypsset("set/PolypsSet", 1);
  files.write("set/PolypsSet/val2019/Annotation/1/3.xml", voc_file(voc_object("1 1 50 50")));
  const Rows rows = files.rows("main", "path = 'set'\nlayout = 'polypsset'");
  const Lines facts = cells_in(rows, {column::path, column::group, column::split, column::label});
  REQUIRE(facts.size() == 12);
  CHECK(Lines(facts.begin(), facts.begin() + 5) ==
        Lines{"train2019/Image/0.jpg train2019//data/1 train adenomatous",
              "train2019/Image/1.jpg train2019//data/1 train adenomatous",
              "train2019/Image/2.jpg train2019/D:/2 train hyperplastic",
              "train2019/Image/3.jpg train2019/D:/2 train hyperplastic",
              "val2019/Image/1/1.jpg val2019/1 validation adenomatous"});
  CHECK(facts[11] == "test2019/Image/2/2.jpg test2019/2 test hyperplastic");
  CHECK(fs::exists(rows.root / "test2019/Image/2/2.jpg"));
  CHECK_THAT(warnings_of(rows), says("without an image, left out: 1 (such as 1/3.xml"));
  CHECK_THAT(error_of([&] { files.rows("main", "path = '.'\nlayout = 'polypsset'"); }),
             says("train2019/Image"));
}

TEST_CASE("SUN's layout gives polyps, their morphology and the negative frames") {
  const Collection files;
  const std::string layout = "path = 'set'\nlayout = 'sun'\n";
  files.write_sun("set", 100);
  const Rows main = files.rows("main", layout + "min_diagonal = 0");
  CHECK(samples_in(main)[4] == "sundatabase_positive_part2/case3/a2_image0001.jpg 20 3 30 37 II");
  const Lines polyps = cells_in(main, {column::group, column::label});
  const std::set distinct(polyps.begin(), polyps.end());
  CHECK(distinct.size() == 100);
  CHECK(std::ranges::count_if(distinct, [](const std::string& line) { return line.ends_with(" II"); }) == 34);
  CHECK((distinct.contains("case51 II") && distinct.contains("case8 I") && distinct.contains("case23 I")));
  CHECK(cells_in(files.rows("side", layout + strips), {column::path, column::top, column::group}).back() ==
        "sundatabase_negative_part1/case1/a2_image0002.jpg negative/case1");
  fs::remove(files / "set/sundatabase_positive_part1/annotation_txt/case7.txt");
  CHECK_THAT(error_of([&] { files.rows("side", layout + strips); }), says("no annotation_txt/case7.txt"));
}

}  // namespace
}  // namespace sidelight::testing
