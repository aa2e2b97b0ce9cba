#include "formats/workbook.hpp"

#include <pugixml.hpp>

#include <algorithm>
#include <map>
#include <ranges>

#include "base/accents.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"
#include "formats/cell_formats.hpp"
#include "formats/csv_records.hpp"
#include "formats/zip.hpp"

namespace sidelight {
namespace {

using Node = pugi::xml_node;

constexpr int64_t most_sheet_rows = 1 << 20;
/// Of all the XML that is read, and of a sheet's text.
constexpr int64_t most_sheet_bytes = 256 << 20;
constexpr int64_t most_sheet_cells = 16'000'000;
/// Each takes some 50 bytes once it is parsed, however short it is.
constexpr int64_t most_tags_and_attributes = 40'000'000;

/// Some programs give each name a prefix, as in "x:row".
std::string_view without_prefix(std::string_view name) {
  return name.substr(name.find(':') + 1);
}

std::vector<Node> children_named(const Node& parent, std::string_view name) {
  std::vector<Node> found;
  for (const Node& child : parent.children()) {
    if (without_prefix(child.name()) == name) {
      found.push_back(child);
    }
  }
  return found;
}

Node child_named(const Node& parent, std::string_view name) {
  return parent.find_child([&](const Node& child) { return without_prefix(child.name()) == name; });
}

pugi::xml_attribute attribute_named(const Node& node, std::string_view name) {
  return node.find_attribute([&](const auto& attribute) { return without_prefix(attribute.name()) == name; });
}

std::string_view value_of(const Node& node, std::string_view name) {
  return attribute_named(node, name).value();
}

/// Visits all that is below a node, in order and without recursion.
template <typename Visitor>
void visit_below(const Node& top, const Visitor& visit) {
  top.find_node([&](const Node& node) {
    visit(node);
    return false;
  });
}

/// A sheet's cells that are not empty.
class Grid {
 public:
  explicit Grid(std::string title) : title_(std::move(title)) {}

  bool is_empty() const { return cells_.empty(); }

  void set(int64_t row, int64_t column, std::string_view text) {
    text = trim(text);
    if (text.empty()) {
      return;
    }
    if (row < 0 || column < 0 || row >= most_sheet_rows ||
        column >= static_cast<int64_t>(most_table_columns)) {
      throw InputError("{} has a cell beyond the rows and columns that a sheet may have", title_);
    }
    height_ = std::max(height_, row + 1);
    width_ = std::max(width_, column + 1);
    bytes_ += std::ssize(text);
    if (bytes_ + height_ * width_ > most_sheet_bytes || std::ssize(cells_) >= most_sheet_cells) {
      throw InputError("{} is larger than a sheet may be; save it as CSV", title_);
    }
    cells_.push_back({row, column, std::string(text)});
  }

  /// A cell that is merged with those below it stands for each of their rows, as a patient's name may.
  void merge(int64_t row, int64_t column, int64_t last_row) { merged_[{column, row}] = last_row; }

  [[noreturn]] void refuse(int64_t row, int64_t column, std::string_view reason) const {
    throw InputError("{}: the cell in row {} and column {} {}", title_, row + 1, column + 1, reason);
  }

  std::string as_text() && {
    // By index, since the copies are added to the same list.
    for (const size_t index : std::views::iota(size_t{0}, cells_.size())) {
      if (const auto found = merged_.find({cells_[index].column, cells_[index].row});
          found != merged_.end()) {
        const Cell cell = cells_[index];
        for (int64_t row = cell.row + 1; row <= found->second && row < height_; ++row) {
          set(row, cell.column, cell.text);
        }
      }
    }
    std::ranges::stable_sort(cells_, {}, [](const Cell& cell) { return std::pair(cell.row, cell.column); });
    std::string text;
    auto cell = cells_.begin();
    for (int64_t row = 0; row < height_; ++row) {
      int64_t column = -1;
      for (; cell != cells_.end() && cell->row == row; ++cell) {
        if (cell->column > column) {
          text.append(cell->column - std::max<int64_t>(column, 0), ',');
          append_quoted(text, cell->text);
          column = cell->column;
        }
      }
      text.append(column < 0 ? 0 : width_ - 1 - column, ',').append("\n");
    }
    return text;
  }

