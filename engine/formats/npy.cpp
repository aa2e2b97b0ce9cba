#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>

#include "base/error.hpp"
#include "formats/codec_table.hpp"
#include "formats/mapped_bytes.hpp"
#include "formats/zip.hpp"

namespace sidelight {
namespace {

constexpr std::string_view npy_mark = "\x93NUMPY";
constexpr std::string_view npy_suffix = ".npy";
constexpr uint64_t most_header_bytes = 16 << 10;
constexpr uint64_t most_bytes_in_memory = 64 << 20;
constexpr size_t most_axes = 32;

struct NpyHeader {
  Shape shape;
  NumberType type;
  bool is_column_major = false;
  /// Where the numbers start.
  uint64_t bytes = 0;
};

/// The header is a Python dictionary with the keys descr, fortran_order and shape.
class HeaderParser {
 public:
  HeaderParser(std::string_view start, const std::string& title) : text_(start), title_(title) {}

  NpyHeader parse() {
    NpyHeader header;
    header.bytes = take_preamble();
    std::vector<std::string_view> missing{"descr", "fortran_order", "shape"};
    require(accept("{"));
    while (!accept("}")) {
      const std::string_view key = take_quoted();
      require(std::erase(missing, key) == 1 && accept(":"));
      if (key == "descr") {
        header.type = take_type();
      } else if (key == "shape") {
        header.shape = take_shape();
      } else {
        header.is_column_major = accept("True");
        require(header.is_column_major || accept("False"));
      }
      accept(",");
    }
    require(missing.empty());
    return header;
  }

 private:
  void require(bool holds) const {
    if (!holds) {
      throw InputError("{} has a damaged NumPy header, or one over {} KiB; replace or remove it", title_,
                       most_header_bytes >> 10);
    }
  }

  /// Leaves only the dictionary, and returns where it ends.
  uint64_t take_preamble() {
    require(text_.size() >= 12 && text_.starts_with(npy_mark) && text_[6] >= 1 && text_[6] <= 3);
    const size_t length_bytes = text_[6] == 1 ? 2 : 4;
    uint32_t length = 0;
    std::memcpy(&length, &text_[8], length_bytes);
    text_.remove_prefix(8 + length_bytes);
    require(length <= text_.size());
    text_ = text_.substr(0, length);
    return 8 + length_bytes + length;
  }

  bool accept(std::string_view word) {
    text_.remove_prefix(std::min(text_.size(), text_.find_first_not_of(" \t\n")));
    const bool found = text_.starts_with(word);
    text_.remove_prefix(found ? word.size() : 0);
    return found;
  }

  std::string_view take_quoted() {
    const char quote = accept("'") ? '\'' : '"';
    require(quote == '\'' || accept("\""));
    const size_t end = text_.find(quote);
    require(end != std::string_view::npos);
    const std::string_view content = text_.substr(0, end);
    text_.remove_prefix(end + 1);
    return content;
  }

  NumberType take_type() {
    using enum NumberType::Kind;
    static const std::map<std::string_view, NumberType> types{
        {"b1", {natural, 1}}, {"u1", {natural, 1}}, {"u2", {natural, 2}}, {"u4", {natural, 4}},
        {"u8", {natural, 8}}, {"i1", {integer, 1}}, {"i2", {integer, 2}}, {"i4", {integer, 4}},
        {"i8", {integer, 8}}, {"f2", {real, 2}},    {"f4", {real, 4}},    {"f8", {real, 8}}};
    const std::string_view name = accept("[") ? "record" : take_quoted();
    if (name.find_first_of("<>|=") != 0 || !types.contains(name.substr(1))) {
      throw InputError(
          "{} has the NumPy type '{}'; only booleans, integers and floats of up to 64 bits can be read",
          title_, name);
    }
    NumberType type = types.at(name.substr(1));
    type.big_endian = name[0] == '>';
    return type;
  }

  Shape take_shape() {
    Shape shape;
    require(accept("("));
    for (bool may_go_on = true; !accept(")"); may_go_on = accept(",")) {
      int64_t length = 0;
      const auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), length);
      require(may_go_on && error == std::errc{} && length >= 0 && shape.size() < most_axes);
      shape.push_back(length);
      text_.remove_prefix(end - text_.data());
      // Python 2 marked its long integers.
      accept("L");
    }
    return shape;
  }

  std::string_view text_;
  const std::string& title_;
};

