#include "train/listing_fingerprint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/parallel.hpp"
#include "base/random.hpp"
#include "data/rows/row_files.hpp"

namespace sidelight {
namespace {

uint64_t hash_of(const std::vector<uint64_t>& numbers) {
  return stable_hash({reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(uint64_t)});
}

/// 0 for a named set.
uint64_t hash_files(const DataSource& source, int threads) {
  if (!source.dataset.empty()) {
    return 0;
  }
  const RowFiles files(source.rows());
  const int64_t count = files.size();
  std::vector<uint64_t> hashes(count);
  for_each_index(count, threads, [&](int64_t row) {
    // A pack or a slide has millions of rows, and is asked for its size once.
    const bool is_next_file = row == 0 || files.cell(column::path, row) != files.cell(column::path, row - 1);
    std::error_code missing;
    const std::string size = is_next_file ? std::to_string(fs::file_size(files.path(row), missing)) : "";
    hashes[row] = stable_hash(size + files.part(row));
  });
  return hash_of(hashes);
}

}  // namespace

std::set<std::string> sets_trained_on(const Experiment& experiment) {
  std::set<std::string> names = experiment.partner_sets();
  names.insert("main");
  if (experiment.train.batch.side_rows > 0) {
    names.insert("side");
  }
  return names;
}

std::string listing_fingerprint(const Experiment& experiment, int threads) {
  const std::set<std::string> names = sets_trained_on(experiment);
  std::vector<uint64_t> parts;
  parts.reserve(names.size());
  for (const std::string& name : names) {
    parts.push_back(hash_files(experiment.data.source(name), threads));
  }
  const std::shared_ptr<const ImageSet> main = experiment.data.open("main");
  for (int64_t index = 0; index < main->size() && experiment.class_count() > 0; ++index) {
    parts.push_back(main->label(index));
  }
  for (const double weight : experiment.sample_weights.of(*main)) {
    parts.push_back(std::bit_cast<uint64_t>(weight));
  }
  const std::optional<Components>& components = experiment.components();
  if (components && std::ranges::any_of(components->list(), &Component::neighbours)) {
    for (int64_t index = 0; index < main->size(); ++index) {
      parts.push_back(stable_hash(main->group(index)));
    }
  }
  return fmt::format(" {:016x}\n", hash_of(parts));
}

bool has_listing_changed(const RunFolder& run, const Experiment& experiment, int threads) {
  try {
    return fs::exists(run.fingerprint()) &&
           !read_file(run.fingerprint()).ends_with(listing_fingerprint(experiment, threads));
  } catch (const MissingData&) {
    return false;
  }
}

}  // namespace sidelight
