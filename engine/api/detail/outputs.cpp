#include "api/detail/outputs.hpp"

#include <algorithm>

#include "base/path_pattern.hpp"
#include "base/text.hpp"
#include "data/rows/row_files.hpp"
#include "formats/codecs.hpp"
#include "manifest/option_check.hpp"
#include "train/run_folder.hpp"

namespace sidelight {
namespace {

/// Where the file would lie. If it is a link, the link itself is what a new file replaces.
fs::path real_place(const fs::path& file) {
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(fs::absolute(file).parent_path(), error);
  return error ? fs::absolute(file) : folder / file.filename();
}

bool is_same_file(const fs::path& one, const fs::path& other) {
  std::error_code is_absent;
  return fs::equivalent(one, other, is_absent);
}

/// An empty file, such as one from mktemp, has nothing to lose.
bool is_foreign(const fs::path& file, const OutputKind& kind) {
  std::error_code error;
  return fs::exists(fs::symlink_status(file, error)) &&
         !(fs::is_regular_file(file, error) && (fs::is_empty(file) || kind.is_ours(file)));
}

void need_ending(const fs::path& file, const std::vector<std::string>& endings) {
  std::error_code error;
  if (fs::is_directory(file, error) ||
      (!endings.empty() && std::ranges::count(endings, file.extension().string()) == 0)) {
    throw InputError("{} must name a file{}{}", file.string(), endings.empty() ? "" : " that ends in ",
                     join(endings, " or "));
  }
}

/// Of any run, and not only of the one that is being read.
void refuse_file_of_run(const fs::path& file) {
  const fs::path place = real_place(file);
  const fs::path above = place.parent_path();
  for (const fs::path& folder : {above, above.parent_path().parent_path()}) {
    if (holds_run(folder) && RunFolder{folder}.needs(place)) {
      throw InputError("{} is one of a run's own files; choose another name", file.string());
    }
  }
}

[[noreturn]] void refuse_input(const fs::path& file, const std::string& key) {
  throw InputError("{} is an input ({}), which is never replaced; choose another --out", file.string(), key);
}

/// The manifest as it was read has each of its paths in full.
void refuse_named_input(const fs::path& file, bool is_someone_elses, const Settings& settings) {
  if (is_same_file(file, settings.manifest().name)) {
    refuse_input(file, "a manifest");
  }
  // Each key knows its file and line, which covers the files that the manifest extends.
  for (const auto& [key, entry] : settings.manifest().entries) {
    if (is_same_file(file, entry.origin.substr(0, entry.origin.rfind(':')))) {
      refuse_input(file, "a manifest");
    }
  }
  const fs::path place = real_place(file);
  for (const auto& [key, value] : settings.resolved()) {
    const std::optional<sl::Value> texts = convert_to_kind(value, SL_TEXTS);
    for (const fs::path named : texts ? texts->as<sl::Texts>().list() : std::vector<std::string>()) {
      // Not all that a folder holds is read, so our own earlier output there is taken not to be. A table
      // says which files of its `images` are.
      const bool is_in_folder =
          key == "encoder.weights" ? is_same_file(place.parent_path(), named)
                                   : is_someone_elses && name_of(key) != "images" && lies_below(place, named);
      if (named.is_absolute() && (is_in_folder || is_same_file(file, named))) {
        refuse_input(file, key);
      }
    }
  }
}

/// A table or a link can lead anywhere.
bool is_image_of(const fs::path& file, const DataSource& source) {
  std::shared_ptr<const Rows> rows;
  try {
    rows = source.rows();
  } catch (const InputError&) {
    return false;  // A run's sets need not be at hand.
  }
  const RowFiles files(rows);
  for (int64_t row = 0; row < files.size(); ++row) {
    const bool is_next_file = row == 0 || files.cell(column::path, row) != files.cell(column::path, row - 1);
    if (is_next_file && is_same_file(file, files.path(row))) {
      return true;
    }
  }
  return false;
}

bool would_be_listed(const fs::path& file, const fs::path& set) {
  fs::path place = real_place(file);
  if (!is_folder_or_pattern(set) || !is_matched_by(set, place)) {
    return false;
  }
  for (const fs::path root = root_of(set); lies_below(place, root) && place != root;
       place = place.parent_path()) {
    if (place.filename().native().starts_with('.') || holds_run(place)) {
      return false;
    }
  }
  return true;
}

}  // namespace

void claim_output(const Destination& out, const OutputKind& kind) {
  need_ending(out.path, kind.endings);
  refuse_file_of_run(out.path);
  if (!out.is_forced && is_foreign(out.path, kind)) {
    throw InputError("{} exists and was not written by `{}`; move it, write elsewhere, or give --force",
                     out.path.string(), kind.command);
  }
  create_folder(fs::absolute(out.path).parent_path());
}

void claim_output(const Destination& out, const OutputKind& kind, const Settings& settings,
                  const DataSets& data) {
  const fs::path& file = out.path;
  need_ending(file, kind.endings);
  const bool is_someone_elses = is_foreign(file, kind);
  if (std::error_code error; fs::exists(file, error)) {
    refuse_named_input(file, is_someone_elses, settings);
  }
  for (const std::string& name : data.names()) {
    const DataSource& source = data.source(name);
    if (source.path.empty() || !has_image_extension(file.native())) {
      continue;
    }
    if (would_be_listed(file, source.path)) {
      throw InputError("{} would become one of the images of data.{}; choose an --out outside {}",
                       file.string(), name, source.path.string());
    }
    if (is_someone_elses && out.is_forced && is_image_of(file, source)) {
      refuse_input(file, "data." + name);
    }
  }
  claim_output(out, kind);
}

}  // namespace sidelight
