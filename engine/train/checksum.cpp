#include "train/checksum.hpp"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <optional>

#include "base/error.hpp"
#include "base/file_replacement.hpp"
#include "fetch/sha256.hpp"

namespace sidelight {
namespace {

constexpr std::string_view entry_start = R"("sha256":")";
constexpr size_t digits = 64;

struct Checksums {
  size_t offset;
  std::string stored;
  std::string actual;
};

std::optional<Checksums> read_checksums(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string piece(size_t{1} << 20U, '\0');
  const auto read_piece = [&] {
    piece.resize(stream.read(piece.data(), std::ssize(piece)).gcount());
    if (!stream.is_open() || stream.bad()) {
      throw Error("cannot read {}: {}", file.string(), std::strerror(errno));
    }
    return !piece.empty();
  };
  // The metadata open the header, so the entry is in the first piece.
  read_piece();
  const size_t entry = piece.find(entry_start);
  if (entry == std::string::npos) {
    return std::nullopt;
  }
  const size_t offset = entry + entry_start.size();
  const std::string stored = piece.substr(offset, digits);
  piece.replace(offset, digits, digits, '0');
  Sha256 checksum;
  do {
    checksum.add(piece);
  } while (read_piece());
  return Checksums{offset, stored, checksum.finish()};
}

}  // namespace

std::pair<std::string, std::string> blank_checksum() {
  return {"sha256", std::string(digits, '0')};
}

void fill_in_checksum(const fs::path& file) {
  const std::optional<Checksums> checksums = read_checksums(file);
  if (!checksums) {
    throw Error("cannot read back {}, which was just written", file.string());
  }
  std::fstream stream(file, std::ios::binary | std::ios::in | std::ios::out);
  stream.seekp(static_cast<std::streamoff>(checksums->offset)) << checksums->actual;
  stream.close();
  if (!stream) {
    fail_to_write(file, errno);
  }
  OutputFile(file, OutputFile::Mode::append).sync();
}

bool matches_checksum(const fs::path& file) {
  const std::optional<Checksums> checksums = read_checksums(file);
  return checksums && checksums->stored == checksums->actual;
}

}  // namespace sidelight
