// What a set's rows are taken to be when no key says so, and the keys that override it.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <set>

#include "base/random.hpp"
#include "base/text.hpp"
#include "data/rows/spelling.hpp"
#include "data/tables/splits.hpp"
#include "formats/png.hpp"
#include "project.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

TEST_CASE("spellings of one name have one key, and other names do not") {
  for (const Names& same : std::vector<Names>{{"P01", "p01 ", "P-1", "p_001", "P 1"},
                                              {"7", "007", "7.0", "7."},
                                              {"0", "00"},
                                              {"Left colon", "left_colon", "left  colon.", "left\u00a0colon"},
                                              {"ulc\u00e8re", "ULC\u00c8RE", "ulce\u0300re"},
                                              {"P7", "\uff30\uff17"}}) {
    for (const std::string& name : same) {
      CHECK(spelling_key(name) == spelling_key(same[0]));
    }
  }
  std::set<std::string> keys;
  const Names different{"1",   "-1",  "10", "1.5",  "1.05", "1.50", "CD4+", "CD4-",
                        "CD4", "1-2", "12", "p1_2", "p12",  "v1.0", "v1"};
  std::ranges::transform(different, std::inserter(keys, keys.end()), spelling_key);
  CHECK(keys.size() == different.size());
}

TEST_CASE("names sort with their numbers by value") {
  Names names{"label10", "b", "label2", "label02", "10", "9", "label2b", "B"};
  std::ranges::sort(names, precedes_naturally);
  CHECK(names == Names{"9", "10", "B", "b", "label02", "label2", "label2b", "label10"});
}

TEST_CASE("NA is no class and spellings are one, unless labels are exact") {
  const Project project;
  project.write_images({"a.png"});
  project.write("t.csv", "path,label\na.png,adenoma\na.png,Adenoma\na.png,NA\na.png,adenoma\n");
  const Rows rows = project.rows("path = 't.csv'");
  CHECK(cells(rows, column::label) == Names{"adenoma", "adenoma", "", "adenoma"});
  CHECK_THAT(join(rows.notes),
             says("'NA' is taken to mean no label") && says("'Adenoma'") && says("exact_labels"));
  CHECK(cells(project.rows("path = 't.csv'\nexact_labels = true"), column::label) ==
        Names{"adenoma", "Adenoma", "NA", "adenoma"});
  project.write_images({"regions/NA/1.png", "regions/EU/1.png", "regions/stray.png"});
  CHECK(cells(project.rows("path = 'regions'"), column::label) == Names{"EU", "NA", ""});
}

TEST_CASE("one flag an image is a class, unless `multi_label` says otherwise") {
  const Project project;
  project.write_images({"a.png"});
  project.write("t.csv", "path,MEL,NV\na.png,1,0\na.png,0,1\n");
  const std::string keys = "path = 't.csv'\nlabel_columns = ['MEL', 'NV']\n";
  CHECK(cells(project.rows(keys), column::label) == Names{"MEL", "NV"});
  CHECK(cells(project.rows(keys + "multi_label = true"), column::labels) == Names{"MEL|", "NV|"});
}

TEST_CASE("a column gives the groups unless it is the class, and a patient goes before a slide") {
  const Project project;
  project.write_images({"a.png", "b.png"});
  project.write("t.csv", "path,label,slide,Patient_ID\na.png,x,s1,7\nb.png,y,s2,007\nb.png,y,s3,NA\n");
  CHECK(cells(project.rows("path = 't.csv'"), column::group) == Names{"007", "007", ""});
  CHECK(cells(project.rows("path = 't.csv'\ncolumns.group = 'slide'"), column::group) ==
        Names{"s1", "s2", "s3"});
  CHECK(cells(project.rows("path = 't.csv'\ncolumns.group = ''"), column::group) == Names{"", "", ""});
  project.write("trial.csv", "path,group\na.png,drug\nb.png,placebo\n");
  CHECK(cells(project.rows("path = 'trial.csv'\ncolumns.label = 'group'"), column::group).empty());
}

