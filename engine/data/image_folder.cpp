#include "data/image_folder.hpp"

#include <algorithm>
#include <cmath>
#include <exception>
#include <set>

#include "data/data_source.hpp"
#include "data/image_file.hpp"
#include "data/image_listing.hpp"
#include "data/named_sets.hpp"

namespace sidelight {
namespace {

constexpr size_t most_sampled_headers = 64;
constexpr int64_t longest_kept_side = 256;
constexpr int64_t longest_chosen_side = 224;

std::string_view first_folder(std::string_view name) {
  return name.substr(0, name.find('/'));
}

std::vector<std::string> classes_of(const std::vector<std::string>& names) {
  std::set<std::string_view> classes;
  for (const std::string& name : names) {
    if (name.find('/') == std::string::npos) {
      return {};
    }
    classes.insert(first_folder(name));
  }
  return {classes.begin(), classes.end()};
}

// Spread over the whole list, since classes may differ in size. A damaged file is reported when it is read.
std::vector<ImageShape> sample_shapes(const fs::path& root, const std::vector<std::string>& names) {
  const size_t count = std::min(names.size(), most_sampled_headers);
  std::vector<ImageShape> shapes;
  std::exception_ptr first_failure;
  for (size_t i = 0; i < count; ++i) {
    try {
      const ImageShape shape = read_image_shape(root / names[i * names.size() / count]);
      shapes.push_back({shape.height, shape.width, 3});
    } catch (const InputError&) {
      first_failure = first_failure ? first_failure : std::current_exception();
    }
  }
  if (shapes.empty()) {
    std::rethrow_exception(first_failure);
  }
  return shapes;
}

ImageShape suitable_shape(std::vector<ImageShape> shapes) {
  const ImageShape first = shapes.front();
  if (std::ranges::count(shapes, first) == std::ssize(shapes) &&
      std::max(first.height, first.width) <= longest_kept_side) {
    return first;
  }
  std::ranges::sort(shapes, {}, &ImageShape::bytes);
  const ImageShape median = shapes[shapes.size() / 2];
  const int64_t side =
      std::min<int64_t>(std::llround(std::sqrt(median.height * median.width)), longest_chosen_side);
  return {side, side, 3};
}

class ImageFolder : public ImageSet {
 public:
  ImageFolder(fs::path root, std::vector<std::string> names, std::optional<ImageShape> shape,
              std::optional<int64_t> mask_above)
      : root_(std::move(root)),
        names_(std::move(names)),
        classes_(classes_of(names_)),
        shape_(shape ? *shape : suitable_shape(sample_shapes(root_, names_))),
        mask_above_(mask_above) {}

  int64_t size() const override { return std::ssize(names_); }
  ImageShape shape() const override { return shape_; }
  void read(int64_t index, std::span<uint8_t> pixels) const override {
    const fs::path file = root_ / names_[index];
    convert(mask_above_ ? read_mask(file, *mask_above_) : read_image(file), shape_, pixels);
  }
  std::string name(int64_t index) const override { return names_[index]; }
  const std::vector<std::string>& classes() const override { return classes_; }
  int64_t label(int64_t index) const override {
    return std::lower_bound(classes_.begin(), classes_.end(), first_folder(names_[index])) - classes_.begin();
  }

 private:
  fs::path root_;
  std::vector<std::string> names_;
  std::vector<std::string> classes_;
  ImageShape shape_;
  std::optional<int64_t> mask_above_;
};

void refuse_named_set(const fs::path& folder) {
  if (const std::optional<std::string> name = named_set_in(folder)) {
    throw InputError(
        "{0} holds {1} in its own format, not image files; instead of `path`, use `dataset = \"{1}\"`, "
        "which reads $SIDELIGHT_DATA/{2}",
        folder.string(), *name, named_set_folder(*name));
  }
}

}  // namespace

std::shared_ptr<const ImageSet> open_image_folder(const fs::path& path, std::optional<ImageShape> shape,
                                                  std::optional<int64_t> mask_above) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (status.type() == fs::file_type::not_found) {
    throw MissingData("{} does not exist; give the path of a folder of images", path.string());
  }
  if (error) {
    throw InputError("cannot read {}: {}", path.string(), error.message());
  }
  if (!fs::is_directory(status)) {
    // Refuses a file that is not an image now, even if its shape is not needed.
    read_image_shape(path);
    return std::make_shared<ImageFolder>(path.parent_path(), std::vector{path.filename().string()}, shape,
                                         mask_above);
  }

  refuse_named_set(path);
  std::vector<std::string> names = list_images(path);
  if (names.empty()) {
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
      refuse_named_set(entry.path());
    }
    throw InputError("there are no images in {}; it should hold PNG or JPEG files, directly or in subfolders",
                     path.string());
  }
  return std::make_shared<ImageFolder>(path, std::move(names), shape, mask_above);
}

}  // namespace sidelight
