#include <fmt/format.h>

#include <catch2/catch_test_macros.hpp>

#include <algorithm>

#include "data/sets/data_source.hpp"
#include "project.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

const std::string listed = "path = 't.csv'\n";

/// Twenty patients with 1 to 3 rows each. Every fourth patient is "rare".
class Patients : public Project {
 public:
  Patients() {
    write_images({"a.png"});
    write_table(false);
  }

  void write_table(bool is_reversed) const {
    std::string text;
    for (int patient = 0; patient < 20; ++patient) {
      for (int visit = 0; visit <= patient % 3; ++visit) {
        text.insert(is_reversed ? 0 : text.size(), fmt::format("a.png,{0:02}-{1},{0},{2}\n", patient, visit,
                                                               patient % 4 == 0 ? "rare" : "usual"));
      }
    }
    write("t.csv", "path,id,patient,label\n" + text);
  }

  Rows part(const std::string& lines) const { return rows(listed + "columns.id = 'id'\n" + lines); }
};

/// Cells on a slide of 40 by 60 pixels.
class Slide : public Project {
 public:
  Slide() {
    write_images({"slide.png"}, 40, 60);
    write("t.csv",
          "cell,x,y,CD3,CD 20,site\n"
          "1,50.4,10.6,900,10,left colon\n"
          "2,0,39,10,900,rectum\n"
          "3,20,20,900,900,Crohn's\n"
          "4,20,21,10,10,rectum\n"
          "5,20,22,NA,10,a and b\n");
  }

  const std::string keys =
      listed + "images = 'slide.png'\ncolumns = {id = 'cell', x = 'x', y = 'y'}\npatch = 8\n";

  Names ids_where(const std::string& condition) const {
    return cells(rows(keys, {"data.main.where=" + condition}), column::id);
  }
};

std::set<std::string> distinct(const Names& names) {
  return {names.begin(), names.end()};
}

TEST_CASE("a table keeps its order, and its columns say what each row is") {
  const Project project;
  project.write_images({"images/b/2.png", "images/a/01.png"});
  project.write("t.csv", "Scans\nFile;Kind;Case;Split\n.\\b\\2.png;x;09;Train\na\\01.png;y;10;test\n");
  const std::string keys =
      listed +
      "images = 'images'\ncolumns = {path = 'file', label = 'kind', id = 'case', group = 'p{case}'}\n";
  const Rows rows = project.rows(keys);
  CHECK(rows.root == fs::canonical(project / "images"));
  CHECK(cells(rows, column::path) == Names{"b/2.png", "a/01.png"});
  CHECK(cells(rows, column::label) == Names{"x", "y"});
  CHECK(cells(rows, column::id) == Names{"09", "10"});
  CHECK(cells(rows, column::group) == Names{"p09", "p10"});
  CHECK(rows.warnings.empty());
  CHECK(cells(project.rows(keys + "split = 'train'"), column::id) == Names{"09"});
  CHECK(cells(project.rows(keys + "split = ['test', 'train']"), column::id) == Names{"09", "10"});
  CHECK_THAT(project.refusal(keys + "split = 'tset'"), says("did you mean 'test'?"));
  CHECK_THAT(project.refusal(keys, {"data.main.columns.label=kinds"}), says("did you mean 'Kind'?"));
  CHECK_THAT(project.refusal(keys, {"data.main.columns.id=same{case"}),
             says("--set") && says("needs the name of a column"));
  CHECK_THAT(project.refusal(listed), says("`columns.path`"));
  CHECK_THAT(project.refusal(listed + "columns.path = 'file'"),
             says("t.csv:3: there is no file") && says("`images`"));
  CHECK_THAT(error_of<MissingData>([&] { project.rows(listed + "images = 'absent'"); }),
             says("absent does not exist"));
}

TEST_CASE("faults in a table's rows are named") {
  const Project project;
  project.write_images({"007.png", "123.png"});
  project.write("t.csv", "name,label,same\n123,a,1\n7,,1\n");
  CHECK_THAT(project.refusal(listed + "columns.path = '{name}.png'"),
             says("t.csv:3:") && says("007.png") && says("leading zeros"));
  const std::string padded = listed + "columns.path = '{name:3}.png'\n";
  CHECK(cells(project.rows(padded), column::path) == Names{"123.png", "007.png"});
  CHECK_THAT(project.rows(padded).notes.at(0), says("1 of 2 images have no label") && says("t.csv:3"));
  CHECK(cells(project.rows(padded + "where = \"label != ''\""), column::label) == Names{"a"});
  CHECK_THAT(project.refusal(padded + "columns.id = 'same'"), says("t.csv:3: the id '1' is also that of"));
  project.write("t.csv", "path,label\n007.png,Normal\n123.png,normal.\n");
  CHECK(cells(project.rows(listed), column::label) == Names{"Normal", "Normal"});
  project.write("t.csv", "path,label\n");
  CHECK_THAT(project.refusal(listed), says("no rows below its header"));
}

