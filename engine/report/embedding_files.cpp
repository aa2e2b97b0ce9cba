#include "report/embedding_files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "data/rows/rows.hpp"
#include "formats/csv_records.hpp"
#include "formats/npy_header.hpp"
#include "report/csv_table.hpp"

namespace sidelight {
namespace {

constexpr std::string_view table_header = "id,name,label\n";

/// Up to the number of columns.
std::string npy_start(int64_t rows) {
  const std::string header = npy_header({rows, 0});
  return header.substr(0, header.rfind("0)"));
}

}  // namespace

void write_embedding(const fs::path& array, const fs::path& table, const Encoded& encoded) {
  AtomicFile numbers(array);
  numbers.write(npy_header({encoded.features.rows, encoded.features.columns}));
  numbers.write(bytes_of(encoded.features.values));
  commit_embedding(numbers, table, *encoded.images);
}

void commit_embedding(AtomicFile& numbers, const fs::path& table, const ImageSet& images) {
  std::string lines(table_header);
  for (int64_t index = 0; index < images.size(); ++index) {
    lines +=
        csv_line({images.id(index), images.name(index), join(images.labels(index), {&label_separator, 1})});
  }
  AtomicFile names(table);
  names.write(lines);

  fs::remove(table);
  numbers.commit();
  names.commit();
}

bool is_embedding(const fs::path& array, const fs::path& table) {
  // An array that is newer than its table has been saved again by someone else.
  if (!fs::is_regular_file(array) || !fs::is_regular_file(table) || !file_starts_with(table, table_header) ||
      fs::last_write_time(array) > fs::last_write_time(table)) {
    return false;
  }
  const std::string text = read_file(table);
  int64_t rows = -1;
  try {
    for (CsvRecords records(text, ',', table.string()); records.next();) {
      ++rows;
    }
  } catch (const InputError&) {
    return false;
  }
  return file_starts_with(array, npy_start(rows));
}

}  // namespace sidelight
