// Whole slides in the scanners' own formats, as 8-bit RGB.
#include <openslide/openslide.h>
#include <tiffio.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <mutex>

#include "base/error.hpp"
#include "formats/block_cache.hpp"
#include "formats/codec_module.hpp"
#include "formats/pyramid.hpp"
#include "formats/slide_tags.hpp"

namespace sidelight {
namespace {

constexpr size_t cache_bytes = size_t{256} << 20;
/// A metre, at a quarter of a micrometre.
constexpr int64_t longest_slide_side = 4'000'000;

using Slide = std::shared_ptr<openslide_t>;

std::string property(const Slide& slide, const std::string& name) {
  const char* value = openslide_get_property_value(slide.get(), name.c_str());
  return value == nullptr ? "" : value;
}

double number_in(const Slide& slide, const std::string& name) {
  const std::string text = property(slide, name);
  return text.empty() ? 0 : std::strtod(text.c_str(), nullptr);
}

class WholeSlide : public ImageReader {
 public:
  explicit WholeSlide(const fs::path& path) : ImageReader(path), slide_(open()) {
    for (int32_t index = 0; index < openslide_get_level_count(slide_.get()); ++index) {
      PyramidLevel& level = levels_.emplace_back(0, 0, openslide_get_level_downsample(slide_.get(), index));
      openslide_get_level_dimensions(slide_.get(), index, &level.width, &level.height);
      if (std::min(level.height, level.width) < 1 ||
          std::max(level.height, level.width) > longest_slide_side) {
        throw InputError(
            "{} claims {} by {} pixels, and the limit for a slide is {} a side; replace or remove it",
            path_.string(), level.width, level.height, longest_slide_side);
      }
      const std::string tile = fmt::format("openslide.level[{}].tile-", index);
      check_blocks(path_, 4 * number_in(slide_, tile + "width") * number_in(slide_, tile + "height"), 1);
    }
    stored_ = {levels_.at(0).height, levels_[0].width, 3};
    reads_in_parts_ = true;

    const PixelSize stated = if_microscopic(
        {number_in(slide_, OPENSLIDE_PROPERTY_NAME_MPP_Y), number_in(slide_, OPENSLIDE_PROPERTY_NAME_MPP_X)});
    slide_facts_ = {.pixel = stated.width > 0
                                 ? stated
                                 : pixel_size_at(number_in(slide_, OPENSLIDE_PROPERTY_NAME_OBJECTIVE_POWER)),
                    .is_tiled = true,
                    .series = property(slide_, "dicom.SeriesInstanceUID")};
    if (const std::string colour = property(slide_, OPENSLIDE_PROPERTY_NAME_BACKGROUND_COLOR);
        !colour.empty()) {
      background_ = static_cast<uint32_t>(std::strtoul(colour.c_str(), nullptr, 16));
    }
  }

  void follow(ReadingRules rules) override { reads_in_parts_ = rules.follows_tags; }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    throw InputError("{} is a damaged or incomplete slide (OpenSlide: {:.300}); replace or remove it",
                     path_.string(), problem);
  }

  Slide open() const {
    // OpenSlide leaves libtiff to print. All slides share one cache, which lasts as long as the process.
    static openslide_cache_t* const cache = [] {
      TIFFSetErrorHandler(nullptr);
      TIFFSetWarningHandler(nullptr);
      return openslide_cache_create(cache_bytes);
    }();
    openslide_t* opened = openslide_open(path_.c_str());
    if (opened == nullptr) {
      refuse("it is of no known kind, or the files that belong beside it are missing");
    }
    Slide slide(opened, openslide_close);
    if (const char* problem = openslide_get_error(opened)) {
      refuse(problem);
    }
    openslide_set_cache(opened, cache);
    return slide;
  }

  Bitmap read_stored(const ImageQuery& query) const override {
    return read_from_pyramid(path_, stored_, levels_,
                             reads_in_parts_ ? query : ImageQuery{.region = query.region},
                             [this](size_t level, Region region) { return read_level(level, region); });
  }

  Bitmap read_level(size_t level, Region region) const {
    std::vector<uint32_t> argb(region.height * region.width);
    const auto in_first_level = [&](int64_t place) {
      return std::llround(static_cast<double>(place) * levels_[level].downsample);
    };
    const auto problem_with = [&](const Slide& slide) {
      openslide_read_region(slide.get(), argb.data(), in_first_level(region.left), in_first_level(region.top),
                            static_cast<int32_t>(level), region.width, region.height);
      const char* problem = openslide_get_error(slide.get());
      return std::string(problem == nullptr ? "" : problem);
    };
    // One bad tile spoils a handle for all threads, so only a new one tells whether this region has it.
    if (!problem_with(shared_slide(nullptr)).empty()) {
      const Slide fresh = open();
      if (const std::string problem = problem_with(fresh); !problem.empty()) {
        refuse(problem);
      }
      shared_slide(fresh);
    }
    Bitmap image = blank_bitmap({region.height, region.width, 3});
    for (size_t place = 0; place < argb.size(); ++place) {
      const uint32_t clear = 255 - (argb[place] >> 24);
      for (size_t channel = 0; channel < 3; ++channel) {
        // The colours are already multiplied by their opacity.
        const auto part_of = [&](uint32_t colour) { return colour >> (16 - 8 * channel) & 255; };
        image.pixels[3 * place + channel] =
            static_cast<uint8_t>(part_of(argb[place]) + (part_of(background_) * clear + 127) / 255);
      }
    }
    return image;
  }

  Slide shared_slide(const Slide& replacement) const {
    const std::scoped_lock held(lock_);
    slide_ = replacement ? replacement : slide_;
    return slide_;
  }

  mutable std::mutex lock_;
  mutable Slide slide_;
  std::vector<PyramidLevel> levels_;
  uint32_t background_ = 0xFFFFFF;
};

}  // namespace

void sidelight_open_image(InputFile&& file, const std::string& /*axes*/,
                          std::unique_ptr<ImageReader>& opened) {
  opened = std::make_unique<WholeSlide>(file.path());
}

}  // namespace sidelight