 private:
  struct Cell {
    int64_t row;
    int64_t column;
    std::string text;
  };

  /// On one line, so that errors give the sheet's own row numbers.
  static void append_quoted(std::string& text, std::string_view cell) {
    const char* quote = cell.find_first_of(",\"") == std::string_view::npos ? "" : "\"";
    text += quote;
    for (const char letter : cell) {
      text.append(letter == '"' ? 2 : 1, letter == '\n' || letter == '\r' ? ' ' : letter);
    }
    text += quote;
  }

  std::string title_;
  std::vector<Cell> cells_;
  std::map<std::pair<int64_t, int64_t>, int64_t> merged_;
  int64_t height_ = 0;
  int64_t width_ = 0;
  int64_t bytes_ = 0;
};

/// One XML file of the archive.
struct XmlPart {
  std::string bytes;
  pugi::xml_document document;

  Node root() const { return document.document_element(); }
};

class Package {
 public:
  explicit Package(const fs::path& file) : file_(file), zip_(std::make_shared<InputFile>(file)) {
    for (ZipMember& member : zip_.list("")) {
      members_[lower_case(member.name)] = std::move(member);
    }
  }

  bool has(const std::string& name) const { return members_.contains(lower_case(name)); }

  std::unique_ptr<XmlPart> read(const std::string& name) {
    if (!has(name)) {
      throw InputError("{} is a damaged workbook, as it has no {}; save it again", file_.string(), name);
    }
    const ZipMember& member = members_.at(lower_case(name));
    unpacked_ += std::min<uint64_t>(member.bytes, most_sheet_bytes + 1);
    if (unpacked_ > most_sheet_bytes) {
      throw InputError("{} is larger than a workbook may be ({} unpacked); save its sheet as CSV",
                       file_.string(), format_bytes(most_sheet_bytes));
    }
    auto part = std::make_unique<XmlPart>();
    zip_.read(member, member.bytes, [&](std::string_view piece) { part->bytes += piece; });
    if (std::ranges::count(part->bytes, '<') + std::ranges::count(part->bytes, '=') >
        most_tags_and_attributes) {
      throw InputError("{} has more cells than a workbook may have; save its sheet as CSV", file_.string());
    }
    constexpr unsigned options = pugi::parse_default | pugi::parse_ws_pcdata;
    if (!part->document.load_buffer_inplace(part->bytes.data(), part->bytes.size(), options)) {
      throw InputError("{} is a damaged workbook, as its {} is not whole XML; save it again", file_.string(),
                       name);
    }
    return part;
  }

 private:
  fs::path file_;
  ZipFile zip_;
  std::map<std::string, ZipMember> members_;
  uint64_t unpacked_ = 0;
};

struct Tab {
  std::string name;
  bool is_hidden = false;
  std::function<void(Grid&)> read;
};

/// Excel's own form.
class Xlsx {
 public:
  explicit Xlsx(Package& package) : package_(package) {
    const std::unique_ptr<XmlPart> links = package.read("xl/_rels/workbook.xml.rels");
    std::map<std::string_view, std::string> sheets;
    for (const Node& link : children_named(links->root(), "Relationship")) {
      const std::string_view kind = value_of(link, "Type");
      const std::string target =
          (fs::path("/xl") / value_of(link, "Target")).lexically_normal().relative_path();
      if (kind.ends_with("/worksheet")) {
        sheets[value_of(link, "Id")] = target;
      } else if (kind.ends_with("/sharedStrings")) {
        const std::unique_ptr<XmlPart> shared = package.read(target);
        std::ranges::transform(children_named(shared->root(), "si"), std::back_inserter(texts_), text_in);
      } else if (kind.ends_with("/styles")) {
        read_styles(package.read(target)->root());
      }
    }
    const std::unique_ptr<XmlPart> book = package.read("xl/workbook.xml");
    counts_from_1904_ = attribute_named(child_named(book->root(), "workbookPr"), "date1904").as_bool();
    for (const Node& sheet : children_named(child_named(book->root(), "sheets"), "sheet")) {
      if (const auto part = sheets.find(value_of(sheet, "id")); part != sheets.end()) {
        tabs.push_back({std::string(value_of(sheet, "name")), value_of(sheet, "state").ends_with("idden"),
                        std::bind_front(&Xlsx::read_sheet, this, part->second)});
      }
    }
  }

