#include "formats/csv_table.hpp"

#include <catch2/catch_test_macros.hpp>

#include <cmath>

#include "base/random.hpp"
#include "data/sets/data_source.hpp"
#include "formats/csv_records.hpp"
#include "project.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

/// From Latin-1.
std::string utf16(std::string_view text, bool is_big_endian) {
  std::string bytes = is_big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char letter : text) {
    bytes += is_big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
  }
  return bytes;
}

CsvTable table_of(std::string_view bytes, const Names& expected = {}) {
  const ScratchFolder folder;
  return CsvTable(folder.write("t.csv", bytes), expected);
}

std::string refusal(std::string_view bytes) {
  return error_of([&] { table_of(bytes); });
}

/// The first number in the column "n".
double number_in(std::string_view bytes) {
  return table_of(bytes, {"n"}).column("n").number(0);
}

TEST_CASE("a table reads the same however it was saved") {
  const Names forms{
      "name,size,note\n007,1.5,café\n12,20,\n",
      "\xEF\xBB\xBFname,size,note\r\n007,1.5,café\r\n12,20,",
      "name,size,note\r007,1.5,café\r12,20,\r",
      utf16("name\tsize\tnote\r\n007\t1,5\tcaf\xE9\r\n12\t20\t\r\n", false),
      utf16("name,size,note\n007,1.5,caf\xE9\n12,20,\n", true),
      "name;size;note\n007;1,5;café\n12;20,0;\n",
      "sep=;\r\nname;size;note\n007;1,5;café\n12;20;\n",
      "\"name\",\"size\",\"note\"\n\"007\",\"1,5\",\"café\"\n\"12\",\"2e1\",\"\"\n",
      " NAME , Size ,note\n=\"007\", 1.5 , café\u00A0\n12,+20,\n",
      "Findings, by size\n\nname;size;note\n007;1,5;café\n12;20;\n",
      "Findings,,,\n,,,\nname,size,note,\n\n007,1.5,café,\n,,,\n12,20,,\n,,,\n",
      ",note,size,name\n0,café,1.5,007\n,note,size,name\n1,,20,12\n",
  };
  for (const std::string& form : forms) {
    for (const Names& expected : {Names{}, Names{"name", "absent"}}) {
      CAPTURE(&form - forms.data(), expected);
      const CsvTable table = table_of(form, expected);
      REQUIRE(table.rows() == 2);
      CHECK(std::string(table.column("name")[0]) == "007");
      CHECK(table.column(" size").number(0) == 1.5);
      CHECK(table.column("size").number(1) == 20);
      CHECK(std::string(table.column("Note")[0]) == "café");
      CHECK(table.column("note")[1].empty());
    }
  }
}

TEST_CASE("a table is UTF-8 unless its byte-order mark or the key `encoding` says otherwise") {
  const Project project;
  project.write_images({"a.png"});
  const auto label_of = [&](const std::string& bytes, const std::string& encoding) {
    project.write("t.csv", bytes);
    return cells(project.rows("path = 't.csv'\nencoding = '" + encoding + "'"), column::label).at(0);
  };
  CHECK(label_of("path,label\na.png,caf\xE9\n", "windows-1252") == "café");
  CHECK(label_of("path,label\na.png,\xF0\xE0\xEA\n", "windows-1251") == "рак");
  // The second byte of this character is a bar in ASCII.
  CHECK(label_of("path|label\na.png|\x83\x7C\n", "shift_jis") == "ポ");
  // Its decoder holds each letter back until it has seen the next.
  CHECK(label_of("path,label\na.png,cat", "windows-1258") == "cat");
  CHECK(label_of(utf16("path,label\na.png,caf\xE9\n", false).substr(2), "utf-16le") == "café");
  CHECK(label_of("\xEF\xBB\xBFpath,label\na.png,café\n", "windows-1252") == "café");

  project.write("t.csv", "path,site\na.png,Z\xFCrich\n");
  project.write("j.csv", "site,label\nZürich,café\n");
  const std::string joined = "path = 't.csv'\njoin = 'j.csv'\njoin_on = 'site'\n";
  CHECK(cells(project.rows(joined + "encoding = ['cp1252', 'utf-8']"), column::label) == Names{"café"});
  CHECK_THAT(project.refusal(joined), says("t.csv is not utf-8 text") && says("`encoding`"));
  CHECK_THAT(project.refusal(joined + "encoding = ['a', 'b']"), says("m.toml:5") && says("no encoding"));
  CHECK_THAT(project.refusal(joined + "encoding = 'utf-8//IGNORE'"), says("no encoding"));
  CHECK_THAT(project.refusal(joined + "encoding = []"), says("each of the set's 2 tables"));
  CHECK_THAT(project.refusal("path = '.'\nencoding = 'cp1252'"), says("no effect on a set without a table"));
}

