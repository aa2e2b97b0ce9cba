#include "data/rows/pack.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <sidelight/value.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <fstream>
#include <map>
#include <utility>

#include "base/context.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/random.hpp"
#include "base/work_progress.hpp"
#include "formats/input_file.hpp"

namespace sidelight {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x89SLPACK\n";
constexpr uint64_t pack_format = 2;
/// The magic, the format, and zeros.
constexpr size_t pixels_start = 4096;
constexpr std::array sample_types{DType::u8, DType::u16, DType::f32};
constexpr uint64_t longest_side = 8192;
constexpr uint64_t most_columns = 4096;

/// At the end, because the number of readable images is known only then.
struct Trailer {
  uint64_t count;
  uint64_t height;
  uint64_t width;
  uint64_t channels;
  uint64_t sample_type;
  uint64_t named_channels;
  uint64_t columns;
  uint64_t text_bytes;
  /// Of the text, and then of the fields above.
  uint64_t checksum;
};

template <typename Plain>
std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

uint64_t checksum_of(std::string_view text, const Trailer& trailer) {
  return stable_hash(bytes_of(trailer).substr(0, offsetof(Trailer, checksum)), stable_hash(text));
}

/// The columns that say where pixels are, which a pack has its own of.
bool is_location(const std::string& name) {
  constexpr std::array locations{column::path, column::array,  column::item, column::top,
                                 column::left, column::height, column::width};
  return std::ranges::count(locations, name) > 0;
}

/// An image's gaps as the lengths of runs, channel after channel. A run says whether samples differ in that
/// from those of the channel before, so the usual gap, which goes through all channels, is written once.
std::string gaps_as_runs(const std::vector<uint8_t>& gaps, size_t channels) {
  std::string runs;
  bool differs = false;
  int64_t length = 0;
  for (size_t channel = 0; channel < channels; ++channel) {
    for (size_t at = channel; at < gaps.size(); at += channels, ++length) {
      if ((gaps[at] != (channel == 0 ? 0 : gaps[at - 1])) != differs) {
        runs += std::to_string(std::exchange(length, 0)) + ' ';
        differs = !differs;
      }
    }
  }
  return runs;
}

std::vector<uint8_t> gaps_from_runs(std::string_view runs, ImageShape shape) {
  const size_t channels = shape.channels;
  std::vector<uint8_t> gaps(shape.values());
  // The last run goes on to the end.
  const auto next_length = [&] {
    uint64_t length = UINT64_MAX;
    std::from_chars(runs.data(), runs.data() + runs.size(), length);
    runs.remove_prefix(std::min(runs.size(), runs.find(' ') + 1));
    return length;
  };
  uint8_t differs = 0;
  uint64_t left = next_length();
  for (size_t channel = 0; channel < channels; ++channel) {
    for (size_t at = channel; at < gaps.size(); at += channels, --left) {
      if (left == 0) {
        left = next_length();
        differs ^= 1U;
      }
      gaps[at] = differs ^ (channel == 0 ? 0 : gaps[at - 1]);
    }
  }
  return gaps;
}

class MappedFile {
 public:
  explicit MappedFile(const fs::path& path) {
    const InputFile file(path);
    void* start = ::mmap(nullptr, file.size(), PROT_READ, MAP_SHARED, file.descriptor(), 0);
    if (start == MAP_FAILED) {
      throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
    }
    bytes_ = {static_cast<const char*>(start), file.size()};
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() { ::munmap(const_cast<char*>(bytes_.data()), bytes_.size()); }

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

class Pack : public ImageFile {
 public:
  explicit Pack(const fs::path& file) : file_(file), mapped_(file) {
    if (read_trailer() >= 2) {
      origin_ = next_text(text_);
      read_gaps(next_text(text_));
    }
    for (uint64_t channel = 0; channel < trailer_.named_channels; ++channel) {
      channel_names_.emplace_back(next_text(text_));
    }
  }

  int64_t count() const override { return static_cast<int64_t>(trailer_.count); }
  ImageShape shape() const override { return shape_; }
  ChannelNames channel_names() const override { return channel_names_; }

  std::vector<uint8_t> gaps(int64_t item) const override {
    const auto found = gaps_.find(item);
    return found == gaps_.end() ? std::vector<uint8_t>() : gaps_from_runs(found->second, shape_);
  }

  Bitmap read(const ImageQuery& query) const override {
    if (query.item < 0 || query.item >= count() || query.region) {
      throw InputError("{} has the whole images 0 to {}, and no other image or region", file_.string(),
                       count() - 1);
    }
    const auto* start =
        reinterpret_cast<const uint8_t*>(mapped_.bytes().data()) + pixels_start + query.item * shape_.bytes();
    return {shape_, {start, start + shape_.bytes()}};
  }

  std::string origin() const { return std::string(origin_); }

  Table table() const {
    std::string_view text = text_;
    std::vector<std::string> cells(trailer_.columns);
    const auto next_row = [&] {
      std::ranges::generate(cells, [&] { return std::string(next_text(text)); });
      return cells;
    };
    Table table(next_row());
    need(std::ranges::none_of(table.names(), is_location),
         "its table has a column that only the program may fill");
    for (int64_t row = 0; row < count(); ++row) {
      table.add_row(next_row());
    }
    need(text.empty(), "its table is too long");
    return table;
  }

 private:
  void need(bool holds, const char* fault) const {
    if (!holds) {
      throw InputError("{} is a damaged pack: {}; make it again with `sidelight data pack`", file_.string(),
                       fault);
    }
  }

  std::string_view next_text(std::string_view& rest) const {
    const size_t end = rest.find('\0');
    need(end != std::string_view::npos, "its table is too short");
    const std::string_view text = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    return text;
  }

  /// Each image that has gaps has a line, with its number, a colon and the runs.
  void read_gaps(std::string_view lines) {
    while (!lines.empty()) {
      const std::string_view line = lines.substr(0, lines.find('\n'));
      int64_t item = -1;
      std::from_chars(line.data(), line.data() + line.size(), item);
      gaps_.emplace(item, line.substr(line.find(':') + 1));
      lines.remove_prefix(std::min(lines.size(), line.size() + 1));
    }
  }

  /// Returns the format.
  uint64_t read_trailer() {
    const std::string_view bytes = mapped_.bytes();
    need(bytes.starts_with(magic) && bytes.size() >= magic.size() + sizeof(uint64_t),
         "it does not start as one");
    uint64_t format = 0;
    std::memcpy(&format, &bytes[magic.size()], sizeof format);
    if (format > pack_format) {
      throw InputError(
          "{} is a pack of format {}, but this version of Sidelight reads formats up to {}; upgrade it",
          file_.string(), format, pack_format);
    }
    need(format > 0 && bytes.size() >= pixels_start + sizeof(Trailer), "it is cut short");
    std::memcpy(&trailer_, &bytes[bytes.size() - sizeof(Trailer)], sizeof(Trailer));
    const size_t body_bytes = bytes.size() - pixels_start - sizeof(Trailer);
    need(trailer_.text_bytes <= body_bytes, "it is cut short");
    const size_t pixel_bytes = body_bytes - trailer_.text_bytes;
    text_ = bytes.substr(pixels_start + pixel_bytes, trailer_.text_bytes);
    need(checksum_of(text_, trailer_) == trailer_.checksum, "it is cut short, or its table has changed");

    const auto is_within = [](uint64_t number, uint64_t most) { return number >= 1 && number <= most; };
    need(is_within(trailer_.height, longest_side) && is_within(trailer_.width, longest_side) &&
             is_within(trailer_.channels, most_image_channels) && is_within(trailer_.columns, most_columns) &&
             trailer_.sample_type < sample_types.size() &&
             (trailer_.named_channels == 0 || trailer_.named_channels == trailer_.channels),
         "its sizes make no sense");
    shape_ = {static_cast<int64_t>(trailer_.height), static_cast<int64_t>(trailer_.width),
              static_cast<int64_t>(trailer_.channels), sample_types.at(trailer_.sample_type)};
    need(trailer_.count > 0 && pixel_bytes % shape_.bytes() == 0 &&
             pixel_bytes / shape_.bytes() == trailer_.count,
         "its images do not fill it");
    return format;
  }

  fs::path file_;
  MappedFile mapped_;
  Trailer trailer_{};
  ImageShape shape_;
  std::string_view origin_;
  std::map<int64_t, std::string_view> gaps_;
  ChannelNames channel_names_;
  /// The column names, and then the cells row by row.
  std::string_view text_;
};

/// The cells that a pack keeps of each of a set's rows.
class PackedColumns {
 public:
  PackedColumns(const ImageSet& set, const Table& table) : set_(set) {
    copied_.push_back(table.find(table.find(column::source) != nullptr ? column::source : column::path));
    for (const std::string& name : table.names()) {
      if (!is_location(name) && std::ranges::count(names, name) == 0) {
        names.push_back(name);
        copied_.push_back(table.find(name));
      }
    }
  }

  std::vector<std::string> cells(int64_t index) const {
    std::vector<std::string> row{set_.name(index)};
    for (const Table::Column* column : copied_) {
      row.emplace_back((*column)[index]);
    }
    for (std::string& cell : row) {
      cell.resize(std::min(cell.size(), cell.find('\0')));
    }
    return row;
  }

  std::vector<std::string> names{column::name, column::source};

 private:
  const ImageSet& set_;
  std::vector<const Table::Column*> copied_;
};

void append_texts(std::string& text, const std::vector<std::string>& more) {
  text += sl::Texts(more).joined();
}

/// False if the image cannot be read.
bool try_to_read(const ImageSet& set, int64_t index, std::vector<uint8_t>& pixels) {
  pixels.resize(set.shape().bytes());
  try {
    set.read(index, pixels);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

/// Fills `sources` with the set's index for each of the pack's rows, and returns the first difference.
std::string compare_rows(const Table& packed, const ImageSet& set, const Table& table, Integers& sources) {
  const PackedColumns columns(set, table);
  if (columns.names != packed.names()) {
    return "it has other labels, groups or splits";
  }
  std::vector<uint8_t> pixels;
  for (int64_t index = 0; index < set.size(); ++index) {
    const std::vector<std::string> cells = columns.cells(index);
    const int64_t row = std::ssize(sources);
    const bool is_next = row < packed.rows() && packed.column(0)[row] == cells[0];
    size_t same = 0;
    while (is_next && same < cells.size() && packed.column(same)[row] == cells[same]) {
      ++same;
    }
    if (same == cells.size()) {
      sources.push_back(index);
    } else if (try_to_read(set, index, pixels)) {
      // One that cannot be read was left out.
      if (is_next) {
        return fmt::format("the {} of {} was '{}' and is '{}'", columns.names[same].substr(1), cells[0],
                           packed.column(same)[row], cells[same]);
      }
      return row < packed.rows()
                 ? fmt::format("it has {} where the pack has {}", cells[0], packed.column(0)[row])
                 : fmt::format("{} is new", cells[0]);
    }
  }
  return std::ssize(sources) < packed.rows()
             ? fmt::format("{} is gone", packed.column(0)[std::ssize(sources)])
             : "";
}

}  // namespace

bool is_pack(const fs::path& file) {
  std::string start(magic.size(), ' ');
  if (std::error_code error; fs::is_regular_file(file, error)) {
    std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  }
  return start == magic;
}

std::shared_ptr<const ImageFile> open_pack(const fs::path& file) {
  return std::make_shared<Pack>(file);
}

Rows list_pack(const fs::path& file) {
  Rows rows{.root = file.parent_path(), .table = Pack(file).table()};
  const std::string name = file.filename().string();
  Table::Column paths;
  Table::Column items;
  for (int64_t row = 0; row < rows.table.rows(); ++row) {
    paths.push_back(name);
    items.push_back(std::to_string(row));
  }
  rows.table.set_column(column::path, std::move(paths));
  rows.table.set_column(column::item, std::move(items));
  return rows;
}

std::string pack_origin(const fs::path& file) {
  return Pack(file).origin();
}

std::string compare_pack(const fs::path& file, const ImageSet& set, const Table& table, bool compares_pixels,
                         int threads) {
  const Pack pack(file);
  Integers sources;
  if (std::string change = compare_rows(pack.table(), set, table, sources);
      !change.empty() || !compares_pixels) {
    return change;
  }
  std::atomic<int64_t> changed = -1;
  for_each_index(std::ssize(sources), threads, [&](int64_t row) {
    std::vector<uint8_t> pixels;
    if (changed < 0 && try_to_read(set, sources[row], pixels) && pixels != pack.read({.item = row}).pixels) {
      changed = sources[row];
    }
  });
  return changed < 0 ? "" : fmt::format("{} has other pixels", set.name(changed));
}

int64_t write_pack(const fs::path& file, UnreadableImages& images, const ChannelNames& channel_names,
                   const Table& table, int threads, const std::string& origin) {
  const ImageSet& set = images.set();
  const ImageShape shape = set.shape();
  const PackedColumns columns(set, table);
  std::string text;
  for (const std::vector<std::string>& texts : {channel_names, columns.names}) {
    append_texts(text, texts);
  }
  if (columns.names.size() > most_columns) {
    throw InputError("{} cannot hold a table of {} columns; keep at most {}", file.string(),
                     columns.names.size(), most_columns);
  }
  AtomicFile output(file);
  std::string header = std::string(magic).append(bytes_of(pack_format));
  header.resize(pixels_start);
  output.write(header);

  constexpr size_t chunk_bytes = size_t{32} << 20;
  const int64_t chunk = std::max<int64_t>(static_cast<int64_t>(chunk_bytes / shape.bytes()), threads);
  std::vector<uint8_t> pixels(std::min(chunk, set.size()) * shape.bytes());
  std::vector<char> is_read(chunk);
  std::vector<std::string> runs(chunk);
  std::string gaps;
  uint64_t count = 0;
  WorkProgress progress("Packing", set.size());
  for (int64_t first = 0; first < set.size(); first += chunk) {
    progress.advance(std::min(chunk, set.size() - first));
    throw_if_stop_requested();
    const int64_t rows = std::min(chunk, set.size() - first);
    const auto image = [&](int64_t row) {
      return std::span(pixels).subspan(row * shape.bytes(), shape.bytes());
    };
    for_each_index(rows, threads, [&](int64_t row) {
      is_read[row] = images.try_read(first + row, image(row)) ? 1 : 0;
      runs[row] = is_read[row] != 0 ? gaps_as_runs(set.gaps(first + row), shape.channels) : "";
    });
    for (int64_t row = 0; row < rows; ++row) {
      if (is_read[row] != 0) {
        output.write({reinterpret_cast<const char*>(image(row).data()), shape.bytes()});
        append_texts(text, columns.cells(first + row));
        gaps += runs[row].empty() ? "" : fmt::format("{}:{}\n", count, runs[row]);
        ++count;
      }
    }
  }

  text.insert(0, origin + '\0' + gaps + '\0');
  Trailer trailer{.count = count,
                  .height = static_cast<uint64_t>(shape.height),
                  .width = static_cast<uint64_t>(shape.width),
                  .channels = static_cast<uint64_t>(shape.channels),
                  .sample_type = static_cast<uint64_t>(std::ranges::find(sample_types, shape.samples) -
                                                       sample_types.begin()),
                  .named_channels = channel_names.size(),
                  .columns = columns.names.size(),
                  .text_bytes = text.size()};
  trailer.checksum = checksum_of(text, trailer);
  output.write(text);
  output.write(bytes_of(trailer));
  output.commit();
  return static_cast<int64_t>(count);
}

}  // namespace sidelight
