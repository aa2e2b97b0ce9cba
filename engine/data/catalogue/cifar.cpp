#include "data/catalogue/cifar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <sstream>

#include "base/error.hpp"
#include "formats/input_file.hpp"

namespace sidelight {
namespace {

constexpr int64_t plane_bytes = cifar_shape.height * cifar_shape.width;
constexpr int64_t image_bytes = plane_bytes * cifar_shape.channels;

// The names are a convenience, so without their file the classes are numbered.
std::vector<std::string> read_class_names(const fs::path& file, size_t count) {
  std::vector<std::string> names;
  if (std::error_code absent; !fs::exists(file, absent)) {
    for (size_t label = 0; label < count; ++label) {
      names.push_back(std::to_string(label));
    }
    return names;
  }
  std::istringstream words(read_file(file));
  for (std::string name; words >> name;) {
    names.push_back(name);
  }
  if (names.size() != count) {
    throw InputError("{} names {} classes instead of {}", file.string(), names.size(), count);
  }
  return names;
}

/// Files of records, each of some label bytes and then the red, green and blue planes.
class Cifar : public ImageSet {
 public:
  Cifar(std::string title, const std::vector<fs::path>& files, int64_t label_bytes,
        std::vector<std::string> classes)
      : title_(std::move(title)), label_bytes_(label_bytes), classes_(std::move(classes)) {
    for (const fs::path& file : files) {
      first_indices_.push_back(std::ssize(labels_));
      read_labels(files_.emplace_back(file));
    }
  }

  int64_t size() const override { return std::ssize(labels_); }
  ImageShape shape() const override { return cifar_shape; }
  std::string name(int64_t index) const override { return fmt::format("{}/{}", title_, index); }
  const std::vector<std::string>& classes() const override { return classes_; }
  int64_t label(int64_t index) const override { return labels_[index]; }

  void read(int64_t index, std::span<uint8_t> pixels) const override {
    const size_t file = std::ranges::upper_bound(first_indices_, index) - first_indices_.begin() - 1;
    const std::string planes =
        files_[file].read((index - first_indices_[file]) * record_bytes() + label_bytes_, image_bytes);
    for (int64_t i = 0; i < plane_bytes; ++i) {
      pixels[3 * i] = planes[i];
      pixels[3 * i + 1] = planes[plane_bytes + i];
      pixels[3 * i + 2] = planes[2 * plane_bytes + i];
    }
  }

 private:
  int64_t record_bytes() const { return label_bytes_ + image_bytes; }

  void read_labels(const InputFile& file) {
    if (file.size() == 0 || file.size() % record_bytes() != 0) {
      throw InputError("{} is cut short or in another format: it has {} bytes, and each image takes {}",
                       file.path().string(), file.size(), record_bytes());
    }
    constexpr int64_t block_records = 64;
    const int64_t records = static_cast<int64_t>(file.size()) / record_bytes();
    std::string block;
    for (int64_t record = 0; record < records; ++record) {
      if (record % block_records == 0) {
        block =
            file.read(record * record_bytes(), std::min(block_records, records - record) * record_bytes());
      }
      // CIFAR-100's fine label follows its coarse one.
      const uint8_t label = block[record % block_records * record_bytes() + label_bytes_ - 1];
      if (label >= classes_.size()) {
        throw InputError("{} gives image {} the label {}, and there are only {} classes",
                         file.path().string(), record, label, classes_.size());
      }
      labels_.push_back(label);
    }
  }

  std::string title_;
  int64_t label_bytes_;
  std::vector<std::string> classes_;
  std::deque<InputFile> files_;
  std::vector<int64_t> first_indices_;
  std::vector<uint8_t> labels_;
};

}  // namespace

std::shared_ptr<const ImageSet> open_cifar10(const fs::path& folder, const std::string& split) {
  std::vector<fs::path> files;
  if (split == "train") {
    for (int batch = 1; batch <= 5; ++batch) {
      files.push_back(folder / fmt::format("data_batch_{}.bin", batch));
    }
  } else {
    files.push_back(folder / "test_batch.bin");
  }
  return std::make_shared<Cifar>("cifar10/" + split, files, 1,
                                 read_class_names(folder / "batches.meta.txt", 10));
}

std::shared_ptr<const ImageSet> open_cifar100(const fs::path& folder, const std::string& split) {
  return std::make_shared<Cifar>("cifar100/" + split, std::vector{folder / (split + ".bin")}, 2,
                                 read_class_names(folder / "fine_label_names.txt", 100));
}

}  // namespace sidelight
