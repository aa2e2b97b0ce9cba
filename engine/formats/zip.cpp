#include "formats/zip.hpp"

#include <zlib.h>

#include <algorithm>
#include <memory>
#include <new>

#include "base/error.hpp"

namespace sidelight {
namespace {

constexpr std::string_view member_mark = "PK\3\4";
constexpr std::string_view entry_mark = "PK\1\2";
constexpr std::string_view end_mark = "PK\5\6";
constexpr std::string_view zip64_locator_mark = "PK\6\7";
constexpr uint64_t most_directory_bytes = 64 << 20;

[[noreturn]] void refuse(const InputFile& file, std::string_view reason) {
  throw InputError("{} is a damaged .npz file ({}); replace or remove it", file.path().string(), reason);
}

/// Reads the little-endian fields of a record in turn.
class Fields {
 public:
  Fields(std::string_view bytes, const InputFile& file) : bytes_(bytes), file_(file) {}

  bool empty() const { return bytes_.empty(); }

  std::string_view text(uint64_t count) {
    if (count > bytes_.size()) {
      refuse(file_, "a record is cut short");
    }
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(count);
    return taken;
  }

  Fields& skip(uint64_t count) {
    text(count);
    return *this;
  }

  Fields& expect(std::string_view mark) {
    if (text(mark.size()) != mark) {
      refuse(file_, "a record is not where it should be");
    }
    return *this;
  }

  uint64_t number(size_t count) {
    const std::string_view digits = text(count);
    uint64_t value = 0;
    for (size_t i = count; i-- > 0;) {
      value = value << 8 | static_cast<uint8_t>(digits[i]);
    }
    return value;
  }

 private:
  std::string_view bytes_;
  const InputFile& file_;
};

std::string read_directory(const InputFile& file) {
  constexpr size_t locator_bytes = 20;
  constexpr size_t longest_end = 22 + 0xffff;
  const uint64_t tail_bytes = std::min<uint64_t>(file.size(), locator_bytes + longest_end);
  const std::string content = file.read(file.size() - tail_bytes, tail_bytes);
  const std::string_view tail = content;
  const size_t end = tail.rfind(end_mark);
  if (end == std::string_view::npos) {
    refuse(file, "it is cut short");
  }
  Fields record(tail.substr(end), file);
  uint64_t bytes = record.skip(12).number(4);
  uint64_t offset = record.number(4);
  if (end >= locator_bytes && tail.substr(end - locator_bytes).starts_with(zip64_locator_mark)) {
    const std::string wide_end =
        file.read(Fields(tail.substr(end - locator_bytes), file).skip(8).number(8), 56);
    Fields wide_record(wide_end, file);
    bytes = wide_record.expect("PK\6\6").skip(36).number(8);
    offset = wide_record.number(8);
  }
  if (bytes > most_directory_bytes) {
    refuse(file, "its list of members is over 64 MiB");
  }
  return file.read(offset, bytes);
}

/// Numbers too large for an entry's 32 bits are in its ZIP64 extra field.
void widen(ZipMember& member, Fields extras, const InputFile& file) {
  while (!extras.empty()) {
    const uint64_t kind = extras.number(2);
    Fields extra(extras.text(extras.number(2)), file);
    for (uint64_t* value : {&member.bytes, &member.stored_bytes, &member.header_offset}) {
      if (kind == 1 && *value == 0xffff'ffff) {
        *value = extra.number(8);
      }
    }
  }
}

}  // namespace

bool is_zip(std::string_view bytes) {
  return bytes.starts_with(member_mark) || bytes.starts_with(end_mark);
}

std::vector<ZipMember> list_zip(const InputFile& file, std::string_view suffix) {
  const std::string directory = read_directory(file);
  std::vector<ZipMember> members;
  for (Fields entry(directory, file); !entry.empty();) {
    ZipMember member;
    const bool is_encrypted = (entry.expect(entry_mark).skip(4).number(2) & 1) != 0;
    const uint64_t method = entry.number(2);
    member.is_deflated = method == Z_DEFLATED;
    member.checksum = entry.skip(4).number(4);
    member.stored_bytes = entry.number(4);
    member.bytes = entry.number(4);
    const uint64_t name_bytes = entry.number(2);
    const uint64_t extra_bytes = entry.number(2);
    const uint64_t comment_bytes = entry.number(2);
    member.header_offset = entry.skip(8).number(4);
    member.name = entry.text(name_bytes);
    widen(member, Fields(entry.text(extra_bytes), file), file);
    entry.skip(comment_bytes);
    if (!member.name.ends_with(suffix)) {
      continue;
    }
    if (is_encrypted || (method != 0 && !member.is_deflated)) {
      throw InputError(
          "{} is encrypted, or compressed with something other than Deflate; save it with numpy.savez",
          file.path().string());
    }
    members.push_back(std::move(member));
  }
  return members;
}

uint64_t content_offset(const InputFile& file, const ZipMember& member) {
  const std::string header = file.read(member.header_offset, 30);
  Fields fields(header, file);
  const uint64_t name_bytes = fields.expect(member_mark).skip(22).number(2);
  const uint64_t offset = member.header_offset + header.size() + name_bytes + fields.number(2);
  if (offset > file.size() || member.stored_bytes > file.size() - offset ||
      (!member.is_deflated && member.bytes != member.stored_bytes)) {
    refuse(file, "a member is cut short");
  }
  return offset;
}

void inflate_member(const InputFile& file, const ZipMember& member, uint64_t count,
                    const std::function<void(std::string_view)>& take) {
  constexpr uint64_t piece_bytes = 256 << 10;
  uint64_t position = content_offset(file, member);
  const uint64_t end = position + member.stored_bytes;
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);

  std::string input;
  std::string output(std::min(count, piece_bytes), '\0');
  uint64_t checksum = 0;
  for (uint64_t done = 0; done < count;) {
    if (stream.avail_in == 0) {
      input = file.read(position, std::min(end - position, piece_bytes));
      position += input.size();
      stream.next_in = reinterpret_cast<Bytef*>(input.data());
      stream.avail_in = input.size();
    }
    const uint64_t room = std::min(count - done, piece_bytes);
    stream.next_out = reinterpret_cast<Bytef*>(output.data());
    stream.avail_out = room;
    const int status = inflate(&stream, Z_NO_FLUSH);
    const uint64_t made = room - stream.avail_out;
    done += made;
    if (status != Z_OK && (status != Z_STREAM_END || done != member.bytes)) {
      refuse(file, "a member does not inflate to its size");
    }
    checksum = crc32(checksum, reinterpret_cast<const Bytef*>(output.data()), made);
    take({output.data(), made});
  }
  if (count == member.bytes && checksum != member.checksum) {
    refuse(file, "a member's checksum is wrong");
  }
}

}  // namespace sidelight