TEST_CASE("expected names find a header below a title as wide as the table") {
  const CsvTable table = table_of("Exported,today\npath,label\na.png,path\n", {"path"});
  CHECK(table.table().names() == Names{"path", "label"});
  CHECK(table.line(0) == 3);
  CHECK(std::string(table_of("path\na;b.png\nc.png\n", {"path"}).column("path")[0]) == "a;b.png");
}

TEST_CASE("quoted cells hold separators, quotation marks and lines") {
  const CsvTable table = table_of("a,b\n\"x, \"\"y\"\"\r\nz\",5\" disk\nlast,oops\n");
  CHECK(std::string(table.column("a")[0]) == "x, \"y\"\nz");
  CHECK(std::string(table.column("b")[0]) == "5\" disk");
  CHECK_THAT(error_of([&] { table.column("b").number(1); }),
             says("t.csv:4: in the column 'b', 'oops' is not a number"));
}

TEST_CASE("a number that reads two ways follows the rest of its column, or is refused") {
  CHECK(number_in("n;m\n1,234;a\n2,5;b\n") == 1.234);
  CHECK(number_in("n\tm\n1.234\ta\n0.125\tb\n") == 1.234);
  CHECK(number_in("n;m\n1.234;a\n2,5;b\n") == 1234);
  CHECK(number_in("n,m\n\"1,234\",a\n2.5,b\n") == 1234);
  CHECK(number_in("n,m\n1.234,a\n") == 1.234);
  CHECK(number_in("n,m\n1.234,\"1,2\"\n") == 1.234);
  CHECK(number_in("n;m\n-1.234.567,5;a\n") == -1234567.5);
  CHECK(number_in("n;m\n1\u00A0234,5;a\n") == 1234.5);
  CHECK(number_in("n;m\n0,123;a\n") == 0.123);
  CHECK(number_in("n;m\n1,5E-01;a\n") == 0.15);
  for (const char* table : {"n;m\n1,234;a\n", "n;m\n1,234;0,5\n", "n\tm\n1.234\t0,5\n", "n;m\n1.234;a\n",
                            "n,m\n\"1,234\",a\n", "n;m\n1,234;a\n1.5;b\n1,5;c\n"}) {
    CHECK_THAT(error_of([&] { number_in(table); }), says("t.csv:2:") && says("thousands separator"));
  }
  for (const std::string cell : {"", "nan", "inf", "1e999", "1,2,3", "12 5", "5%", "--1", "0x10", "."}) {
    CHECK_THAT(error_of([&] { number_in("n;m\n" + cell + ";a\n"); }), says("is not a number"));
  }
}

TEST_CASE("a time is seconds, m:ss or h:mm:ss") {
  const auto seconds = [](const std::string& cell) {
    return table_of("t;m\n" + cell + ";a\n").column("t").seconds(0);
  };
  for (const char* cell : {"3723.5", "3723,5", "62:03.5", "1:02:03,500", "01:02:03.50"}) {
    CHECK(seconds(cell) == 3723.5);
  }
  CHECK(seconds("0:07") == 7);
  for (const char* cell : {"", "-1", "1:60", "1:2", "1:02:03:04", "1.5:00", ":30", "1:00 PM", "1:00."}) {
    CHECK_THAT(error_of([&] { seconds(cell); }), says("t.csv:2:") && says("is not a time"));
  }
}

