// Workbooks, lists without a header or with spaces, and accents in either spelling.
#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include "base/random.hpp"
#include "base/text.hpp"
#include "data/rows/exclusion.hpp"
#include "data/video/time_ranges.hpp"
#include "formats/cell_formats.hpp"
#include "formats/workbook.hpp"
#include "project.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

using Parts = std::map<std::string, std::string>;

fs::path write_zip(const fs::path& file, const Parts& parts) {
  archive* zip = archive_write_new();
  archive_write_set_format_zip(zip);
  archive_write_open_filename(zip, file.c_str());
  for (const auto& [name, content] : parts) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, std::ssize(content));
    archive_write_header(zip, entry);
    archive_write_data(zip, content.data(), content.size());
    archive_entry_free(entry);
  }
  archive_write_free(zip);
  return file;
}

/// Rows of inline text, whose cells stand between bars.
std::string sheet_of(const Names& rows) {
  std::string xml;
  for (const std::string& row : rows) {
    xml += "<row>";
    for (const std::string& cell : split(row, '|')) {
      xml += "<c t='inlineStr'><is><t>" + cell + "</t></is></c>";
    }
    xml += "</row>";
  }
  return "<sheetData>" + xml + "</sheetData>";
}

/// A sheet called "lists" is hidden.
Parts xlsx_of(const Parts& sheets) {
  Parts parts{
      {"xl/s.xml",
       "<sst><si><t>a, &amp; b</t></si><si><r><t>Pa</t></r><r><t>th</t></r><rPh><t>x</t></rPh></si></sst>"},
      {"xl/f.xml",
       "<x:styleSheet><x:numFmts><x:numFmt numFmtId='164' formatCode='000'/></x:numFmts><x:cellXfs><x:xf/>"
       "<x:xf numFmtId='164'/><x:xf numFmtId='14'/></x:cellXfs></x:styleSheet>"}};
  std::string links =
      "<Relationship Type='r/sharedStrings' Target='s.xml'/><Relationship Type='r/styles' "
      "Target='/xl/f.xml'/>";
  std::string tabs;
  for (const auto& [name, content] : sheets) {
    links += fmt::format("<Relationship Id='{0}' Type='r/worksheet' Target='w/{0}.xml'/>", name);
    tabs += fmt::format("<sheet name='{0}' r:id='{0}' state='{1}'/>", name,
                        name == "lists" ? "hidden" : "visible");
    parts["xl/w/" + name + ".xml"] = "<worksheet>" + content + "</worksheet>";
  }
  parts["xl/_rels/workbook.xml.rels"] = "<Relationships>" + links + "</Relationships>";
  parts["xl/workbook.xml"] = "<workbook><sheets>" + tabs + "</sheets></workbook>";
  return parts;
}

const std::string varied_sheet =
    R"(<sheetData><row r="2"><c r="B2" t="s"><v>1</v></c><c t="s"><v>0</v></c></row>
    <row r="3"><c r="A3" s="1"><v>7</v></c><c s="2"><v>45293</v></c><c t="b"><v>1</v></c></row>
    <row><c r="B4" t="e"><v>#N/A</v></c><c t="str"><f>A1</f><v>x</v></c></row></sheetData>
    <mergeCells><mergeCell ref="A3:A4"/></mergeCells>)";

const std::string ods_content =
    R"(<o:d><o:body><o:spreadsheet><t:table t:name="S"><t:table-row t:number-rows-repeated="2">
    <t:table-cell/></t:table-row><t:table-row><t:table-cell><x:p>a<x:s/><x:span>b</x:span></x:p></t:table-cell>
    <t:table-cell o:value="1.25" t:number-columns-repeated="2"><x:p>1,3</x:p></t:table-cell>
    <t:table-cell o:value="7"><x:p>007</x:p></t:table-cell><t:table-cell t:number-columns-repeated="16000"/></t:table-row>
    <t:table-row t:number-rows-repeated="1048000"><t:table-cell/></t:table-row></t:table></o:spreadsheet></o:body></o:d>)";

TEST_CASE("a workbook's cells are what people see") {
  const Project project;
  CHECK(read_workbook(write_zip(project / "t.xlsx", xlsx_of({{"a", varied_sheet}})), "") ==
        "\n,Path,\"a, & b\"\n007,2024-01-02,TRUE\n007,#N/A,x\n");
  CHECK(read_workbook(write_zip(project / "t.ods", {{"content.xml", ods_content}}), "") ==
        "\n\na b,1.25,1.25,007\n");

  const auto shown = [](const char* code, double value) { return CellFormat(code).show(value, false); };
  CHECK(shown("General", 0.1 + 0.2) == "0.3");
  CHECK(shown("General", 20240102030405) == "20240102030405");
  CHECK(shown("0.00", 1.3) == "1.30");
  CHECK(shown("0.0", 1.25) == "1.25");
  CHECK(shown("[Red]0 \"days\"", 3) == "3");
  CHECK(shown("h:mm", 1.5 / 24) == "1:30");
  CHECK(shown("mm:ss.0", 95.5 / 86400) == "0:01:35.5");
  CHECK(shown("[h]:mm:ss", 1.5) == "36:00:00");
  CHECK(shown("d/m/yy h:mm:ss", 45293.5) == "2024-01-02 12:00:00");
  CHECK(CellFormat("d-mmm").show(1, true) == "1904-01-02");
}