  std::vector<Tab> tabs;

 private:
  /// Plain, or in runs of several fonts. Excel writes a carriage return as "_x000D_".
  static std::string text_in(const Node& node) {
    std::string text = child_named(node, "t").text().get();
    for (const Node& run : children_named(node, "r")) {
      text += child_named(run, "t").text().get();
    }
    std::string plain;
    for (std::string_view rest = text; !rest.empty();) {
      const bool is_escape = rest.starts_with("_x000D_") || rest.starts_with("_x005F_");
      plain += is_escape && rest[4] == '0' ? '\r' : rest[0];
      rest.remove_prefix(is_escape ? 7 : 1);
    }
    return plain;
  }

  /// The row and column of a cell such as "AB12", from 0.
  static std::pair<int64_t, int64_t> place_of(std::string_view name) {
    int64_t column = 0;
    for (; !name.empty() && name[0] >= 'A' && name[0] <= 'Z' && column < most_sheet_rows;
         name.remove_prefix(1)) {
      column = column * 26 + name[0] - 'A' + 1;
    }
    return {std::max<int64_t>(parse_integer(name).value_or(0), 0) - 1, column - 1};
  }

  void read_styles(const Node& styles) {
    std::map<int, CellFormat> own;
    for (const Node& format : children_named(child_named(styles, "numFmts"), "numFmt")) {
      own.emplace(attribute_named(format, "numFmtId").as_int(), value_of(format, "formatCode"));
    }
    for (const Node& style : children_named(child_named(styles, "cellXfs"), "xf")) {
      const int number = attribute_named(style, "numFmtId").as_int();
      formats_.push_back(own.contains(number) ? own.at(number) : CellFormat(built_in_format(number)));
    }
  }

  std::string text_of(const Node& cell, const Grid& grid, int64_t row, int64_t column) const {
    const std::string_view type = value_of(cell, "t");
    const std::string_view value = child_named(cell, "v").text().get();
    if (type == "inlineStr") {
      return text_in(child_named(cell, "is"));
    }
    if (value.empty() && type != "str" && !child_named(cell, "f").empty()) {
      grid.refuse(row, column, "is a formula that was never calculated; open the workbook and save it again");
    }
    if (value.empty() || type == "str" || type == "e" || type == "d") {
      return std::string(value);
    }
    const std::optional<double> number = parse_number(trim(value));
    if (!number || (type == "s" && (*number < 0 || *number >= static_cast<double>(texts_.size())))) {
      grid.refuse(row, column, "is damaged; open the workbook and save it again");
    }
    if (type == "s" || type == "b") {
      return type == "s" ? texts_[static_cast<size_t>(*number)] : *number == 0 ? "FALSE" : "TRUE";
    }
    const size_t style = attribute_named(cell, "s").as_uint();
    return (style < formats_.size() ? formats_[style] : CellFormat()).show(*number, counts_from_1904_);
  }

  void read_sheet(const std::string& name, Grid& grid) {
    const std::unique_ptr<XmlPart> part = package_.read(name);
    int64_t row = -1;
    for (const Node& line : children_named(child_named(part->root(), "sheetData"), "row")) {
      row = value_of(line, "r").empty() ? row + 1 : int64_t{attribute_named(line, "r").as_int()} - 1;
      int64_t column = -1;
      for (const Node& cell : children_named(line, "c")) {
        column = value_of(cell, "r").empty() ? column + 1 : place_of(value_of(cell, "r")).second;
        grid.set(row, column, text_of(cell, grid, row, column));
      }
    }
    for (const Node& merged : children_named(child_named(part->root(), "mergeCells"), "mergeCell")) {
      const std::string_view range = value_of(merged, "ref");
      const auto [top, left] = place_of(range.substr(0, range.find(':')));
      grid.merge(top, left, place_of(range.substr(range.find(':') + 1)).first);
    }
  }

