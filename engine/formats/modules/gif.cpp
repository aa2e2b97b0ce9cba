// GIF, as 8-bit RGB. As a mask it gives its indices.
#include <gif_lib.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "formats/animation.hpp"
#include "formats/codec_module.hpp"
#include "formats/palette.hpp"

namespace sidelight {
namespace {

/// Goes through a file's frames once. Each must be read or skipped.
class GifFrames {
 public:
  GifFrames(std::string_view content, const fs::path& path) : unread_(content), path_(path) {
    int error = 0;
    gif_.reset(DGifOpen(this, on_read, &error));
    if (!gif_) {
      refuse(GifErrorString(error));
    }
  }
  GifFrames(const GifFrames&) = delete;
  GifFrames& operator=(const GifFrames&) = delete;

  /// False after the last.
  bool next() {
    control_ = {.TransparentColor = NO_TRANSPARENT_COLOR};
    // Only a file's last byte says that no frame has been cut off.
    for (GifRecordType record{}; record != TERMINATE_RECORD_TYPE;) {
      check(DGifGetRecordType(gif_.get(), &record));
      if (record == IMAGE_DESC_RECORD_TYPE) {
        check(DGifGetImageHeader(gif_.get()));
        if (place().height < 1 || place().width < 1) {
          refuse("a frame has no pixels");
        }
        return true;
      }
      if (record == EXTENSION_RECORD_TYPE) {
        read_extension();
      }
    }
    return false;
  }

  ImageShape screen() const { return {gif_->SHeight, gif_->SWidth, 3}; }
  Region place() const { return {gif_->Image.Top, gif_->Image.Left, gif_->Image.Height, gif_->Image.Width}; }
  const GraphicsControlBlock& control() const { return control_; }
  /// The index that a frame leaves where it is disposed of.
  int background() const {
    return control_.TransparentColor >= 0 ? control_.TransparentColor : gif_->SBackGroundColor;
  }

  /// Greys if the file has none.
  Palette palette() const {
    const ColorMapObject* map = gif_->Image.ColorMap != nullptr ? gif_->Image.ColorMap : gif_->SColorMap;
    Palette colours{};
    for (int index = 0; index < std::ssize(colours); ++index) {
      if (map == nullptr) {
        colours[index].fill(index);
      } else if (index < map->ColorCount) {
        colours[index] = {map->Colors[index].Red, map->Colors[index].Green, map->Colors[index].Blue};
      }
    }
    return colours;
  }

  void skip() {
    int code_bits = 0;
    GifByteType* block = nullptr;
    check(DGifGetCode(gif_.get(), &code_bits, &block));
    while (block != nullptr) {
      check(DGifGetCodeNext(gif_.get(), &block));
    }
  }

  Bitmap read_indices() {
    const Region area = place();
    check_claimed_size(path_, {area.height, area.width, 3});
    Bitmap indices = blank_bitmap({area.height, area.width, 1});
    // The first row and the step of each pass.
    using Passes = std::vector<std::pair<int, int>>;
    for (const auto& [first, step] :
         gif_->Image.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
      for (int64_t y = first; y < area.height; y += step) {
        check(DGifGetLine(gif_.get(), &indices.pixels[y * area.width], gif_->Image.Width));
      }
    }
    return indices;
  }

  [[noreturn]] void refuse(const char* problem) const {
    throw InputError("{} is a damaged GIF file ({}); replace or remove it", path_.string(),
                     is_cut_short_ || problem == nullptr ? "it is cut short" : problem);
  }

 private:
  struct Closer {
    void operator()(GifFileType* gif) const { DGifCloseFile(gif, nullptr); }
  };

  static int on_read(GifFileType* gif, GifByteType* bytes, int wanted) {
    auto* frames = static_cast<GifFrames*>(gif->UserData);
    const size_t count = frames->unread_.copy(reinterpret_cast<char*>(bytes), wanted);
    frames->unread_.remove_prefix(count);
    frames->is_cut_short_ |= std::cmp_less(count, wanted);
    return static_cast<int>(count);
  }