TEST_CASE("a folder's levels serve as columns") {
  const Project project;
  project.write_images({"set/train/cat/p1/1.png", "set/train/dog/p2/1.tif", "set/test/cat/p3/1.png"});
  const Rows rows = project.rows(
      "path = 'set'\ncolumns = {split = 'folder1', label = 'folder2', group = 'folder3'}\nsplit = 'train'");
  CHECK(cells(rows, column::label) == Names{"cat", "dog"});
  CHECK(cells(rows, column::group) == Names{"p1", "p2"});
  CHECK(cells(project.rows("path = 'set'\ncolumns.label = ''"), column::label).empty());
  CHECK_THAT(project.refusal("path = 'set/train'\nsplit = 'train'"), says("`columns.split`"));
  CHECK_THAT(project.refusal("path = 'set'\nimages = 'set'"), says("is not a known key"));
}

TEST_CASE("a point cuts a patch, in pixels or in other units") {
  const Slide slide;
  const Rows rows = slide.rows(slide.keys + "where = 'cell <= 2'");
  CHECK(cells(rows, column::path) == Names{"slide.png", "slide.png"});
  CHECK(cells(rows, column::left) == Names{"46", "-4"});
  CHECK(cells(rows, column::top) == Names{"7", "35"});
  CHECK(cells(rows, column::name) == Names{"slide.png@8x8+46+7", "slide.png@8x8-4+35"});
  CHECK(cells(slide.rows(slide.keys + "pixel_size = 2", {"data.main.patch=[2, 4]"}), column::name)[0] ==
        "slide.png@4x2+23+4");
  CHECK_THAT(slide.refusal(slide.keys + "pixel_size = 0.5"), says("t.csv:2:") && says("`pixel_size`"));
  CHECK_THAT(slide.refusal(slide.keys, {"data.main.columns={x='y', y='x'}"}), says("x is across"));
  CHECK_THAT(slide.refusal(slide.keys, {"data.main.columns.y=''"}), says("a point needs x and y"));
  CHECK_THAT(slide.refusal(listed + "columns = {x = 'x', y = 'y'}"), says("patch is required"));
  CHECK_THAT(slide.refusal(listed + "images = 'slide.png'"), says("needs a point or a box"));
}

TEST_CASE("boxes past the edge, reversed or of no area are mended or dropped, and counted") {
  const Project project;
  project.write_images({"a.png"}, 40, 60);
  project.write("t.csv",
                "path,a,b,c,d\na.png,1,2,11,22\na.png,11,22,1,2\na.png,-5,30,70,50\na.png,5,5,5,9\na.png,60,"
                "0,70,9\na.png,,,,\n");
  const std::string corners = listed + "columns = {left = 'a', top = 'b', right = 'c', bottom = 'd'}\n";
  const Rows rows = project.rows(corners);
  CHECK(cells(rows, column::name) == Names{"a.png@10x20+1+2", "a.png@10x20+1+2", "a.png@60x10+0+30"});
  CHECK_THAT(warnings_of(rows), says("1 of 6 rows have a reversed box") && says("1 of 6 rows have no box") &&
                                    says("2 of 6 rows have a box with no area") &&
                                    says("1 of 6 rows have a box that passes"));
  CHECK(cells(project.rows(listed + "columns = {left = 'a', top = 'b', width = 'c', height = 'd'}"),
              column::name)[0] == "a.png@11x22+1+2");
  project.write("t.csv", "path,a,b,c,d\na.png,0.1,0.2,0.8,0.9\n");
  CHECK_THAT(project.refusal(corners), says("not in shares of the image"));
}

TEST_CASE("a condition compares numbers and texts") {
  const Slide slide;
  CHECK(slide.ids_where("cd3>=900") == Names{"1", "3"});
  CHECK(slide.ids_where("CD3 < 900") == Names{"2", "4"});
  CHECK(slide.ids_where("CD3 > 10 AND CD 20 <= 10") == Names{"1"});
  CHECK(slide.ids_where("site in left colon, Crohn's, 'a and b'") == Names{"1", "3", "5"});
  CHECK(slide.ids_where("site not in rectum and cell != 003.0") == Names{"1", "5"});
  CHECK(slide.ids_where("site = rectum") == Names{"2", "4"});
  CHECK_THAT(warnings_of(slide.rows(slide.keys + "where = 'site != rektum and CD3 > 0'")),
             says("no row has 'rektum'") && says("1 rows have no value in the column 'CD3'"));
  CHECK_THAT(slide.refusal(slide.keys + "where = 'CD3 > 900'"), says("`where` leaves none of the 5 rows"));
  CHECK_THAT(slide.refusal(slide.keys + "where = 'site > 1'"), says("t.csv:2:") && says("is not a number"));
  for (const std::string text :
       {"CD3", "CD3 > high", "1 < CD3 < 5", "x > 1,5", "site == a or site == b", "site == 'a",
        "site == a && x == 1", "site in [a, b]", "x > 1 and", "x =< 1"}) {
    CHECK_THAT(slide.refusal(slide.keys + "where = \"" + text + "\""),
               says("m.toml:6: data.main.where cannot be read"));
  }
}