TEST_CASE("a workbook serves wherever a table does, and several sheets need a name") {
  const Project project;
  project.write_images({"a.png", "b.png"});
  Parts sheets{{"images", sheet_of({"Our study", "", "path|who", "a.png|p1|a note", "", "b.png|p2"})},
               {"blank", sheet_of({})},
               {"lists", sheet_of({"x"})}};
  write_zip(project / "t.xlsx", xlsx_of(sheets));
  CHECK(cells(project.rows("path = 't.xlsx'"), column::path) == Names{"a.png", "b.png"});

  sheets["people"] = sheet_of({"who|label", "p2|ill", "p1|well"});
  sheets["times"] = sheet_of({"start|end", "0:01|1:30"});
  sheets["unfit"] = sheet_of({"a.png"});
  const fs::path book = write_zip(project / "t.xlsx", xlsx_of(sheets));
  CHECK_THAT(project.refusal("path = 't.xlsx'"), says("t.xlsx has several sheets") && says("`sheet`"));
  CHECK_THAT(project.refusal("path = 't.xlsx'\nsheet = 'imgaes'"), says("did you mean 'images'"));
  CHECK_THAT(project.refusal("path = '.'\nsheet = 'a'"), says("without a workbook"));
  const std::string joined = "path = 't.xlsx'\njoin = 't.xlsx'\njoin_on = 'who'\n";
  CHECK(cells(project.rows(joined + "sheet = ['Images', 'people']"), column::label) == Names{"well", "ill"});
  CHECK_THAT(project.refusal(joined + "sheet = ['a', 'b', 'c']"), says("each of the set's 2 workbooks"));
  CHECK(read_time_ranges(book, "utf-8", {.sheet = "times"}, TimeUnit::detect, {"v.mp4"})
            .by_video[0]
            .at(0)
            .end == 90'000'000);
  CHECK(Exclusion{.file = book, .sheet = "unfit"}.keep(
            2, [](int64_t at) { return at == 0 ? "a.png" : "b.png"; }) == std::vector<int64_t>{1});
}

TEST_CASE("a damaged or oversized workbook is refused by name") {
  const Project project;
  const fs::path file = project / "t.xlsx";
  const auto refusal = [&](const Parts& parts) {
    return error_of([&] { read_workbook(write_zip(file, parts), ""); });
  };
  const auto with_row = [](const std::string& row) {
    return xlsx_of({{"a", "<sheetData>" + row + "</sheetData>"}});
  };
  CHECK_THAT(refusal(with_row("<row><c><f>A2</f><v/></c></row>")),
             says("t.xlsx") && says("never calculated"));
  CHECK_THAT(refusal(with_row("<row><c t='s'><v>2</v></c></row>")), says("is damaged"));
  CHECK_THAT(refusal(with_row("<row r='2000000'><c><v>2</v></c></row>")), says("beyond the rows"));
  CHECK_THAT(refusal(with_row("<row r='1000000'><c r='XAA1'><v>2</v></c></row>")),
             says("larger than a sheet"));
  CHECK_THAT(refusal(with_row("<row>")), says("not whole XML"));

  std::string bytes = read_file(write_zip(file, xlsx_of({{"a", varied_sheet}})));
  project.write("t.xlsx", bytes.substr(0, bytes.size() / 2));
  CHECK_THAT(project.refusal("path = 't.xlsx'"), says("t.xlsx") && says("cut short"));
  // The unpacked size of the first member, in the list of them.
  bytes.replace(bytes.find("PK\x01\x02") + 24, 4, "\xF0\xFF\xFF\x7F");
  project.write("t.xlsx", bytes);
  CHECK_THAT(project.refusal("path = 't.xlsx'"), says("t.xlsx is larger than a workbook may be"));
  project.write("t.xlsx", "\xD0\xCF\x11\xE0");
  CHECK_THAT(project.refusal("path = 't.xlsx'"), says("t.xlsx has a password"));

  Random random(2, "workbook");
  const std::string letters = "<>/\":-eAZ09";
  for (int round = 0; round < 200; ++round) {
    std::string content = round % 2 == 0 ? varied_sheet : ods_content;
    content.replace(random.below(std::ssize(content)), random.below(3), random.below(3),
                    letters[random.below(std::ssize(letters))]);
    try {
      read_workbook(
          write_zip(file, round % 2 == 0 ? xlsx_of({{"a", content}}) : Parts{{"content.xml", content}}), "");
    } catch (const InputError& error) {
      REQUIRE_THAT(error.what(), says("t.xlsx"));
    }
  }
}