  void check(int result) const {
    if (result != GIF_OK) {
      refuse(GifErrorString(gif_->Error));
    }
  }

  void read_extension() {
    int kind = 0;
    GifByteType* block = nullptr;
    check(DGifGetExtension(gif_.get(), &kind, &block));
    if (kind == GRAPHICS_EXT_FUNC_CODE && block != nullptr) {
      DGifExtensionToGCB(block[0], block + 1, &control_);
    }
    while (block != nullptr) {
      check(DGifGetExtensionNext(gif_.get(), &block));
    }
  }

  std::string_view unread_;
  const fs::path& path_;
  bool is_cut_short_ = false;
  GraphicsControlBlock control_{};
  std::unique_ptr<GifFileType, Closer> gif_;
};

/// Draws all but the transparent index, as far as the canvas reaches.
void draw(const Bitmap& indices, Region place, const Palette& palette, int transparent, Bitmap& canvas) {
  const Region inside = overlap(place, whole_region(canvas.shape));
  const int64_t channels = canvas.shape.channels;
  for (int64_t y = 0; y < inside.height; ++y) {
    for (int64_t x = 0; x < inside.width; ++x) {
      if (const uint8_t index = indices.pixels[y * place.width + x]; index != transparent) {
        std::copy_n(palette[index].begin(), channels,
                    &canvas.pixels[((place.top + y) * canvas.shape.width + place.left + x) * channels]);
      }
    }
  }
}

class GifImage : public Animation {
 public:
  GifImage(const InputFile& file, const std::string& axes) : Animation(file) {
    GifFrames frames(content(), path_);
    stored_ = frames.screen();
    int64_t count = 0;
    for (; frames.next(); ++count) {
      // Viewers widen a screen that is too small for a frame.
      const Region place = frames.place();
      stored_.height = std::max(stored_.height, place.top + place.height);
      stored_.width = std::max(stored_.width, place.left + place.width);
      frames.skip();
    }
    if (count == 0) {
      frames.refuse("it has no frame");
    }
    set_frames(count, axes);
  }

  StoredMask read_mask() const override {
    GifFrames frames(content(), path_);
    frames.next();
    return {first_indices(frames)};
  }

 private:
  /// Over the whole screen.
  Bitmap first_indices(GifFrames& frames) const {
    Bitmap screen = blank_bitmap({stored_.height, stored_.width, 1});
    std::ranges::fill(screen.pixels, std::max(frames.control().TransparentColor, 0));
    const Region place = frames.place();
    const Bitmap indices = frames.read_indices();
    for (int64_t y = 0; y < place.height; ++y) {
      std::copy_n(&indices.pixels[y * place.width], place.width,
                  &screen.pixels[(place.top + y) * stored_.width + place.left]);
    }
    return screen;
  }

  std::vector<Bitmap> decode_frames() const override {
    GifFrames frames(content(), path_);
    std::vector<Bitmap> shown;
    Bitmap canvas;
    while (std::ssize(shown) < count_ && frames.next()) {
      const Palette palette = frames.palette();
      const Region place = frames.place();
      if (shown.empty()) {
        shown.push_back(in_colours(first_indices(frames), palette, 3));
      } else {
        draw(frames.read_indices(), place, palette, frames.control().TransparentColor,
             shown.emplace_back(canvas));
      }
      const int disposal = frames.control().DisposalMode;
      if (count_ > 1 && (disposal != DISPOSE_PREVIOUS || shown.size() == 1)) {
        canvas = shown.back();
      }
      if (count_ > 1 && disposal == DISPOSE_BACKGROUND) {
        const Bitmap zeros = blank_bitmap({place.height, place.width, 1});
        draw(zeros, place, {palette[frames.background()]}, NO_TRANSPARENT_COLOR, canvas);
      }
    }
    return shown;
  }
};

}  // namespace

void sidelight_open_image(InputFile&& file, const std::string& axes, std::unique_ptr<ImageReader>& opened) {
  opened = std::make_unique<GifImage>(file, axes);
}

}  // namespace sidelight
