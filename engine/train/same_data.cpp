#include "train/same_data.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <unordered_set>

#include "base/context.hpp"
#include "base/text.hpp"
#include "data/rows/row_files.hpp"
#include "train/across_ranks.hpp"
#include "train/listing_fingerprint.hpp"

namespace sidelight {
namespace {

using Hashes = std::vector<uint64_t>;

/// Far quicker than stable_hash(). All ranks are the same program, and these are never stored.
uint64_t quick_hash(std::string_view bytes, uint64_t before = 0) {
  return before * 31 + std::hash<std::string_view>()(bytes);
}

/// Compares one set with that of the first rank.
class SetComparison {
 public:
  SetComparison(const Ranks& ranks, const Experiment& experiment, const std::string& name, int threads)
      : ranks_(ranks), name_(name), set_(experiment.data.open(name)), threads_(threads) {
    if (const DataSource& source = experiment.data.source(name); source.dataset.empty()) {
      files_.emplace(source.rows());
    }
  }

  void run() const {
    need_same_on_all_ranks(ranks_, "another number of images in data." + name_, std::to_string(set_->size()));
    const auto image_name = [&](int64_t index) { return set_->name(index); };
    need_same("another label or group",
              hash_each(set_->size(), [&](int64_t row) { return hash_labels(row); }), image_name);
    if (!files_) {
      need_same("other pixels", hash_each(set_->size(), [&](int64_t row) { return hash_image(row); }),
                image_name);
      return;
    }
    need_same("another row", hash_each(files_->size(), [&](int64_t row) { return hash_cells(row); }),
              [&](int64_t row) { return files_->path(row).string(); });
    compare_files();
  }

 private:
  Hashes hash_each(int64_t count, const std::function<uint64_t(int64_t)>& hash) const {
    Hashes hashes(count);
    for_each_index("Comparing the ranks' images", count, threads_,
                   [&](int64_t index) { hashes[index] = hash(index); });
    return hashes;
  }

  /// The index of the first that is not the first rank's.
  std::optional<int64_t> find_difference(const Hashes& own) const {
    const std::string bytes =
        ranks_.broadcast({reinterpret_cast<const char*>(own.data()), own.size() * sizeof(uint64_t)});
    Hashes first(bytes.size() / sizeof(uint64_t));
    std::memcpy(first.data(), bytes.data(), bytes.size());
    if (own == first) {
      return std::nullopt;
    }
    return std::min(std::ranges::mismatch(own, first).in1 - own.begin(), std::ssize(own) - 1);
  }

  void need_same(const char* difference, const Hashes& own,
                 const std::function<std::string(int64_t)>& name_of) const {
    if (const std::optional<int64_t> index = find_difference(own)) {
      throw InputError(
          "this rank, on {}, has other images or labels in data.{} than rank 0: first {} for {}. Give every "
          "host the same files",
          host_name(), name_, difference, name_of(*index));
    }
  }

  uint64_t hash_labels(int64_t index) const {
    return quick_hash(join(set_->labels(index)), quick_hash(set_->group(index)));
  }

  /// Where the file lies does not count, as its content is compared.
  uint64_t hash_cells(int64_t row) const {
    const Table& table = files_->rows().table;
    uint64_t hash = 0;
    for (size_t index = 0; index < table.names().size(); ++index) {
      hash = quick_hash(table.names()[index] == column::path ? "" : table.column(index)[row], hash);
    }
    return hash;
  }

  uint64_t hash_image(int64_t index) const {
    std::vector<uint8_t> pixels(set_->shape().bytes());
    try {
      set_->read(index, pixels);
    } catch (const InputError&) {
      // Training counts and reports it.
      return 0;
    }
    return quick_hash({reinterpret_cast<const char*>(pixels.data()), pixels.size()});
  }

  /// A copy of a file has another time of change, which no program can set.
  static uint64_t hash_identity(const fs::path& file) {
    struct stat status{};
    return ::stat(file.c_str(), &status) != 0
               ? 0
               : quick_hash(fmt::format("{} {} {} {}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                                        status.st_ctim.tv_nsec));
  }

  static uint64_t hash_content(const fs::path& file) {
    std::ifstream stream(file, std::ios::binary);
    std::string block(size_t{1} << 16U, '\0');
    uint64_t hash = 0;
    while (stream.read(block.data(), std::ssize(block)).gcount() > 0) {
      hash = quick_hash(std::string_view(block).substr(0, stream.gcount()), hash);
      throw_if_stop_requested();
    }
    return hash;
  }

  void compare_files() const {
    std::unordered_set<std::string_view> seen;
    std::vector<int64_t> rows;
    for (int64_t row = 0; row < files_->size(); ++row) {
      if (seen.insert(files_->cell(column::path, row)).second) {
        rows.push_back(row);
      }
    }
    const auto file = [&](int64_t index) { return files_->path(rows[index]); };
    const Hashes identities =
        hash_each(std::ssize(rows), [&](int64_t index) { return hash_identity(file(index)); });
    if (ranks_.any(find_difference(identities).has_value())) {
      need_same("other content",
                hash_each(std::ssize(rows), [&](int64_t index) { return hash_content(file(index)); }),
                [&](int64_t index) { return file(index).string(); });
    }
  }

  const Ranks& ranks_;
  std::string name_;
  std::shared_ptr<const ImageSet> set_;
  /// Empty for a named set.
  std::optional<RowFiles> files_;
  int threads_;
};

}  // namespace

void need_same_data_on_all_ranks(const Ranks& ranks, const Experiment& experiment, int threads) {
  if (ranks.count == 1) {
    return;
  }
  for (const std::string& name : sets_trained_on(experiment)) {
    SetComparison(ranks, experiment, name, threads).run();
  }
}

}  // namespace sidelight
