#include "data/catalogue/mnist.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>

#include "base/error.hpp"

namespace sidelight {
namespace {

constexpr uint32_t labels_magic = 2049;
constexpr uint32_t images_magic = 2051;
// Bounds what a header can make us allocate. The largest split has 60,000.
constexpr uint32_t most_items = 1'000'000;

/// An IDX file, gzipped or not: zlib passes other content through.
class IdxFile {
 public:
  IdxFile(fs::path path, uint32_t magic)
      : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe"), gzclose) {
    if (!file_) {
      throw InputError("cannot read {}: {}", path_.string(), std::strerror(errno));
    }
    gzbuffer(file_.get(), 128 * 1024);
    if (const uint32_t found = read_number(); found != magic) {
      throw InputError("{} is not an MNIST {} file: it starts with the number {} instead of {}",
                       path_.string(), magic == labels_magic ? "label" : "image", found, magic);
    }
    items_ = read_number();
    if (items_ == 0 || items_ > most_items) {
      throw InputError("{} claims to hold {} items, which cannot be right", path_.string(), items_);
    }
  }

  size_t items() const { return items_; }

  uint32_t read_number() {
    std::array<uint8_t, 4> bytes{};
    read_exactly(bytes);
    return uint32_t{bytes[0]} << 24 | uint32_t{bytes[1]} << 16 | uint32_t{bytes[2]} << 8 | bytes[3];
  }

  void read_exactly(std::span<uint8_t> bytes) {
    if (read_some(bytes) != bytes.size()) {
      throw InputError("{} is cut short", path_.string());
    }
  }

  /// Reaching the end also makes zlib compare the checksum.
  void need_end() {
    if (std::array<uint8_t, 1> extra{}; read_some(extra) != 0) {
      throw InputError("{} holds more than the {} items that its header claims", path_.string(), items_);
    }
  }

 private:
  size_t read_some(std::span<uint8_t> bytes) {
    const size_t count = gzfread(bytes.data(), 1, bytes.size(), file_.get());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) {
      throw InputError("cannot read {}: {}", path_.string(), std::strerror(errno));
    }
    if (status != Z_OK) {
      throw InputError("{} is {}", path_.string(),
                       status == Z_BUF_ERROR ? "cut short" : "a damaged gzip file");
    }
    return count;
  }

  fs::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  size_t items_ = 0;
};

/// Holds each row of an image from its first ink to its last, which is a third of the pixels.
class Digits {
 public:
  static constexpr int64_t side = mnist_shape.width;

  void read_from(IdxFile& file) {
    // Pages that are never written take no memory.
    bytes_.reserve(file.items() * side * (side + 2));
    std::array<uint8_t, side * side> image{};
    const auto is_ink = [](uint8_t value) { return value != 0; };
    while (starts_.size() < file.items()) {
      file.read_exactly(image);
      starts_.push_back(bytes_.size());
      for (const uint8_t* row = image.data(); row != image.data() + image.size(); row += side) {
        const uint8_t* first = std::find_if(row, row + side, is_ink);
        const uint8_t* end =
            std::find_if(std::reverse_iterator(row + side), std::reverse_iterator(first), is_ink).base();
        bytes_.push_back(first - row);
        bytes_.push_back(end - first);
        bytes_.insert(bytes_.end(), first, end);
      }
    }
    file.need_end();
  }

  void copy(int64_t index, std::span<uint8_t> pixels) const {
    std::fill_n(pixels.begin(), side * side, 0);
    const uint8_t* next = &bytes_[starts_[index]];
    for (int64_t row = 0; row < side; ++row) {
      const uint8_t margin = *next++;
      const uint8_t length = *next++;
      std::copy_n(next, length, pixels.begin() + row * side + margin);
      next += length;
    }
  }

 private:
  std::vector<size_t> starts_;
  /// For each row: its left margin, its length, and that many pixels.
  std::vector<uint8_t> bytes_;
};

class Mnist : public ImageSet {
 public:
  Mnist(std::string split, const fs::path& image_file, const fs::path& label_file)
      : split_(std::move(split)) {
    IdxFile labels(label_file, labels_magic);
    labels_.resize(labels.items());
    labels.read_exactly(labels_);
    labels.need_end();
    if (const uint8_t highest = std::ranges::max(labels_); highest >= classes_.size()) {
      throw InputError("{} holds the label {}, which is not a digit", label_file.string(), highest);
    }

    IdxFile images(image_file, images_magic);
    const uint32_t height = images.read_number();
    const uint32_t width = images.read_number();
    if (ImageShape{height, width, 1} != mnist_shape) {
      throw InputError("{} claims images of {}x{} pixels instead of 28x28", image_file.string(), height,
                       width);
    }
    if (images.items() != labels_.size()) {
      throw InputError("{} has {} images, but {} has {} labels", image_file.string(), images.items(),
                       label_file.string(), labels_.size());
    }
    digits_.read_from(images);
  }

  int64_t size() const override { return std::ssize(labels_); }
  ImageShape shape() const override { return mnist_shape; }
  void read(int64_t index, std::span<uint8_t> pixels) const override { digits_.copy(index, pixels); }
  std::string name(int64_t index) const override { return fmt::format("mnist/{}/{}", split_, index); }
  const std::vector<std::string>& classes() const override { return classes_; }
  int64_t label(int64_t index) const override { return labels_[index]; }

 private:
  std::string split_;
  std::vector<std::string> classes_{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};
  std::vector<uint8_t> labels_;
  Digits digits_;
};

fs::path unpacked_or_gzipped(const fs::path& unpacked) {
  for (fs::path file : {unpacked, fs::path(unpacked.string() + ".gz")}) {
    if (std::error_code absent; fs::is_regular_file(file, absent)) {
      return file;
    }
  }
  throw InputError("{} is missing, with or without .gz", unpacked.string());
}

std::string identity(const fs::path& file) {
  return fmt::format("{}:{}:{}", fs::absolute(file).string(), fs::file_size(file),
                     fs::last_write_time(file).time_since_epoch().count());
}

}  // namespace

std::shared_ptr<const ImageSet> open_mnist(const fs::path& folder, const std::string& split) {
  const std::string prefix = split == "train" ? "train" : "t10k";
  const fs::path images = unpacked_or_gzipped(folder / (prefix + "-images-idx3-ubyte"));
  const fs::path labels = unpacked_or_gzipped(folder / (prefix + "-labels-idx1-ubyte"));

  // Inflating is most of a run's start-up time, and several of its sets may use the same digits.
  static std::mutex lock;
  static std::map<std::string, std::weak_ptr<const ImageSet>> alive;
  const std::scoped_lock held(lock);
  std::weak_ptr<const ImageSet>& known = alive[identity(images) + identity(labels)];
  std::shared_ptr<const ImageSet> set = known.lock();
  if (!set) {
    set = std::make_shared<Mnist>(split, images, labels);
    known = set;
  }
  return set;
}

}  // namespace sidelight