MappedBytes inflate_to_memory(const ZipFile& zip, const ZipMember& member) {
  const auto content = std::make_shared<std::string>();
  content->reserve(member.bytes);
  zip.read(member, member.bytes, [&](std::string_view piece) { content->append(piece); });
  return {content, reinterpret_cast<const uint8_t*>(content->data())};
}

class NpyArray : public Array {
 public:
  /// `start` is the beginning of the `bytes` that `load` gives.
  NpyArray(std::string name, std::string_view start, uint64_t bytes, std::function<MappedBytes()> load)
      : content_(std::move(load)) {
    title = std::move(name);
    const NpyHeader header = HeaderParser(start, title).parse();
    shape = header.shape;
    type = header.type;
    header_bytes_ = header.bytes;
    if (const uint64_t needed = header_bytes_ + checked_bytes(); needed != bytes) {
      throw InputError("{} is {}: its shape {} needs {} bytes, and it has {}; replace or remove it", title,
                       needed > bytes ? "cut short" : "too long", format_shape(shape), needed, bytes);
    }
    strides_ = byte_strides(header.is_column_major ? Shape(shape.rbegin(), shape.rend()) : shape, type);
    if (header.is_column_major) {
      std::ranges::reverse(strides_);
    }
  }

  void visit(const ArrayBox& box, const Visitor& visitor) const override {
    visitor({box, content_.get() + header_bytes_ + offset_from(box.starts, Integers(shape.size()), strides_),
             strides_});
  }

 private:
  LazyBytes content_;
  uint64_t header_bytes_ = 0;
  Integers strides_;
};

std::unique_ptr<Array> open_in_place(const std::shared_ptr<InputFile>& file, uint64_t offset, uint64_t bytes,
                                     const std::string& title) {
  return std::make_unique<NpyArray>(title, file->read(offset, std::min(bytes, most_header_bytes)), bytes,
                                    [=] { return map_bytes(file->descriptor(), offset, bytes, title); });
}

class NpyFile : public ArrayArchive {
 public:
  explicit NpyFile(InputFile file) : file_(std::make_shared<InputFile>(std::move(file))) {}

  std::vector<std::string> names() const override { return {""}; }
  std::unique_ptr<Array> open(const std::string& /*name*/) const override {
    return open_in_place(file_, 0, file_->size(), file_->path().string());
  }

 private:
  std::shared_ptr<InputFile> file_;
};

class NpzFile : public ArrayArchive {
 public:
  explicit NpzFile(InputFile file)
      : file_(std::make_shared<InputFile>(std::move(file))), zip_(std::make_shared<ZipFile>(file_)) {
    for (const ZipMember& member : zip_->list(npy_suffix)) {
      members_[member.name.substr(0, member.name.size() - npy_suffix.size())] = member;
    }
  }

  std::vector<std::string> names() const override {
    std::vector<std::string> all;
    all.reserve(members_.size());
    for (const auto& [name, member] : members_) {
      all.push_back(name);
    }
    return all;
  }

  std::unique_ptr<Array> open(const std::string& name) const override {
    const ZipMember& member = members_.at(name);
    const std::string title = array_title(file_->path(), name);
    if (!member.is_deflated) {
      return open_in_place(file_, zip_->offset_of(member), member.bytes, title);
    }
    check_expansion(title, member.stored_bytes, member.bytes);
    std::string start;
    zip_->read(member, std::min(member.bytes, most_header_bytes),
               [&](std::string_view piece) { start += piece; });
    return std::make_unique<NpyArray>(title, start, member.bytes, [zip = zip_, member, title] {
      const auto inflate = [&](const ByteSink& sink) { zip->read(member, member.bytes, sink); };
      return member.bytes <= most_bytes_in_memory ? inflate_to_memory(*zip, member)
                                                  : inflate_to_disk(member.bytes, title, inflate);
    });
  }

 private:
  std::shared_ptr<InputFile> file_;
  std::shared_ptr<ZipFile> zip_;
  std::map<std::string, ZipMember> members_;
};

}  // namespace

std::unique_ptr<ArrayArchive> open_npy(InputFile file) {
  return std::make_unique<NpyFile>(std::move(file));
}

std::unique_ptr<ArrayArchive> open_npz(InputFile file) {
  return std::make_unique<NpzFile>(std::move(file));
}

}  // namespace sidelight