  Package& package_;
  std::vector<std::string> texts_;
  std::vector<CellFormat> formats_;
  bool counts_from_1904_ = false;
};

/// A cell holds what it shows beside its value. That may be rounded, and in the user's language.
std::string text_of_ods_cell(const Node& cell) {
  std::string shown;
  for (const Node& paragraph : children_named(cell, "p")) {
    shown += shown.empty() ? "" : " ";
    visit_below(paragraph, [&](const Node& node) {
      const bool is_gap = without_prefix(node.name()) == "s";
      shown +=
          is_gap ? std::string(std::clamp(attribute_named(node, "c").as_int(1), 1, 100), ' ') : node.value();
    });
  }
  if (const std::string_view flag = value_of(cell, "boolean-value"); !flag.empty()) {
    return flag == "true" ? "TRUE" : "FALSE";
  }
  if (const std::string_view date = value_of(cell, "date-value"); !date.empty()) {
    return std::string(date.substr(0, date.find("T00:00:00")));
  }
  const std::optional<double> number = parse_number(value_of(cell, "value"));
  const bool is_exact = !number || (shown.find_first_not_of("0123456789.") == std::string::npos &&
                                    parse_number(shown) == number);
  return is_exact || shown.starts_with('#') ? shown : CellFormat().show(*number, false);
}

void read_ods_sheet(const Node& table, Grid& grid) {
  const auto count_of = [](const Node& node, const char* name) {
    return std::max<int64_t>(1, attribute_named(node, name).as_int(1));
  };
  int64_t row = 0;
  visit_below(table, [&](const Node& line) {
    if (without_prefix(line.name()) != "table-row") {
      return;
    }
    const int64_t height = count_of(line, "number-rows-repeated");
    int64_t column = 0;
    for (const Node& cell : line.children()) {
      const int64_t width = cell.type() == pugi::node_element ? count_of(cell, "number-columns-repeated") : 0;
      const std::string text(trim(text_of_ods_cell(cell)));
      for (int64_t index = 0; !text.empty() && index < height * width; ++index) {
        grid.set(row + index / width, column + index % width, text);
      }
      if (const int64_t spanned = count_of(cell, "number-rows-spanned"); spanned > 1) {
        grid.merge(row, column, row + spanned - 1);
      }
      column += width;
    }
    row += height;
  });
}

std::string read_chosen_tab(const std::vector<Tab>& tabs, const std::string& wanted,
                            const std::string& file) {
  std::vector<std::string> names;
  std::vector<std::string> filled;
  std::optional<Grid> found;
  for (const Tab& tab : tabs) {
    names.push_back(tab.name);
    if (wanted.empty() ? tab.is_hidden
                       : lower_case(composed(trim(tab.name))) != lower_case(composed(trim(wanted)))) {
      continue;
    }
    Grid grid(fmt::format("{}, sheet '{}'", file, tab.name));
    tab.read(grid);
    if (!grid.is_empty() || !wanted.empty()) {
      filled.push_back(tab.name);
      found = std::move(grid);
    }
  }
  if (filled.size() > 1) {
    throw InputError(
        "{} has several sheets with data ({}); give the set the key `sheet`, such as `sheet = \"{}\"`", file,
        join(filled), filled[0]);
  }
  if (!found && !wanted.empty()) {
    throw InputError("{} has no sheet '{}'; {}", file, wanted, suggest_name(wanted, names));
  }
  return found ? std::move(*found).as_text() : "";
}

}  // namespace

bool is_workbook(const fs::path& file) {
  const std::string extension = lower_case(file.extension().string());
  return extension == ".xlsx" || extension == ".xlsm" || extension == ".ods";
}

std::string read_workbook(const fs::path& file, const std::string& sheet) {
  if (!InputFile(file).signature().starts_with("PK")) {
    throw InputError(
        "{} has a password, or is not what its name says; save it as a plain .xlsx file, or as CSV",
        file.string());
  }
  Package package(file);
  if (!package.has("content.xml")) {
    return read_chosen_tab(Xlsx(package).tabs, sheet, file.string());
  }
  const std::unique_ptr<XmlPart> content = package.read("content.xml");
  std::vector<Tab> tabs;
  for (const Node& table :
       children_named(child_named(child_named(content->root(), "body"), "spreadsheet"), "table")) {
    tabs.push_back({std::string(value_of(table, "name")), false, std::bind_front(read_ods_sheet, table)});
  }
  return read_chosen_tab(tabs, sheet, file.string());
}

}  // namespace sidelight