TEST_CASE("a faulty table is refused with the cause") {
  CHECK_THAT(refusal("a,b\n1,2\n1,2,3\n"), says("t.csv:3: this row has 3 cells, but the header has 2"));
  CHECK_THAT(refusal("a,b\n1,2\n\n1\n"), says("t.csv:4: this row has only 1"));
  CHECK_THAT(refusal("a,b\n1,\"2\n3,4\n"), says("t.csv:2: a quotation mark"));
  CHECK_THAT(refusal("a,b\n1,\"2\n3,\"4\"\n"), says("t.csv:2: a quotation mark"));
  CHECK_THAT(refusal("a,b\n\"1\n\",\"2\n"), says("t.csv:3: a quotation mark"));
  CHECK_THAT(refusal("\n \n"), says("is empty"));
  CHECK_THAT(refusal("PK\x03\x04..."), says("save it as CSV"));
  CHECK_THAT(refusal(utf16("a,b\n", false).substr(2)), says("`encoding = \"utf-16le\"`"));
  CHECK_THAT(refusal(utf16("a,b\n", false) + "x"), says("damaged UTF-16"));
  CHECK_THAT(refusal("a,b\ncaf\xE9,2\n"), says("t.csv is not utf-8 text") && says("`encoding`"));
  CHECK_THAT(error_of([] { table_of("a,b\n" + std::string(most_table_columns, ',')); }),
             says("at most 16384 columns"));
  CHECK_THAT(error_of<MissingData>([] { Project().rows("path = 'absent.csv'"); }),
             says("absent.csv does not exist"));

  const ScratchFolder folder;
  fs::resize_file(folder.write("huge.csv", ""), most_table_bytes + 1);
  CHECK_THAT(error_of([&] { CsvTable(folder / "huge.csv"); }), says("larger than a table may be"));
}

TEST_CASE("a column is found by name, and a repeated name matters only when it is used") {
  const CsvTable table = table_of("area,x,X,note,note\n1,2,3,4,5\n");
  CHECK(table.column("AREA").number(0) == 1);
  CHECK(table.column("X").number(0) == 3);
  CHECK_THAT(error_of([&] { table.column("note"); }), says("columns 4 and 5 are both called 'note'"));
  CHECK_THAT(error_of([&] { table.column("aera"); }), says("did you mean 'area'?"));
}

TEST_CASE("a mutated table is read or refused as bad input") {
  const Names seeds{"Title\r\nid,\"a,b\",time\r\n007,\"1,234.5\",1:02:03.5\r\n=\"8\",\"x\"\"\ny\",-2e3\r\n",
                    "sep=;\nid;n\n1;1.234,5\n2;1\u00A0000\n", utf16("id\tn\n1\t0:30,5\n", false)};
  const std::string letters("\",;\t|\r\n:.-+=e09 \xC2\xA0\xFF\0", 20);
  const ScratchFolder folder;
  int64_t numbers = 0;
  int64_t refusals = 0;
  for (uint64_t trial = 0; trial < 3000; ++trial) {
    Random random(1, "mutation", trial);
    std::string bytes = seeds[trial % seeds.size()];
    for (int64_t edits = 1 + random.below(4); edits > 0; --edits) {
      const int64_t place = random.below(std::ssize(bytes) + 1);
      const int64_t removed = random.chance(0.05) ? 100 : random.below(3);
      bytes.replace(place, removed, random.below(3), letters[random.below(std::ssize(letters))]);
    }
    try {
      const CsvTable table(folder.write("t.csv", bytes), trial % 2 == 0 ? Names{"id"} : Names{});
      for (size_t index = 0; index < table.table().names().size(); ++index) {
        REQUIRE(table.table().column(index).size() == table.rows());
        for (int64_t row = 0; row < table.rows(); ++row) {
          for (const auto read : {&CsvColumn::number, &CsvColumn::seconds}) {
            error_of([&] {
              const double value = (CsvColumn(table, index).*read)(row);
              REQUIRE(std::isfinite(value));
              ++numbers;
            });
          }
        }
      }
    } catch (const InputError& error) {
      REQUIRE_THAT(error.what(), says("t.csv"));
      ++refusals;
    }
  }
  CHECK(numbers > 1000);
  CHECK(refusals > 300);
}

TEST_CASE("a manifest reads the same however Windows saved it") {
  const Project project;
  project.write_images({"images/train/a.png"});
  project.write("base/b.toml", "seed = 3");
  const std::string text = "extends = 'base\\b.toml'\r\npath = 'data\\new images'\r\n";
  for (const std::string& bytes : {text, "\xEF\xBB\xBF" + text, utf16(text, false), utf16(text, true)}) {
    Settings settings(load_manifest(project.write("m.toml", bytes)));
    CHECK(settings.get<int64_t>("seed", 0) == 3);
    CHECK(settings.required_path("path") == fs::canonical(project.path()) / "data/new images");
  }
  for (const char* line :
       {R"(path = "C:\data")", R"(path = "C:\Users\me")", R"(path = "a\x")", R"(path = "images\train")"}) {
    CHECK_THAT(project.refusal(line), says("m.toml:2:") && says("forward slashes"));
  }
  CHECK_THAT(project.refusal(R"(path = 'C:\data')"), says("Windows drive"));
  CHECK_THAT(project.refusal("path = 'caf\xE9'"), says("save it as UTF-8"));
}

}  // namespace
}  // namespace sidelight::testing
