#include "data/rows/given_rows.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/path_pattern.hpp"
#include "data/sets/data_source.hpp"
#include "data/tables/path_rows.hpp"
#include "fetch/sha256.hpp"
#include "formats/array_images.hpp"
#include "formats/codecs.hpp"

namespace sidelight {
namespace {

class ArrayInMemory : public Array {
 public:
  explicit ArrayInMemory(const GivenImages& images) : first_(static_cast<const uint8_t*>(images.pixels)) {
    using enum NumberType::Kind;
    title = "the array of images";
    shape = images.shape;
    type = {.kind = images.kind == 'f'   ? real
                    : images.kind == 'i' ? integer
                                         : natural,
            .bytes = images.item_bytes};
  }

  void visit(const ArrayBox& box, const Visitor& visitor) const override {
    const Integers strides = byte_strides(shape, type);
    visitor({box, first_ + offset_from(box.starts, Integers(shape.size()), strides), strides});
  }

 private:
  const uint8_t* first_;
};

Rows list_array(const GivenImages& images, const std::string& path, const std::string& axes) {
  // Three axes are grey images, unless the last is short enough to hold colours.
  const bool are_grey = images.shape.size() == 3 && images.shape[2] > 4;
  Rows rows{
      .table = Table({column::path, column::item, column::name}),
      .in_memory = array_images(std::make_unique<ArrayInMemory>(images), are_grey ? "images" : "", axes)};
  for (int64_t item = 0; item < rows.in_memory->count(); ++item) {
    rows.table.add_row(std::vector{path, std::to_string(item), std::to_string(item)});
  }
  return rows;
}

Rows list_files(const std::vector<fs::path>& files, const std::string& axes) {
  const auto stands_for_many = [](const fs::path& file) {
    return has_image_extension(file.native()) ? is_pattern(file) : is_folder_or_pattern(file);
  };
  if (std::ranges::any_of(files, stands_for_many)) {
    std::vector<fs::path> entries(files.size());
    std::ranges::transform(files, entries.begin(),
                           [](const fs::path& file) { return fs::weakly_canonical(fs::absolute(file)); });
    return list_path(as_one_path(entries), {.axes = axes});
  }
  Rows rows{.root = fs::current_path(), .table = Table({column::path}), .axes = axes};
  for (const fs::path& file : files) {
    rows.table.add_row(std::vector{file.string()});
  }
  return rows;
}

void add_given_column(Rows& rows, const char* name, const std::vector<std::string>& texts) {
  if (texts.empty()) {
    return;
  }
  if (std::ssize(texts) != rows.table.rows()) {
    throw InputError("there are {} images but {} {}s; give one for each image", rows.table.rows(),
                     texts.size(), name + 1);
  }
  Table::Column cells;
  for (const std::string& text : texts) {
    cells.push_back(text);
  }
  rows.table.set_column(name, std::move(cells));
}

}  // namespace

std::string digest_of(const GivenImages& images) {
  Sha256 digest;
  digest.add(fmt::format("{} {}{} {} {}", images.shape, images.kind, images.item_bytes, images.labels,
                         images.groups));
  if (!images.shape.empty()) {
    digest.add({static_cast<const char*>(images.pixels),
                static_cast<size_t>(element_count(images.shape) * images.item_bytes)});
  }
  for (const fs::path& file : images.files) {
    digest.add(fs::absolute(file).string() + '\0');
  }
  return digest.finish().substr(0, 16);
}

Rows list_given_images(const GivenImages* images, const std::string& path, const std::string& axes) {
  if (images == nullptr) {
    throw MissingData(
        "its images came from a program's memory, and the run has no copy of them; give them again from "
        "Python");
  }
  if (images->shape.empty() && images->files.empty()) {
    throw InputError("the list of images is empty");
  }
  Rows rows = images->files.empty() ? list_array(*images, path, axes) : list_files(images->files, axes);
  add_given_column(rows, column::label, images->labels);
  add_given_column(rows, column::group, images->groups);
  return rows;
}

}  // namespace sidelight
