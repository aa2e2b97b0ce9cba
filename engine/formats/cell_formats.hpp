// A workbook holds dates, times and padded numbers as plain numbers with a format.
#pragma once

#include <string>
#include <string_view>

namespace sidelight {

/// The code of one of Excel's own formats, as far as it matters here.
std::string_view built_in_format(int number);

class CellFormat {
 public:
  /// Takes a code such as "000" or "yyyy-mm-dd".
  explicit CellFormat(std::string_view code = "");

  /// Dates are as in 2024-01-31, and times as in 1:02:03.5. No number is rounded to its format.
  std::string show(double value, bool counts_from_1904) const;

 private:
  std::string show_time(double days, bool counts_from_1904) const;

  bool has_date_ = false;
  bool has_hours_ = false;
  bool has_seconds_ = false;
  /// The least numbers of digits, before the point and after it.
  size_t digits_ = 0;
  size_t decimals_ = 0;
};

}  // namespace sidelight