TEST_CASE("a list reads the same without a header, and with spaces") {
  const Project project;
  project.write_images({"a.png", "my scans/b  1.PNG"});
  for (const char* list :
       {"a.png,ill\nmy scans/b  1.PNG,basal cell\n", "sep=;\nill;a.png\nbasal cell;my scans/b  1.PNG\n",
        "Our list\n\na.png\till\nmy scans/b  1.PNG\tbasal cell",
        "a.png ill\r\nmy scans/b  1.PNG basal cell\r\n",
        "Our list\npath   label\na.png  ill\nmy scans/b  1.PNG \t basal cell\n",
        "label path n\nill a.png 1,5\n\"basal cell\" my scans/b  1.PNG 2\n",
        "\"a.png\" \"ill\"\n\"my scans/b  1.PNG\" \"basal cell\"\n"}) {
    INFO(list);
    project.write("t.txt", list);
    const Rows rows = project.rows("path = 't.txt'");
    CHECK(cells(rows, column::path) == Names{"a.png", "my scans/b  1.PNG"});
    CHECK(cells(rows, column::label) == Names{"ill", "basal cell"});
  }
  for (const char* list :
       {"my scans/b  1.PNG\na.png\n", "path\nmy scans/b  1.PNG\na.png", "my scans/b  1.PNG,\na.png,x"}) {
    project.write("t.txt", list);
    CHECK(cells(project.rows("path = 't.txt'"), column::path) == Names{"my scans/b  1.PNG", "a.png"});
  }
}

TEST_CASE("the columns of a table without a header have numbers") {
  const Project project;
  project.write_images({"set/a.png", "set/b.png"});
  project.write("t.txt", "set/a.png 7 0\nset/b.png 8 1\n");
  const Rows rows = project.rows("path = 't.txt'");
  CHECK(cells(rows, column::label).empty());
  CHECK_THAT(join(rows.notes), says("t.txt has no header") && says("path, column2, column3"));
  CHECK(cells(project.rows("path = 't.txt'\ncolumns.label = 'column3'"), column::label) == Names{"0", "1"});
  project.write("t.txt", "a 1\nb 0\n");
  CHECK(cells(project.rows("path = 't.txt'\ncolumns = {path = 'set/{column1}.png', label = 'column2'}"),
              column::label) == Names{"1", "0"});
  project.write("t.txt", "b.png,ill\na.png,well\n");
  CHECK(cells(project.rows("path = 'set'\njoin = 't.txt'\njoin_on = 'path'"), column::label) ==
        Names{"well", "ill"});

  for (const char* list : {"v.mp4,0:01,0:05,polyp\n", "1 5 polyp\n", "start end label\n1 5 polyp"}) {
    const TimeRanges ranges =
        read_time_ranges(project.write("t.txt", list), "utf-8", {}, TimeUnit::detect, {"v.mp4"});
    CHECK(ranges.by_video[0].at(0).end == 5'000'000);
    CHECK(ranges.by_video[0].at(0).label == "polyp");
  }
}

TEST_CASE("names match however their accents are spelt") {
  const Names spellings{"l\u00E9sion", "le\u0301sion"};
  for (const int disk : {0, 1}) {
    const std::string& real = spellings[disk];
    const std::string& typed = spellings[1 - disk];
    const Project project;
    const Names paths{fmt::format("{0}/{0}.png", real), real + "/b.png"};
    project.write_images(paths);
    const fs::path table =
        project.write("t.csv", fmt::format("path,label\n{0}/{0}.png,{0}\n{0}/b.png,{1}\n", typed, real));
    const Rows rows = project.rows("path = 't.csv'");
    CHECK(cells(rows, column::path) == paths);
    CHECK(cells(rows, column::label)[0] == cells(rows, column::label)[1]);
    CHECK(project.rows("path = '.'\njoin = 't.csv'\njoin_on = 'path'").table.rows() == 2);
    CHECK(project.rows("path = '" + typed + "'").table.rows() == 2);
    CHECK(Exclusion{.names = {typed}}.keep(2, [&](int64_t at) { return at == 0 ? real : "b"; }) ==
          std::vector<int64_t>{1});
    project.write("t.csv", "video,start,end\n" + typed + ",1,2\n");
    CHECK(
        read_time_ranges(table, "utf-8", {}, TimeUnit::detect, {"a.mp4", real + ".mp4"}).by_video[1].size() ==
        1);
  }
}

}  // namespace
}  // namespace sidelight::testing
