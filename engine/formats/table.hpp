#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sidelight {

/// Named columns of text. A cell takes 8 bytes beside its text, and a column of one repeated text takes none.
class Table {
 public:
  class Column {
   public:
    int64_t size() const { return size_; }
    std::string_view operator[](int64_t row) const;
    void push_back(std::string_view cell);

   private:
    int64_t size_ = 0;
    std::string text_;
    /// Where each cell ends in the text. Empty while all cells are the same.
    std::vector<uint64_t> ends_;
  };

  Table() = default;
  explicit Table(std::vector<std::string> names) : names_(std::move(names)), columns_(names_.size()) {}

  int64_t rows() const { return columns_.empty() ? 0 : columns_[0].size(); }
  const std::vector<std::string>& names() const { return names_; }
  const Column& column(size_t index) const { return columns_[index]; }
  /// Null if no column has exactly that name.
  const Column* find(std::string_view name) const;

  /// A cell for each column.
  void add_row(std::span<const std::string> cells);
  /// Adds or replaces a column, which must have a cell for each row.
  void set_column(const std::string& name, Column column);
  /// Does nothing if there is none.
  void remove_column(std::string_view name);
  /// Those rows, in that order.
  Table select(std::span<const int64_t> chosen) const;

 private:
  std::vector<std::string> names_;
  std::vector<Column> columns_;
};

}  // namespace sidelight
