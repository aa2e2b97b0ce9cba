#include "data/sets/pairing.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/accents.hpp"
#include "base/context.hpp"
#include "base/parallel.hpp"
#include "data/rows/row_files.hpp"
#include "data/rows/row_set.hpp"
#include "data/sets/image_part.hpp"
#include "formats/mask.hpp"

namespace sidelight {
namespace {

std::shared_ptr<const ImageSet> open_with_limit(DataSource source, int64_t limit, ImageShape shape) {
  source.limit = limit;
  source.listed = DataSource().listed;
  return open_image_set(source, shape);
}

std::string name_stem(const std::string& name) {
  // In a name such as "slide.tif#12", what follows the dot tells the image apart.
  const std::string extension = fs::path(name).extension().string();
  const auto is_letter = [](unsigned char character) {
    return character == '.' || std::isalpha(character) != 0;
  };
  return composed(std::ranges::all_of(extension, is_letter) ? name.substr(0, name.size() - extension.size())
                                                            : name);
}

std::map<std::string, int64_t> index_by_stem(const ImageSet& set, const fs::path& folder) {
  std::map<std::string, int64_t> indices;
  for (int64_t index = 0; index < set.size(); ++index) {
    const auto [entry, is_new] = indices.emplace(name_stem(set.name(index)), index);
    if (!is_new) {
      throw InputError("{} and {} in {} differ only in their extension, which pairing ignores; rename one",
                       set.name(entry->second), set.name(index), folder.string());
    }
  }
  return indices;
}

[[noreturn]] void refuse_unmatched(const std::string& name, const fs::path& folder, const fs::path& other) {
  throw InputError("{} in {} has no partner in {}; add {}.png or .jpg there, or remove it", name,
                   folder.string(), other.string(), name_stem(name));
}

// Partners are listed whole: other extensions can sort differently, so the first files of one folder need not
// be the partners of the first files of the other.
std::shared_ptr<const ImageSet> pair_by_path(const ImageSet& images, const DataSource& source,
                                             const DataSource& partner_source, ImageShape shape) {
  std::shared_ptr<const ImageSet> partners = open_with_limit(partner_source, 0, shape);
  const auto partner_indices = index_by_stem(*partners, partner_source.path);
  index_by_stem(images, source.path);

  std::vector<int64_t> indices(images.size());
  for (int64_t index = 0; index < images.size(); ++index) {
    const auto partner = partner_indices.find(name_stem(images.name(index)));
    if (partner == partner_indices.end()) {
      refuse_unmatched(images.name(index), source.path, partner_source.path);
    }
    indices[index] = partner->second;
  }
  return select_images(std::move(partners), std::move(indices));
}

bool has_ids(const DataSource& source) {
  return source.rows()->table.find(column::id) != nullptr;
}

std::shared_ptr<const ImageSet> pair_by_id(const ImageSet& images, const DataSource& source,
                                           const DataSource& partner_source, ImageShape shape) {
  std::shared_ptr<const ImageSet> partners = open_with_limit(partner_source, 0, shape);
  std::map<std::string, int64_t> partner_indices;
  for (int64_t index = 0; index < partners->size(); ++index) {
    partner_indices.emplace(partners->id(index), index);
  }
  std::vector<int64_t> indices(images.size());
  for (int64_t index = 0; index < images.size(); ++index) {
    const auto partner = partner_indices.find(images.id(index));
    if (partner == partner_indices.end()) {
      throw InputError("the id '{}' of {} has no partner in {}; add its row there, or leave it out",
                       images.id(index), source.path.string(), partner_source.path.string());
    }
    indices[index] = partner->second;
  }
  return select_images(std::move(partners), std::move(indices));
}

std::shared_ptr<const ImageSet> pair_by_position(const ImageSet& images, const DataSource& source,
                                                 const DataSource& partner_source, ImageShape shape) {
  std::shared_ptr<const ImageSet> partners = open_image_set(partner_source, shape);
  if (partners->size() == images.size()) {
    return partners;
  }
  const std::shared_ptr<const ImageSet> all_images = open_with_limit(source, 0, images.shape());
  if (partners->size() == all_images->size()) {
    return open_with_limit(partner_source, images.size(), shape);
  }
  const int64_t paired = std::min(partners->size(), images.size());
  throw InputError(
      "{} has no partner: named sets pair by position, and these have {} and {} images; give both the same "
      "`limit`, at most {}",
      paired < images.size() ? images.name(paired) : partners->name(paired), images.size(), partners->size(),
      paired);
}

}  // namespace

std::shared_ptr<const ImageSet> open_partners(const ImageSet& images, const DataSource& source,
                                              const DataSource& partner_source, ImageShape shape) {
  if (partner_source.limit > 0 && partner_source.limit < images.size()) {
    throw InputError("{} has no partner, because `limit` keeps only {} partners for {} images; remove it",
                     images.name(partner_source.limit), partner_source.limit, images.size());
  }
  if (!source.dataset.empty()) {
    if (!source.exclusion.is_empty() || !partner_source.exclusion.is_empty()) {
      throw InputError("named sets pair by position, which `exclude` would shift; remove it");
    }
    return pair_by_position(images, source, partner_source, shape);
  }
  return (has_ids(source) && has_ids(partner_source) ? pair_by_id : pair_by_path)(images, source,
                                                                                  partner_source, shape);
}

void check_mask_shapes(const ImageSet& images, const ImageSet& masks) {
  // A named set or a pack no longer has its images in their own shapes.
  const auto has_own_shapes = [](const ImageSet& set) {
    const auto [files, row] = set.listed_row(0);
    return files != nullptr && files->cell(column::source, row).empty();
  };
  if (!has_own_shapes(images) || !has_own_shapes(masks)) {
    return;
  }
  for_each_index("Checking masks", images.size(), current_context().threads, [&](int64_t index) {
    std::pair<ImageShape, ImageShape> shapes;
    try {
      shapes = {stored_shape(masks, index), stored_shape(images, index)};
    } catch (const InputError&) {
      // Whoever reads its pixels reports it.
      return;
    }
    const auto [files, row] = masks.listed_row(index);
    check_mask_shape(files->path(row), shapes.first, images.name(index), shapes.second, false);
  });
}

}  // namespace sidelight