TEST_CASE("levels of folders are splits, kinds of file, classes and patients") {
  const Project project;
  project.write_images(
      {"a/seg_train/images/cat/x/1.png", "a/seg_train/images/cat/y/1.png", "a/val/images/dog/z/1.png"});
  const Rows rows = project.rows("path = 'a'");
  CHECK(cells(rows, column::split) == Names{"seg_train", "seg_train", "val"});
  CHECK(cells(rows, column::label) == Names{"cat", "cat", "dog"});
  CHECK(cells(rows, column::group) == Names{"x", "y", "z"});
  project.write_images({"c/cat/40X/x/1.png", "c/cat/100X/x/1.png", "c/dog/40X/y/1.png", "c/dog/40X/z/1.png"});
  CHECK(cells(project.rows("path = 'c'"), column::group) == Names{"x", "x", "y", "z"});
  project.write_images({"b/train/Imgs/1.png", "b/truck/Imgs/1.png"});
  CHECK(cells(project.rows("path = 'b'"), column::label) == Names{"train", "truck"});
  CHECK(cells(project.rows("path = 'b'"), column::group).empty());
}

TEST_CASE("masks among photographs are left out, but not photographs that are named like them") {
  const Project project;
  const auto photograph = [&](const std::string& name) {
    Random random(0, name);
    std::vector<uint8_t> pixels(64);
    std::ranges::generate(pixels, [&] { return static_cast<uint8_t>(random.bits()); });
    write_png(project.write(name, ""), {8, 8, 1}, pixels);
  };
  const auto paths = [&](const std::string& keys) { return cells(project.rows(keys), column::path); };
  for (const char* name :
       {"twins/1.jpg", "ends/1.png", "kinds/images/1.png", "faces/mask/1.png", "faces/no_mask/1.png"}) {
    photograph(name);
  }
  project.write_images({"twins/1.png", "ends/1_mask.png", "kinds/masks/1.png"}, 8, 8);
  CHECK(paths("path = 'twins'") == Names{"1.jpg"});
  CHECK(paths("path = 'ends'") == Names{"1.png"});
  CHECK(paths("path = 'kinds'") == Names{"images/1.png"});
  CHECK(paths("path = 'faces'").size() == 2);
  CHECK(paths("path = 'twins'\nskip_masks = false").size() == 2);
  CHECK(paths("path = 'kinds'\nwhere = 'folder1 == masks'") == Names{"masks/1.png"});
}

TEST_CASE("a set's own `where` replaces only the inherited comparisons of its columns") {
  const Project project;
  project.write_images({"1.png", "2.png", "3.png", "4.png"});
  project.write(
      "t.csv", "path,quality,site\n1.png,good,north\n2.png,good,south\n3.png,poor,south\n4.png,poor,north\n");
  const auto paths = [&](const std::string& own) {
    return cells(project.rows(fmt::format("path = 't.csv'\nwhere = 'quality == good and site == north'\n"
                                          "[data.test]\nlike = 'main'\nwhere = '{}'",
                                          own),
                              {}, "test"),
                 column::path);
  };
  CHECK(paths("Site == south") == Names{"2.png"});
  CHECK(paths("quality == poor") == Names{"4.png"});
  CHECK(paths("").size() == 4);
}

TEST_CASE("a limit takes the first rows of each class, in proportion") {
  Table table;
  table.set_column(column::label, column_of(13, [](int64_t row) {
                     return row < 8 ? "a" : row < 12 ? "b" : "c";
                   }));
  CHECK(first_of_each_class(table, 7) == Integers{0, 1, 2, 3, 8, 9, 12});
  CHECK(first_of_each_class(table, 3) == Integers{0, 8, 12});
}

}  // namespace
}  // namespace sidelight::testing
