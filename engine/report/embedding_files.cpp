#include "report/embedding_files.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "data/rows/rows.hpp"
#include "formats/csv_records.hpp"
#include "report/csv_table.hpp"

namespace sidelight {
namespace {

constexpr std::string_view table_header = "id,name,label\n";
constexpr size_t npy_data_start = 128;

/// Up to the number of columns. The two bytes after the version are the length of the rest of the header.
std::string npy_start(int64_t rows) {
  return std::string("\x93NUMPY\x01\x00\x76\x00", 10) +
         fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, ", rows);
}

}  // namespace

void write_embedding(const fs::path& array, const fs::path& table, const Encoded& encoded) {
  const Matrix& matrix = encoded.features;
  std::string header = npy_start(matrix.rows) + fmt::format("{}), }}", matrix.columns);
  header.resize(npy_data_start - 1, ' ');
  AtomicFile numbers(array);
  numbers.write(header + "\n");
  numbers.write({reinterpret_cast<const char*>(matrix.values.data()), matrix.values.size() * sizeof(float)});

  const ImageSet& images = *encoded.images;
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
