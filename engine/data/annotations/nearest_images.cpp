#include "data/annotations/nearest_images.hpp"

#include <algorithm>
#include <cctype>
#include <tuple>

#include "base/accents.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "data/annotations/file_names.hpp"

namespace sidelight {
namespace {

/// As "val" is of "annotations/instances_val.json".
bool is_word_of(const std::string& word, const std::string& text) {
  const auto is_gap = [&](size_t at) {
    return at >= text.size() || std::isalnum(static_cast<unsigned char>(text[at])) == 0;
  };
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    if (is_gap(at - 1) && is_gap(at + word.size())) {
      return true;
    }
  }
  return false;
}

struct Nearest {
  /// Null if no image has the name.
  const std::string* image = nullptr;
  /// The length of the folder that it shares with the file, and how many of its own the file is named after.
  std::pair<size_t, int64_t> nearness;
  bool is_tied = false;
  bool is_stem_known = false;
};

class ImageIndex {
 public:
  explicit ImageIndex(const std::vector<std::string>& images) {
    paths_.reserve(images.size());
    for (const std::string& image : images) {
      const std::string& path = paths_.emplace_back(composed(image));
      entries_.emplace_back(without_extension(file_name_of(path)), path, &image);
    }
    std::ranges::sort(entries_);
  }

  Nearest find(const std::string& file, std::string_view name) const {
    Nearest found;
    for (std::string_view folder = folder_of(file);; folder = folder_of(folder)) {
      find_below(folder.empty() ? "" : std::string(folder) + '/', file, name, found);
      if (found.image != nullptr || folder.empty()) {
        return found;
      }
    }
  }

 private:
  using Entry = std::tuple<std::string_view, std::string_view, const std::string*>;

  void find_below(const std::string& folder, const std::string& file, std::string_view name,
                  Nearest& found) const {
    const std::string_view stem = without_extension(file_name_of(name));
    const std::string ending = '/' + std::string(without_extension(name));
    const std::string file_words = lower_case(file);
    std::tuple<int64_t, bool, bool> best;
    for (auto entry = std::ranges::lower_bound(entries_, Entry{stem, folder, nullptr});
         entry != entries_.end() && std::get<0>(*entry) == stem && std::get<1>(*entry).starts_with(folder);
         ++entry) {
      found.is_stem_known = true;
      const std::string_view path = std::get<1>(*entry);
      const std::string bare = '/' + std::string(without_extension(path));
      if (!bare.ends_with(ending)) {
        continue;
      }
      const std::string_view start = path.substr(0, bare.size() - ending.size());
      const std::string_view further = start.substr(std::min(folder.size(), start.size()));
      const int64_t named =
          std::ranges::count_if(split(lower_case(further), '/'),
                                [&](const std::string& word) { return is_word_of(word, file_words); });
      const std::tuple merit{named, further.empty(), path.ends_with(name)};
      if (found.image == nullptr || merit > best) {
        found = {std::get<2>(*entry), {folder.size(), named}, false, true};
        best = merit;
      } else if (merit == best) {
        found.is_tied = true;
      }
    }
  }

  std::vector<std::string> paths_;
  std::vector<Entry> entries_;
};

}  // namespace

void name_nearest_images(std::vector<AnnotationFile>& files, const std::vector<std::string>& images) {
  const ImageIndex index(images);
  std::vector<std::pair<Annotation*, std::string>> renamed;
  for (AnnotationFile& file : files) {
    const std::string path = composed(file.path);
    std::vector<Nearest> found;
    found.reserve(file.annotations.size());
    std::pair<size_t, int64_t> nearest;
    for (const Annotation& annotation : file.annotations) {
      nearest = std::max(nearest, found.emplace_back(index.find(path, composed(annotation.frame))).nearness);
    }
    if (std::ranges::none_of(found, &Nearest::image) && std::ranges::any_of(found, &Nearest::is_stem_known)) {
      return;
    }
    for (size_t at = 0; at < found.size(); ++at) {
      Annotation& annotation = file.annotations[at];
      // Where a folder's own image has gone, its namesake in another folder must not get its boxes.
      const bool is_own = found[at].image != nullptr &&
                          (files.size() == 1 || found[at].nearness == nearest ||
                           (*found[at].image == annotation.frame && !folder_of(annotation.frame).empty()));
      if (is_own && found[at].is_tied) {
        return;
      }
      renamed.emplace_back(&annotation, is_own
                                            ? *found[at].image
                                            : (fs::path(folder_of(file.path)) / annotation.frame).string());
    }
  }
  for (auto& [annotation, name] : renamed) {
    annotation->frame = std::move(name);
  }
}

}  // namespace sidelight
