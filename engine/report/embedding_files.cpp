#include "report/embedding_files.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "data/rows.hpp"
#include "report/csv_table.hpp"

namespace sidelight {
namespace {

constexpr std::string_view table_header = "id,name,label\n";

}  // namespace

void write_npy(const fs::path& file, const Matrix& matrix) {
  constexpr std::string_view magic_and_version("\x93NUMPY\x01\x00", 8);
  constexpr size_t data_start = 128;
  constexpr uint16_t header_bytes = data_start - magic_and_version.size() - sizeof(uint16_t);
  std::string header = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}",
                                   matrix.rows, matrix.columns);
  header.resize(header_bytes - 1, ' ');

  AtomicFile output(file);
  output.write(magic_and_version);
  output.write({reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes});
  output.write(header + "\n");
  output.write({reinterpret_cast<const char*>(matrix.values.data()), matrix.values.size() * sizeof(float)});
  output.commit();
}

void write_image_table(const fs::path& file, const ImageSet& images) {
  std::string table(table_header);
  for (int64_t index = 0; index < images.size(); ++index) {
    table +=
        csv_line({images.id(index), images.name(index), join(images.labels(index), {&label_separator, 1})});
  }
  write_file_atomically(file, table);
}

bool is_image_table(const fs::path& file) {
  return file_starts_with(file, table_header);
}

}  // namespace sidelight