TEST_CASE("rules label the rows that meet exactly one class") {
  const Slide slide;
  const Rows rows = slide.rows(
      slide.keys + "classes = ['T cell: CD3 > 500', 'B cell: CD 20 > 500', 'T cell: cell in 1, 5']");
  CHECK(cells(rows, column::id) == Names{"1", "2", "5"});
  CHECK(cells(rows, column::label) == Names{"T cell", "B cell", "T cell"});
  CHECK_THAT(
      warnings_of(rows),
      says("of 5 rows, 1 meet no rule and 1 meet those of several classes; that leaves 1 B cell, 2 T cell"));
  CHECK_THAT(slide.refusal(slide.keys + "classes = ['T: CD3 > 1e6']"), says("`classes` leaves no row"));
  CHECK_THAT(slide.refusal(slide.keys + "classes = ['CD3 > 1']"), says("name of a class"));
}

TEST_CASE("tables join by id, and no mismatch is silent") {
  const Slide slide;
  const std::string keys = slide.keys + "join = 'more.csv'\n";
  slide.write("more.csv", "CELL;label;y\n003;c;20\n9;z;0\n1;a;10.6\n");
  const Rows rows = slide.rows(keys);
  CHECK(cells(rows, column::id) == Names{"1", "3"});
  CHECK(cells(rows, column::label) == Names{"a", "c"});
  CHECK_THAT(warnings_of(rows),
             says("3 of 5 rows have no partner") && says("such as '3' with '003'") && says("'9' on line 3"));

  slide.write("more.csv", "cell,y\n1,7\n");
  CHECK_THAT(slide.refusal(keys), says("more.csv:2:") && says("another table's column"));
  slide.write("more.csv", "cell,label\n1,a\n2,b\n1,c\n");
  CHECK_THAT(slide.refusal(keys), says("more.csv:4: the cell '1' is also on line 2"));
  slide.write("more.csv", "cell,label\nc1,a\n");
  CHECK_THAT(slide.refusal(keys), says("`join` leaves no row"));
  slide.write("more.csv", "site,label\nrectum,low\n");
  CHECK(cells(slide.rows(keys + "join_on = 'site'"), column::id) == Names{"2", "4"});
  CHECK_THAT(slide.refusal("path = '.'\njoin = 'more.csv'"), says("needs the column to join by"));
}

TEST_CASE("a folder joins a table by path, file name, stem or group") {
  const Project project;
  project.write_images({"set/p1/01.png", "set/p2/02.png"});
  const std::string keys =
      "path = 'set'\njoin = 't.csv'\njoin_on = 'key'\ncolumns = {label = 'kind', group = 'folder1'}\n";
  for (const auto& [first, second] : {std::pair{"p1\\01.png", "p2/02.png"},
                                      {"p1/01", "p2/02"},
                                      {"01.png", "02.png"},
                                      {"01", "02"},
                                      {"1", "2"},
                                      {"p1", "p2"}}) {
    project.write("t.csv", fmt::format("key,kind\n{},b\n{},a\n", second, first));
    CHECK(cells(project.rows(keys), column::label) == Names{"a", "b"});
  }
  project.write_images({"set/p2/01.png"});
  project.write("t.csv", "key,kind\n01.png,a\n");
  CHECK_THAT(project.refusal(keys), says("could be p1/01.png or p2/01.png"));
}

