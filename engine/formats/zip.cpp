#include "formats/zip.hpp"

#include <zip.h>

#include <algorithm>
#include <cstdint>

#include "base/error.hpp"

namespace sidelight {

/// The file as libzip reads it.
struct ZipFile::Source {
  std::shared_ptr<const InputFile> file;
  uint64_t position = 0;
  /// How many more bytes it may read. This limits the list of members, which libzip holds in memory.
  int64_t allowance = 64 << 20;

  static int64_t answer(void* state, void* data, uint64_t length, zip_source_cmd_t command) {
    auto& [file, position, allowance] = *static_cast<Source*>(state);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = file->size();
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_SEEK: {
        const int64_t target = zip_source_seek_compute_offset(position, file->size(), data, length, nullptr);
        position = std::max<int64_t>(target, 0);
        return std::min<int64_t>(target, 0);
      }
      case ZIP_SOURCE_TELL:
        return static_cast<int64_t>(position);
      case ZIP_SOURCE_READ: {
        const auto count =
            static_cast<int64_t>(file->read_some(position, {static_cast<uint8_t*>(data), length}));
        position += count;
        return (allowance -= count) < 0 ? -1 : count;
      }
      default:
        return 0;
    }
  }
};

ZipFile::ZipFile(std::shared_ptr<const InputFile> file)
    : source_(std::make_unique<Source>(std::move(file))), archive_(nullptr, zip_discard) {
  zip_source_t* source = zip_source_function_create(Source::answer, source_.get(), nullptr);
  archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (archive_ == nullptr) {
    zip_source_free(source);
    refuse(source_->allowance < 0 ? "its list of members is over 64 MiB" : "it has no valid list of members");
  }
  source_->allowance = INT64_MAX;
}

ZipFile::~ZipFile() = default;

std::vector<ZipMember> ZipFile::list(std::string_view suffix) const {
  const std::scoped_lock held(lock_);
  std::vector<ZipMember> members;
  for (int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
    zip_stat_t entry;
    if (zip_stat_index(archive_.get(), index, ZIP_FL_ENC_RAW, &entry) != 0) {
      refuse(zip_strerror(archive_.get()));
    }
    if (!std::string_view(entry.name).ends_with(suffix)) {
      continue;
    }
    const bool is_deflated = entry.comp_method == ZIP_CM_DEFLATE;
    if (entry.encryption_method != ZIP_EM_NONE || (entry.comp_method != ZIP_CM_STORE && !is_deflated)) {
      throw InputError(
          "{} is encrypted, or compressed with something other than Deflate; save it again, an archive of "
          "arrays with numpy.savez",
          source_->file->path().string());
    }
    members.push_back({entry.name, entry.index, is_deflated, entry.comp_size, entry.size});
  }
  return members;
}

uint64_t ZipFile::offset_of(const ZipMember& member) const {
  // libzip has no call for this, but reading a member's first byte leaves the source just after it.
  const std::scoped_lock held(lock_);
  read(member, 1, [](std::string_view) {});
  const uint64_t offset = source_->position - 1;
  if (member.bytes != member.stored_bytes || member.bytes > source_->file->size() - offset) {
    refuse("a member does not fit");
  }
  return offset;
}

void ZipFile::read(const ZipMember& member, uint64_t count,
                   const std::function<void(std::string_view)>& take) const {
  const std::scoped_lock held(lock_);
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> content(
      zip_fopen_index(archive_.get(), member.index, 0), zip_fclose);
  if (content == nullptr) {
    refuse(zip_strerror(archive_.get()));
  }
  std::string piece(std::clamp<uint64_t>(count, 1, 256 << 10), '\0');
  for (uint64_t left = count; left > 0;) {
    const int64_t bytes = zip_fread(content.get(), piece.data(), std::min<uint64_t>(left, piece.size()));
    if (bytes <= 0) {
      refuse(bytes < 0 ? zip_file_strerror(content.get()) : "a member ends early");
    }
    take({piece.data(), static_cast<size_t>(bytes)});
    left -= bytes;
  }
  // libzip checks the checksum when it meets the end.
  if (count == member.bytes && zip_fread(content.get(), piece.data(), 1) != 0) {
    refuse("a member's size or checksum is wrong");
  }
}

void ZipFile::refuse(std::string_view reason) const {
  throw InputError("{} is a damaged {} file, or cut short ({}); replace or remove it",
                   source_->file->path().string(), source_->file->path().extension().string(), reason);
}

}  // namespace sidelight
