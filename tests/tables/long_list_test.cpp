#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <ctime>

#include "project.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

TEST_CASE("a long list in `where` takes a time in proportion to its length, and gives few warnings") {
  const Project project;
  project.write_images({"a.png"});
  const auto processor_time = [&](int count) {
    std::string table = "path,cell\n";
    std::string listed = "none";
    for (int cell = 0; cell < count; ++cell) {
      table += fmt::format("a.png,{}\n", cell);
      listed += fmt::format(", 0{}", cell + 20);
    }
    project.write("cells.csv", table);
    const std::clock_t start = std::clock();
    const Rows rows = project.rows("path = 'cells.csv'\nwhere = 'cell not in " + listed + "'");
    CHECK(rows.table.rows() == 20);
    CHECK_THAT(warnings_of(rows), says("no row has 'none'") && says("11 more values"));
    return std::clock() - start;
  };
  // The square would be 256 times as long.
  const std::clock_t short_list = processor_time(1000);
  CHECK(processor_time(16'000) < 80 * short_list);
}

}  // namespace
}  // namespace sidelight::testing
