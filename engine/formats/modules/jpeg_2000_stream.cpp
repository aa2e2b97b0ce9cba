#include "formats/modules/jpeg_2000_stream.hpp"

#include <openjpeg.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "formats/byte_order.hpp"

namespace sidelight {
namespace {

constexpr std::string_view codestream_start = "\xff\x4f\xff\x51";

struct StreamPlace {
  std::string_view bytes;
  size_t place = 0;

  static OPJ_SIZE_T read(void* buffer, OPJ_SIZE_T wanted, void* self) {
    auto& [bytes, place] = *static_cast<StreamPlace*>(self);
    const size_t count = bytes.copy(static_cast<char*>(buffer), wanted, place);
    place += count;
    return count == 0 ? static_cast<OPJ_SIZE_T>(-1) : count;
  }
  static OPJ_BOOL seek(OPJ_OFF_T target, void* self) {
    auto& [bytes, place] = *static_cast<StreamPlace*>(self);
    if (target < 0 || target > std::ssize(bytes)) {
      return OPJ_FALSE;
    }
    place = target;
    return OPJ_TRUE;
  }
  static OPJ_OFF_T skip(OPJ_OFF_T count, void* self) {
    const auto place = static_cast<OPJ_OFF_T>(static_cast<StreamPlace*>(self)->place);
    return seek(place + count, self) == OPJ_TRUE ? count : -1;
  }
};

void keep_first_problem(const char* message, void* kept) {
  if (auto& problem = *static_cast<std::string*>(kept); problem.empty()) {
    problem = message;
    problem.erase(problem.find_last_not_of("\n .") + 1);
  }
}

}  // namespace

Jpeg2000Stream::Jpeg2000Stream(std::string_view bytes, fs::path file)
    : is_bare(bytes.starts_with(codestream_start)), bytes_(bytes), file_(std::move(file)) {
  const std::string_view codestream = is_bare ? bytes : find_box(bytes, "jp2c");
  // The library leaves the tiles blank that a cut has removed whole. Some programs pad the end.
  const size_t tail = std::min<size_t>(codestream.size(), 16);
  require(codestream.find("\xff\xd9", codestream.size() - tail) != std::string_view::npos, "it is cut short");
  read_sizes(codestream);
  if (!is_bare) {
    read_colour_boxes(find_box(bytes, "jp2h"));
  }
}

void Jpeg2000Stream::require(bool holds, std::string_view problem) const {
  if (!holds) {
    throw InputError("{} holds a damaged JPEG 2000 image ({}); replace or remove it", file_.string(),
                     problem);
  }
}

std::string_view Jpeg2000Stream::find_box(std::string_view boxes, std::string_view type) const {
  while (boxes.size() >= 8) {
    // A length of 0 means all the rest, and 1 that the real one follows the type.
    uint64_t length = big_endian_at(boxes, 0, 4);
    const size_t header_bytes = length == 1 ? 16 : 8;
    length = length == 0 ? boxes.size()
             : length == 1
                 ? static_cast<uint64_t>(big_endian_at(boxes, 8, 4)) << 32U | big_endian_at(boxes, 12, 4)
                 : length;
    require(length >= header_bytes && length <= boxes.size(), "it is cut short");
    if (boxes.substr(4, 4) == type) {
      return boxes.substr(header_bytes, length - header_bytes);
    }
    boxes.remove_prefix(length);
  }
  return {};
}

void Jpeg2000Stream::read_sizes(std::string_view codestream) {
  require(codestream.starts_with(codestream_start), "it has no codestream");
  const auto number = [&](size_t place) { return big_endian_at(codestream, place, 4); };
  left_ = number(16);
  top_ = number(20);
  width = number(8) - left_;
  height = number(12) - top_;
  channels = big_endian_at(codestream, 40, 2);
  const int64_t tile_width = number(24);
  const int64_t tile_height = number(28);
  require(std::min({width, height, channels, tile_width, tile_height}) > 0 &&
              std::max(number(8), number(12)) <= INT32_MAX,
          "it claims a size that cannot be right");
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int64_t depth = big_endian_at(codestream, 42 + 3 * channel, 1);
    bits = std::max(bits, static_cast<int>(depth % 128 + 1));
    is_signed |= depth >= 128;
  }
  check_claimed_size(file_, {height, width, channels, bits > 8 ? DType::u16 : DType::u8});
  // The library takes about a kilobyte for each, as soon as it sees the header.
  constexpr int64_t most_tile_parts = 200'000;
  require(((width - 1) / tile_width + 1) * ((height - 1) / tile_height + 1) * channels <= most_tile_parts,
          "it claims too many tiles");
  require(bits < 32, "it claims more than 31 bits");
  constexpr int64_t coding_style = 0xff52;
  size_t place = 2;
  while (big_endian_at(codestream, place, 1) == 0xff && big_endian_at(codestream, place, 2) != coding_style) {
    place += 2 + big_endian_at(codestream, place + 2, 2);
  }
  is_lossy = big_endian_at(codestream, place + 13, 1) == 0;
}