TEST_CASE("fractions that do not overlap share no row, cover the set, and keep the classes' shares") {
  const Patients patients;
  std::set<Names> choices;
  for (int seed = 0; seed < 5; ++seed) {
    Names all;
    for (const auto& [from, to] : {std::pair{0.0, 0.6}, {0.6, 0.8}, {0.8, 1.0}}) {
      const Rows rows =
          patients.part(fmt::format("columns.group = ''\nseed = {}\nfraction = [{}, {}]", seed, from, to));
      const Names ids = cells(rows, column::id);
      const auto rare = static_cast<double>(std::ranges::count(cells(rows, column::label), "rare"));
      CHECK(std::abs(rare - 9 * (to - from)) < 1);
      CHECK(std::abs(static_cast<double>(ids.size()) - rare - 30 * (to - from)) < 0.01);
      CHECK(std::ranges::is_sorted(ids));
      all.insert(all.end(), ids.begin(), ids.end());
      choices.insert(ids);
    }
    CHECK(all.size() == 39);
    CHECK(distinct(all).size() == 39);
  }
  CHECK(choices.size() == 15);

  const Names before = cells(patients.part("fraction = [0, 0.5]"), column::id);
  patients.write_table(true);
  CHECK(distinct(cells(patients.part("fraction = [0, 0.5]"), column::id)) == distinct(before));
  CHECK_THAT(patients.refusal(listed + "fraction = [0, 1e-6]"),
             says("`fraction`") && says("none of the 39 rows"));
  CHECK_THAT(patients.refusal(listed + "fraction = [0.8, 0.2]"), says("must rise"));
}

TEST_CASE("no group spans two fractions, and groups are stratified") {
  const Patients patients;
  for (int seed = 0; seed < 5; ++seed) {
    std::set<std::string> seen;
    int64_t total = 0;
    for (const auto& [range, fifths] : {std::pair{"[0, 0.6]", 3}, {"[0.6, 0.8]", 1}, {"[0.8, 1]", 1}}) {
      const Rows rows =
          patients.part(fmt::format("columns.group = 'patient'\nseed = {}\nfraction = {}", seed, range));
      const std::set<std::string> groups = distinct(cells(rows, column::group));
      CHECK(std::ssize(groups) == int64_t{4} * fifths);
      CHECK(std::ranges::count_if(groups, [](const auto& name) { return std::stoi(name) % 4 == 0; }) ==
            fifths);
      seen.insert(groups.begin(), groups.end());
      total += rows.table.rows();
    }
    CHECK(seen.size() == 20);
    CHECK(total == 39);
  }
}

TEST_CASE("a subsample is seeded, nested, and in the table's order") {
  const Patients patients;
  const Names few = cells(patients.part("subsample = 5"), column::id);
  const Names more = cells(patients.part("subsample = 12"), column::id);
  CHECK(few.size() == 5);
  CHECK(std::ranges::is_sorted(more));
  CHECK(std::ranges::includes(more, few));
  CHECK(few != cells(patients.part("subsample = 5\nseed = 1"), column::id));

  const Rows balanced = patients.part("subsample_per_class = 10");
  CHECK(std::ranges::count(cells(balanced, column::label), "usual") == 10);
  CHECK(balanced.table.rows() == 19);
  CHECK_THAT(warnings_of(balanced), says("the class 'rare' has only 9 rows"));
  CHECK_THAT(patients.refusal(listed + "columns.label = ''\nsubsample_per_class = 1"), says("needs labels"));
}

TEST_CASE("a set that is like another takes its source, and chooses its own part") {
  const Patients patients;
  const std::string keys =
      listed +
      "columns.id = 'id'\nwhere = 'label == usual'\nseed = 4\nfraction = [0, 0.8]\nsubsample = 3\n"
      "[data.a]\nlike = 'z'\nwhere = 'label == rare'\n[data.z]\nlike = 'main'\nfraction = [0.8, 1]\n";
  CHECK(cells(patients.rows(keys, {}, "z"), column::id) ==
        cells(patients.part("where = 'label == usual'\nseed = 4\nfraction = [0.8, 1]"), column::id));
  CHECK(cells(patients.rows(keys, {}, "a"), column::label) == Names(9, "rare"));

  const fs::path other = patients.write("other.csv", "path,id,label\na.png,new,rare\n");
  CHECK(cells(patients.rows(keys, {"data.main.path=" + other.string()}, "a"), column::id) == Names{"new"});
  CHECK_THAT(patients.refusal(keys, {"data.z.like=mian"}), says("did you mean 'main'?"));
  CHECK_THAT(patients.refusal(keys, {"data.z.like=a"}), says("break the cycle"));
}

TEST_CASE("a later source drops the keys of an earlier table") {
  const Slide slide;
  const std::string keys = slide.keys + "where = 'x > 0'\nfraction = [0, 1]\n";
  CHECK(slide.rows(keys, {"data.main.dataset=mnist"}).table.rows() == 0);
  CHECK(cells(slide.rows(keys, {"data.main.path=" + slide.path().string()}), column::path) ==
        Names{"slide.png"});
  CHECK_THAT(slide.refusal(keys, {"data.main.dataset=mnist", "data.main.patch=3"}),
             says("is not a known key"));
  CHECK_THAT(slide.refusal(keys, {"data.main.dataset=mnist", "data.main.columns.x=x"}),
             says("is not a known key"));
}

}  // namespace
}  // namespace sidelight::testing
