#include "data/tables/scans.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/context.hpp"
#include "base/error.hpp"
#include "base/numbers.hpp"
#include "base/parallel.hpp"
#include "formats/codecs.hpp"

namespace sidelight {
namespace {

struct ScanHeader {
  /// 0 for a file that is no image.
  int64_t count = 1;
  Scan scan;
};

ScanHeader read_scan_header(const fs::path& file, const std::string& axes) {
  try {
    if (!has_scan_signature(file)) {
      return {};
    }
    const std::shared_ptr<const ImageFile> opened = open_image_file(file, "", axes);
    return {opened->count(), opened->scan()};
  } catch (const NotAnImage&) {
    return {.count = 0};
  } catch (const InputError&) {
    return {};
  }
}

/// Segmentations and doses count as images only where there are no others.
void leave_out_other_objects(Sheet& sheet, const std::function<const ScanHeader&(int64_t)>& header_of) {
  std::vector<int64_t> kept = rows_where(
      sheet.size(), [&](int64_t row) { return header_of(row).count > 0 && !header_of(row).scan.is_derived; });
  if (kept.empty()) {
    kept = rows_where(sheet.size(), [&](int64_t row) { return header_of(row).count > 0; });
  }
  int64_t first = 0;
  while (first < std::ssize(kept) && kept[first] == first) {
    ++first;
  }
  if (first < sheet.size()) {
    const std::string example = (sheet.rows().root / sheet.source_paths()[first]).string();
    sheet.note(fmt::format(
        "{} DICOM files such as {} are indexes, reports, segmentations or the like, and are left out",
        sheet.size() - std::ssize(kept), sheet.place_of(first)));
    sheet.keep(kept,
               fmt::format("{} is a DICOM file that holds no image; give the folder of the images", example));
  }
}

}  // namespace

void read_scan_headers(Sheet& sheet) {
  if (sheet.rows().in_memory || sheet.role(column::source) != nullptr || sheet.role("video") != nullptr) {
    return;
  }
  const Table::Column& paths = *sheet.role(column::path);
  // The rows of one file follow each other, and the first stands for all.
  const std::vector<int64_t> firsts = rows_where(sheet.size(), [&](int64_t row) {
    return (row == 0 || paths[row] != paths[row - 1]) && may_name_a_scan(paths[row]);
  });
  if (firsts.empty()) {
    return;
  }
  std::vector<ScanHeader> headers(firsts.size() + 1);
  for_each_index("reading headers", std::ssize(firsts), current_context().threads, [&](int64_t index) {
    headers[index + 1] = read_scan_header(sheet.rows().root / paths[firsts[index]], sheet.rows().axes);
  });
  const auto header_of = [&](int64_t row) -> const ScanHeader& {
    const auto index = std::ranges::upper_bound(firsts, row) - firsts.begin();
    return headers[index > 0 && paths[firsts[index - 1]] == paths[row] ? index : 0];
  };
  Table::Column patients = column_of(sheet.size(), [&](int64_t row) { return header_of(row).scan.patient; });
  Table::Column counts = column_of(sheet.size(), [&](int64_t row) {
    return header_of(row).count > 1 ? std::to_string(header_of(row).count) : "";
  });
  std::vector<const ScanHeader*> of_rows(sheet.size());
  for (int64_t row = 0; row < sheet.size(); ++row) {
    of_rows[row] = &header_of(row);
  }
  sheet.rows().table.set_column(column::patient, std::move(patients));
  sheet.rows().table.set_column(column::slices, std::move(counts));
  if (!sheet.is_from_table()) {
    leave_out_other_objects(sheet, [&](int64_t row) -> const ScanHeader& { return *of_rows[row]; });
  }
}

void leave_out_scans(Sheet& sheet) {
  const Table::Column& paths = *sheet.role(column::path);
  const std::vector<int64_t> others = rows_where(sheet.size(), [&](int64_t row) {
    return !may_name_a_scan(paths[row]) || !has_scan_signature(sheet.rows().root / paths[row]);
  });
  if (!others.empty()) {
    sheet.keep(others, "");
  }
}

void list_slices(Sheet& sheet, bool are_regions) {
  if (sheet.role(column::slices) == nullptr) {
    return;
  }
  const Table::Column counts = *sheet.role(column::slices);
  Table& table = sheet.rows().table;
  table.remove_column(column::slices);
  table.remove_column(column::patient);
  if (are_regions || sheet.role(column::height) != nullptr || sheet.role(column::item) != nullptr ||
      distinct_cells(counts).empty()) {
    return;
  }
  constexpr size_t most_rows = 100'000'000;
  std::vector<int64_t> files;
  Table::Column items;
  for (int64_t row = 0; row < sheet.size(); ++row) {
    const int64_t count = parse_integer(counts[row]).value_or(1);
    if (files.size() + count > most_rows) {
      throw InputError("{} brings the slices above {} million; read fewer files", sheet.place_of(row),
                       most_rows / 1'000'000);
    }
    for (int64_t item = 0; item < count; ++item) {
      files.push_back(row);
      items.push_back(count > 1 ? std::to_string(item) : "");
    }
  }
  sheet.keep(files, "");
  if (sheet.role(column::name) == nullptr) {
    table.set_column(column::name, *sheet.role(column::path));
  }
  for (const char* name : {column::name, column::id}) {
    if (const Table::Column* cells = sheet.role(name)) {
      table.set_column(name, column_of(sheet.size(), [&](int64_t row) {
                         return fmt::format("{}{}{}", (*cells)[row], items[row].empty() ? "" : "#",
                                            items[row]);
                       }));
    }
  }
  table.set_column(column::item, std::move(items));
}

}  // namespace sidelight
