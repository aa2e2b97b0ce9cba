#include "formats/array_file.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "formats/array_images.hpp"
#include "formats/codec_table.hpp"
#include "formats/codecs.hpp"

namespace sidelight {
namespace {

std::unique_ptr<ArrayArchive> open_archive(const fs::path& path) {
  InputFile file(path);
  const Codec& codec = codec_of(file);
  if (codec.open_arrays == nullptr) {
    throw InputError("{} is a {} file, which holds no arrays", path.string(), codec.name);
  }
  return codec.open_arrays(std::move(file));
}

std::string choose_array(const ArrayArchive& archive, const fs::path& file, std::string wanted) {
  std::vector<std::string> names = archive.names();
  if (names.empty()) {
    throw InputError("{} holds no arrays; if it is an archive of images, unpack it", file.string());
  }
  if (wanted.empty() && names.size() == 1) {
    return names[0];
  }
  wanted.erase(0, wanted.starts_with('/') ? 1 : 0);
  if (std::ranges::count(names, wanted) != 0) {
    return wanted;
  }
  if (names == std::vector<std::string>{""}) {
    throw InputError("{} is a single array with no name, so it has no array '{}'", file.string(), wanted);
  }
  if (constexpr size_t most_shown = 20; names.size() > most_shown) {
    names.resize(most_shown);
    names.emplace_back("...");
  }
  throw InputError("{} has {}; give one of these as the set's `array`: {}", file.string(),
                   wanted.empty() ? "several arrays" : "no array '" + wanted + "'", fmt::join(names, ", "));
}

}  // namespace

NumberArray read_number_array(const fs::path& file, const std::string& array) {
  const std::unique_ptr<ArrayArchive> archive = open_archive(file);
  const std::unique_ptr<Array> stored = archive->open(choose_array(*archive, file, array));
  const int64_t count = element_count(stored->shape);
  if (constexpr int64_t most_numbers = 30'000'000; count > most_numbers) {
    throw InputError("{} holds {} numbers, and the limit for labels is {} million", stored->title, count,
                     most_numbers / 1'000'000);
  }
  NumberArray numbers{stored->shape, Numbers(count)};
  if (count == 0) {
    return numbers;
  }
  const Integers origin(numbers.shape.size());
  const Integers strides = strides_of(numbers.shape);
  stored->visit({origin, numbers.shape}, [&](const ArrayPiece& piece) {
    Integers position = piece.box.starts;
    do {
      numbers.values[offset_from(position, origin, strides)] =
          stored->type.number_at(piece.first + offset_from(position, piece.box.starts, piece.strides));
    } while (step_through(piece.box, position));
  });
  return numbers;
}

std::unique_ptr<ImageReader> open_array_images(const fs::path& file, const std::string& array,
                                               const std::string& axes) {
  const std::unique_ptr<ArrayArchive> archive = open_archive(file);
  const std::string name = choose_array(*archive, file, array);
  return array_images(archive->open(name), name, axes);
}

}  // namespace sidelight
