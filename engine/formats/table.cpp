#include "formats/table.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace sidelight {

std::string_view Table::Column::operator[](int64_t row) const {
  if (ends_.empty()) {
    return text_;
  }
  const uint64_t start = row == 0 ? 0 : ends_[row - 1];
  return std::string_view(text_).substr(start, ends_[row] - start);
}

void Table::Column::push_back(std::string_view cell) {
  if (size_ == 0) {
    text_ = cell;
  } else if (!ends_.empty() || cell != text_) {
    if (ends_.empty()) {
      const std::string repeated = std::exchange(text_, {});
      while (std::ssize(ends_) < size_) {
        ends_.push_back(text_.append(repeated).size());
      }
    }
    ends_.push_back(text_.append(cell).size());
  }
  ++size_;
}

const Table::Column* Table::find(std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  return found == names_.end() ? nullptr : &columns_[found - names_.begin()];
}

void Table::add_row(std::span<const std::string> cells) {
  if (cells.size() != columns_.size()) {
    throw Error("a row of {} cells does not fit a table of {} columns", cells.size(), columns_.size());
  }
  for (size_t index = 0; index < cells.size(); ++index) {
    columns_[index].push_back(cells[index]);
  }
}

void Table::set_column(const std::string& name, Column column) {
  if (!columns_.empty() && column.size() != rows()) {
    throw Error("the column '{}' has {} cells, but its table has {} rows", name, column.size(), rows());
  }
  const auto found = std::ranges::find(names_, name);
  if (found != names_.end()) {
    columns_[found - names_.begin()] = std::move(column);
    return;
  }
  names_.push_back(name);
  columns_.push_back(std::move(column));
}

void Table::remove_column(std::string_view name) {
  if (const auto found = std::ranges::find(names_, name); found != names_.end()) {
    columns_.erase(columns_.begin() + (found - names_.begin()));
    names_.erase(found);
  }
}

Table Table::select(std::span<const int64_t> chosen) const {
  Table selected(names_);
  for (size_t index = 0; index < columns_.size(); ++index) {
    for (const int64_t row : chosen) {
      selected.columns_[index].push_back(columns_[index][row]);
    }
  }
  return selected;
}

}  // namespace sidelight
