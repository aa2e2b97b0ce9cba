// Names and labels that a terminal, a spreadsheet or an encoding could change.
#include <catch2/catch_test_macros.hpp>

#include "base/csv_cell.hpp"
#include "base/printable.hpp"
#include "data/rows/exclusion.hpp"
#include "formats/csv_table.hpp"
#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

TEST_CASE("control characters and stray bytes are spelt out, and other text is not") {
  CHECK(printable("a\x1b[2J\r\a\x7f") == R"(a\x1b[2J\x0d\x07\x7f)");
  CHECK(printable("\u009b \x9b \xe9. \xe2\x1b") == R"(\xc2\x9b \x9b \xe9. \xe2\x1b)");
  CHECK(printable("café\t± 細胞 🔬\n") == "café\t± 細胞 🔬\n");
}

TEST_CASE("no escape code reaches the terminal in a warning, an error or a table") {
  const TinyProject project;
  const auto check_spelt_out = [](const std::string& output) {
    CHECK_THAT(output, says("\\x1b[2J") && !says("\x1b"));
  };
  check_spelt_out(refuse({"check", project / "\x1b[2J.toml"}));
  project.write_image("side/\x1b[2J.png", 60);
  succeed(train_words(project, "run", {"--stop-at=0"}));
  check_spelt_out(succeed({"audit", project / "run"}));
  project.write("main/dark/\x1b[2J.png", "no picture");
  check_spelt_out(sidelight({"data", "inspect", project / "main"}).output);
}

TEST_CASE("a cell that we write reads back as it was") {
  const Words cells{"-1", "+", "=SUM(A1)", "@home", "'-1", "''=x", "'plain'", "-a, b", "-1|-2"};
  std::string text = "label\n";
  for (const std::string& cell : cells) {
    text += csv_cell(cell) + "\n";
  }
  const ScratchFolder folder;
  const CsvTable table(folder.write("ours.csv", text), {"label"});
  REQUIRE(table.rows() == std::ssize(cells));
  for (int64_t row = 0; row < table.rows(); ++row) {
    CHECK(table.column("label")[row] == cells[row]);
  }
}

TEST_CASE("a name in any encoding can be excluded, by its bytes or as it is shown") {
  // Latin-1, UTF-8, and Shift JIS with a byte that Windows-1252 lacks.
  const Words names{"caf\xe9.png", "café.png", "\x81\x40.png", "über.png", "-na\xefve.png"};
  const auto kept = [&](const Exclusion& exclusion) {
    return exclusion.keep(std::ssize(names), [&](int64_t index) { return names[index]; });
  };
  const ScratchFolder folder;
  const auto kept_by_file = [&](const std::string& text, const std::string& encoding = "utf-8") {
    return kept({.file = folder.write("out.csv", text), .encoding = encoding});
  };
  using Kept = std::vector<int64_t>;
  CHECK(kept_by_file("image,score\ncaf\xe9.png,1\n\x81\x40.png,1\nüber.png,1\n") == Kept{1, 4});
  CHECK(kept_by_file("café.png\n'-na\xefve.png\n") == Kept{0, 2, 3});
  // As a spreadsheet saves them again.
  const std::string saved =
      "image;score\r\n\xfc"
      "ber.png;1\r\n";
  CHECK(kept_by_file(saved, "windows-1252") == Kept{0, 1, 2, 4});
  CHECK_THAT(error_of([&] { kept_by_file(saved); }), says("`encoding`"));
  CHECK(kept({.names = {R"(\x81@.png)"}}) == Kept{0, 1, 3, 4});
}

}  // namespace
}  // namespace sidelight::testing