void Jpeg2000Stream::read_colour_boxes(std::string_view boxes) {
  if (const std::string_view space = find_box(boxes, "colr"); big_endian_at(space, 0, 1) == 1) {
    const int64_t code = big_endian_at(space, 3, 4);
    colours = code == 18 ? Colours::ycc : code == 12 ? Colours::cmyk : Colours::plain;
  }
  if (const std::string_view palette = find_box(boxes, "pclr"); !palette.empty()) {
    has_palette = true;
    // A fourth column is alpha.
    channels = std::min<int64_t>(big_endian_at(palette, 2, 1), 3);
    bits = static_cast<int>(big_endian_at(palette, 3, 1) % 32 + 1);
  } else {
    // The library moves colours to their places, so alpha comes last.
    const std::string_view kinds = find_box(boxes, "cdef");
    for (size_t entry = 2; entry < kinds.size(); entry += 6) {
      const int64_t kind = big_endian_at(kinds, entry + 2, 2);
      if (kind == 1 || kind == 2) {
        has_alpha = true;
        --channels;
      }
    }
  }
  require(channels >= (colours == Colours::cmyk ? 4 : 1), "it lacks a colour");
  colours = channels == (colours == Colours::cmyk ? 4 : 3) ? colours : Colours::plain;
}

void Jpeg2000Stream::decode(Region region, int64_t wanted, bool as_stored, const RowSink& sink) const {
  StreamPlace source{bytes_};
  const std::unique_ptr<opj_stream_t, decltype(&opj_stream_destroy)> stream(
      opj_stream_create(1 << 16, OPJ_TRUE), opj_stream_destroy);
  const std::unique_ptr<opj_codec_t, decltype(&opj_destroy_codec)> codec(
      opj_create_decompress(is_bare ? OPJ_CODEC_J2K : OPJ_CODEC_JP2), opj_destroy_codec);
  if (!stream || !codec) {
    throw std::bad_alloc();
  }
  opj_stream_set_user_data(stream.get(), &source, nullptr);
  opj_stream_set_user_data_length(stream.get(), bytes_.size());
  opj_stream_set_read_function(stream.get(), StreamPlace::read);
  opj_stream_set_seek_function(stream.get(), StreamPlace::seek);
  opj_stream_set_skip_function(stream.get(), StreamPlace::skip);
  std::string problem;
  opj_set_error_handler(codec.get(), keep_first_problem, &problem);
  const auto check = [&](OPJ_BOOL result) {
    require(result != OPJ_FALSE, problem.empty() ? "it cannot be decoded" : problem);
  };
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  parameters.flags |= as_stored ? OPJ_DPARAMETERS_IGNORE_PCLR_CMAP_CDEF_FLAG : 0;
  check(opj_setup_decoder(codec.get(), &parameters));
  opj_image_t* header = nullptr;
  const OPJ_BOOL has_header = opj_read_header(stream.get(), codec.get(), &header);
  const std::unique_ptr<opj_image_t, decltype(&opj_image_destroy)> image(header, opj_image_destroy);
  check(has_header);
  const int64_t top = top_ + region.top;
  const int64_t left = left_ + region.left;
  const bool is_subsampled =
      std::ranges::any_of(std::span(image->comps, image->numcomps),
                          [](const opj_image_comp_t& part) { return part.dx > 1 || part.dy > 1; });
  if (region != Region{0, 0, height, width} && !is_subsampled) {
    check(opj_set_decode_area(codec.get(), header, static_cast<OPJ_INT32>(left), static_cast<OPJ_INT32>(top),
                              static_cast<OPJ_INT32>(left + region.width),
                              static_cast<OPJ_INT32>(top + region.height)));
  }
  check(opj_decode(codec.get(), stream.get(), header));

  std::vector<int32_t> row(region.width);
  for (int64_t channel = 0; channel < wanted; ++channel) {
    require(channel < image->numcomps, "it lacks a channel");
    const opj_image_comp_t& part = image->comps[channel];
    require(part.data != nullptr && part.w > 0 && part.h > 0, "it lacks a channel");
    for (int64_t y = 0; y < region.height; ++y) {
      const int32_t* from =
          part.data + std::clamp<int64_t>((top + y) / part.dy - part.y0, 0, part.h - 1) * part.w;
      for (int64_t x = 0; x < region.width; ++x) {
        row[x] = from[std::clamp<int64_t>((part.dx == 1 ? left + x : (left + x) / part.dx) - part.x0, 0,
                                          part.w - 1)];
      }
      sink(channel, y, row);
    }
  }
}

}  // namespace sidelight
