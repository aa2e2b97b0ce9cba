#include "formats/gzip_file.hpp"

#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <list>
#include <map>
#include <mutex>

#include "base/error.hpp"

namespace sidelight {
namespace {

using GzipStream = std::unique_ptr<gzFile_s, decltype(&gzclose)>;

GzipStream open_gzip(const InputFile& file) {
  return {gzopen(file.path().c_str(), "rbe"), gzclose};
}

void inflate_gzip(const InputFile& file, uint64_t count, const ByteSink& sink) {
  const GzipStream stream = open_gzip(file);
  std::string piece(1 << 18, '\0');
  uint64_t done = 0;
  int error = Z_OK;
  // Reading on to the end checks the sum. A little may follow what is wanted, but not a bomb.
  for (int got = 1; got > 0 && error == Z_OK && done <= count + piece.size(); done += std::max(got, 0)) {
    got = gzread(stream.get(), piece.data(), piece.size());
    gzerror(stream.get(), &error);
    if (got > 0 && done < count) {
      sink(std::string_view(piece).substr(0, std::min<uint64_t>(got, count - done)));
    }
  }
  if (error != Z_OK || done < count || done > count + piece.size()) {
    const char* problem = error == Z_DATA_ERROR           ? "damaged"
                          : error == Z_OK && done > count ? "far longer than its header says"
                                                          : "cut short";
    throw InputError("{} is {}; replace or remove it", file.path().string(), problem);
  }
}

struct InflatedFile {
  /// Its device, number, size and time of change, and the bytes that are wanted.
  using Identity = std::array<uint64_t, 6>;

  Identity identity{};
  std::mutex lock;
  MappedBytes bytes;
};

class InflatedFiles {
 public:
  std::shared_ptr<InflatedFile> find_or_add(const InflatedFile::Identity& identity) {
    const std::scoped_lock held(lock_);
    if (const auto found = places_.find(identity); found != places_.end()) {
      recent_.splice(recent_.begin(), recent_, found->second);
      return recent_.front();
    }
    std::error_code error;
    const uint64_t free = fs::space(inflation_folder(), error).available;
    const uint64_t most_bytes = error ? 0 : (free + bytes_) / 2;
    // Linux lets a process have 65,530 mappings.
    constexpr size_t most_files = 30'000;
    bytes_ += identity.back();
    while (!recent_.empty() && (bytes_ > most_bytes || recent_.size() >= most_files)) {
      bytes_ -= recent_.back()->identity.back();
      places_.erase(recent_.back()->identity);
      recent_.pop_back();
    }
    recent_.emplace_front(std::make_shared<InflatedFile>())->identity = identity;
    places_[identity] = recent_.begin();
    return recent_.front();
  }

 private:
  std::mutex lock_;
  /// The last used first.
  std::list<std::shared_ptr<InflatedFile>> recent_;
  std::map<InflatedFile::Identity, decltype(recent_)::iterator> places_;
  uint64_t bytes_ = 0;
};

}  // namespace

std::string inflated_start(const InputFile& file, size_t count) {
  std::string start(count, '\0');
  start.resize(std::max(gzread(open_gzip(file).get(), start.data(), count), 0));
  return start;
}

MappedBytes inflated_bytes(const InputFile& file, uint64_t count) {
  static InflatedFiles files;
  struct stat status{};
  fstat(file.descriptor(), &status);
  const auto inflated = files.find_or_add({status.st_dev, status.st_ino, file.size(),
                                           static_cast<uint64_t>(status.st_ctim.tv_sec),
                                           static_cast<uint64_t>(status.st_ctim.tv_nsec), count});
  const std::scoped_lock held(inflated->lock);
  if (!inflated->bytes) {
    inflated->bytes = inflate_to_disk(count, file.path().string(),
                                      [&](const ByteSink& sink) { inflate_gzip(file, count, sink); });
  }
  return inflated->bytes;
}

}  // namespace sidelight
