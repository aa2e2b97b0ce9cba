#include "data/rows/row_files.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/numbers.hpp"
#include "data/rows/pack.hpp"
#include "formats/window.hpp"

namespace sidelight {
namespace {

std::shared_ptr<const ImageFile> need_one_image(std::shared_ptr<const ImageFile> opened,
                                                const fs::path& file) {
  if (opened->count() != 1) {
    throw InputError(
        "{} holds {} images where one is expected; make it a set's own `path`, or set `axes` if those are "
        "channels, or to \"HW\" for an animation's first frame",
        file.string(), opened->count());
  }
  return opened;
}

}  // namespace

RowFiles::RowFiles(std::shared_ptr<const Rows> rows, SampleRules rules)
    : rows_(std::move(rows)), rules_(std::move(rules)) {}

std::string_view RowFiles::cell(const char* column, int64_t row) const {
  const Table::Column* cells = rows_->table.find(column);
  return cells == nullptr ? std::string_view() : (*cells)[row];
}

int64_t RowFiles::integer(const char* column, int64_t row) const {
  const std::string_view text = cell(column, row);
  const std::optional<int64_t> number = text.empty() ? 0 : parse_integer(text);
  if (!number) {
    throw InputError("{} has '{}' as its {}, which is not a whole number", path(row).string(), text,
                     column + 1);
  }
  return *number;
}

fs::path RowFiles::path(int64_t row) const {
  return rows_->root / cell(column::path, row);
}

std::string RowFiles::part(int64_t row) const {
  std::string text;
  for (const char* name :
       {column::array, column::item, column::top, column::left, column::height, column::width}) {
    text.append("|").append(cell(name, row));
  }
  return text;
}

ImageQuery RowFiles::query(int64_t row) const {
  ImageQuery query{.item = integer(column::item, row)};
  if (!cell(column::height, row).empty()) {
    query.region = {integer(column::top, row), integer(column::left, row), integer(column::height, row),
                    integer(column::width, row)};
  }
  return query;
}

std::shared_ptr<const ImageFile> RowFiles::open_file(int64_t row, std::optional<bool> alpha_is_band) const {
  return open_image_file(path(row), std::string(cell(column::array, row)), rows_->axes,
                         {rules_.follows_tags, alpha_is_band});
}

const AlphaEvidence& RowFiles::alpha_evidence() const {
  std::call_once(alpha_once_, [&] {
    const int64_t count = std::min<int64_t>(size(), 16);
    for (int64_t place = 0; place < count; ++place) {
      try {
        const int64_t row = place * size() / count;
        if (const auto file = open_file(row, true); file->facts().marks_alpha) {
          alpha_.add(*file, query(row));
        }
      } catch (const InputError&) {
        // Whoever reads the image reports it.
        continue;
      }
    }
  });
  return alpha_;
}

std::shared_ptr<const ImageFile> RowFiles::open_by_rules(int64_t row) const {
  if (rules_.alpha_is_band || !rules_.follows_tags) {
    return open_file(row, rules_.alpha_is_band);
  }
  const std::shared_ptr<const ImageFile> file = open_file(row, true);
  const std::optional<bool> is_band =
      file->facts().marks_alpha ? alpha_evidence().is_band(*file, rules_) : true;
  return is_band == true ? file : open_file(row, is_band);
}

std::shared_ptr<const ImageFile> RowFiles::open_as_stored(int64_t row) const {
  if (rows_->in_memory) {
    return rows_->in_memory;
  }
  const fs::path file = path(row);
  const std::string array(cell(column::array, row));
  const bool has_items = !cell(column::item, row).empty();
  if (!has_items && cell(column::height, row).empty()) {
    return need_one_image(open_by_rules(row), file);
  }

  constexpr size_t most_open_files = 32;
  const std::string key = file.string() + '\0' + array;
  std::unique_lock lock(recent_lock_);
  if (const auto found = std::ranges::find(recent_, key, &decltype(recent_)::value_type::first);
      found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
  } else {
    // Two threads must not both inflate one archive, but a slide, which is slow to open, must not hold up the
    // rest.
    if (!has_items && array.empty()) {
      lock.unlock();
    }
    const std::shared_ptr<const ImageFile> opened =
        has_items && is_pack(file) ? open_pack(file) : open_by_rules(row);
    if (!lock.owns_lock()) {
      lock.lock();
    }
    std::erase_if(recent_, [&](const auto& entry) { return entry.first == key; });
    recent_.emplace_front(key, opened);
    recent_.resize(std::min(recent_.size(), most_open_files));
  }
  return has_items ? recent_.front().second : need_one_image(recent_.front().second, file);
}

std::shared_ptr<const ImageFile> RowFiles::open(int64_t row) const {
  return rows_->window ? through_window(open_as_stored(row), *rows_->window, path(row)) : open_as_stored(row);
}

ChannelNames RowFiles::channel_names(const ImageFile& file, int64_t row) const {
  const ChannelNames& declared = rows_->channel_names;
  ChannelNames own = make_distinct(file.channel_names());
  if (std::ssize(declared) != file.shape().channels) {
    return own;
  }
  for (size_t index = 0; index < own.size(); ++index) {
    if (declared[index] != own[index] && std::ranges::count(declared, own[index]) > 0) {
      throw InputError(
          "{} has '{}' as its channel {}, where its set's `channel_names` or layout has '{}'; correct those",
          path(row).string(), own[index], index, declared[index]);
    }
  }
  return make_distinct(declared);
}

std::vector<RowFiles::Header> RowFiles::sample_headers(int64_t most) const {
  const int64_t count = std::min(size(), most);
  std::vector<Header> headers;
  std::string first_failure;
  for (int64_t place = 0; place < count; ++place) {
    const int64_t row = place * size() / count;
    try {
      const std::shared_ptr<const ImageFile> file = open(row);
      Header header{path(row), file->shape(), channel_names(*file, row), file->facts(), row};
      if (const std::optional<Region> region = query(row).region) {
        header.shape.height = region->height;
        header.shape.width = region->width;
      }
      headers.push_back(std::move(header));
    } catch (const InputError& error) {
      first_failure = first_failure.empty() ? error.what() : first_failure;
    }
  }
  if (headers.empty()) {
    throw InputError("{}", size() == 0 ? "it has no images" : first_failure);
  }
  return headers;
}

}  // namespace sidelight
