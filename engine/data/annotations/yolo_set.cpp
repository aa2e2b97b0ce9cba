#include "data/annotations/yolo_set.hpp"

#include <yaml-cpp/yaml.h>

#include <set>

#include "base/error.hpp"
#include "data/annotations/file_names.hpp"
#include "data/annotations/words.hpp"

namespace sidelight {
namespace {

using ClassNames = std::map<size_t, std::string>;

constexpr uintmax_t most_yaml_bytes = 4 << 20;

bool is_yaml_file(const fs::path& file) {
  const std::string extension = lower_case(file.extension().string());
  return extension == ".yaml" || extension == ".yml";
}

bool is_list_of_classes(const fs::path& file) {
  const std::string name = lower_case(file.filename().string());
  return name == "classes.txt" || name == "_darknet.labels" || name.ends_with(".names");
}

bool has_usual_name(const fs::path& file) {
  const std::string stem = lower_case(file.stem().string());
  return stem == "data" || stem == "dataset" || stem == "classes" || stem == "obj";
}

ClassNames names_in_lines(const fs::path& file) {
  const std::string text = read_annotation_text(file);
  ClassNames names;
  for (const std::string_view line : lines_of(trim(text))) {
    names.emplace(names.size(), trim(line));
  }
  return names;
}

ClassNames names_in_yaml(const YAML::Node& given, const fs::path& file) {
  if (!given.IsDefined() || given.IsNull()) {
    return {};
  }
  if (std::error_code error;
      given.IsScalar() && fs::is_regular_file(file.parent_path() / given.Scalar(), error)) {
    return names_in_lines(file.parent_path() / given.Scalar());
  }
  ClassNames names;
  bool is_valid = !given.IsScalar();
  for (const auto& entry : given) {
    const YAML::Node name = given.IsMap() ? entry.second : static_cast<const YAML::Node&>(entry);
    const int64_t number =
        given.IsMap() ? parse_integer(entry.first.Scalar()).value_or(-1) : std::ssize(names);
    is_valid = is_valid && number >= 0 && (name.IsScalar() || name.IsNull()) &&
               names.emplace(number, trim(name.as<std::string>())).second;
  }
  if (!is_valid) {
    throw InputError(
        "{}: `names` must be a list, a map from the classes' numbers, or a file with a name on each line",
        file.string());
  }
  return names;
}

/// One text, or those of a list.
std::vector<std::string> texts_in(const YAML::Node& given) {
  std::vector<std::string> texts;
  if (given.IsDefined() && given.IsScalar()) {
    texts.push_back(with_forward_slashes(given.Scalar()));
  } else if (given.IsDefined() && given.IsSequence()) {
    for (const YAML::Node& entry : given) {
      texts.push_back(with_forward_slashes(entry.Scalar()));
    }
  }
  return texts;
}

void add_parts(const YAML::Node& document, const fs::path& file, YoloFolder& set) {
  const fs::path here = file.parent_path();
  const std::vector<std::string> base = texts_in(document["path"]);
  for (const char* key : {"train", "val", "test"}) {
    for (const std::string& part : texts_in(document[key])) {
      set.description = file;
      // Roboflow writes "../train/images" for a folder beside the file.
      for (const fs::path& place : {here / part.substr(part.starts_with("../") ? 3 : 0),
                                    here / (base.empty() ? "" : base[0]) / part}) {
        if (std::error_code error; fs::is_directory(place, error)) {
          set.parts.push_back(fs::canonical(place));
          break;
        }
      }
    }
  }
}

/// What one file says.
struct Statement {
  fs::path file;
  YoloFolder set;
  /// The name of the folder that it says the set is in.
  std::string home;
};

/// Nothing for a YAML file of another purpose.
std::optional<Statement> read_yaml(const fs::path& file) {
  try {
    if (std::error_code error; fs::file_size(file, error) > most_yaml_bytes) {
      throw YAML::Exception(YAML::Mark::null_mark(), "it is larger than 4 MiB");
    }
    const YAML::Node document = YAML::Load(read_annotation_text(file));
    if (!document.IsMap() ||
        !(document["names"].IsDefined() || (document["nc"].IsDefined() && document["train"].IsDefined()))) {
      return std::nullopt;
    }
    Statement found{file, {.classes = names_in_yaml(document["names"], file)}};
    if (const YAML::Node shape = document["kpt_shape"]; shape.IsDefined() && !shape.IsNull()) {
      found.set.key_point_numbers = size_t{shape[0].as<uint16_t>()} * shape[1].as<uint16_t>();
    }
    add_parts(document, file, found.set);
    for (const std::string& base : texts_in(document["path"])) {
      found.home = (fs::path(base) / "").parent_path().filename();
    }
    return found;
  } catch (const YAML::Exception& error) {
    if (has_usual_name(file)) {
      throw InputError("{} cannot be read as YAML: {:.200}", file.string(), error.what());
    }
    return std::nullopt;
  }
}

/// Finds the files that apply to a folder of labels, and reads each once.
class Surroundings {
 public:
  Surroundings(const fs::path& folder, const std::vector<std::string>& files)
      : top_(folder.parent_path().parent_path()) {
    for (const std::string& file : files) {
      // Nearly all are labels, which need no closer look.
      if (!file.ends_with(".txt") || lower_case(file_name_of(file)) == "classes.txt") {
        consider(folder / file);
      }
    }
    std::error_code error;
    for (const fs::path& place : std::set{files.empty() ? folder : top_, folder.parent_path(), top_}) {
      for (const fs::directory_entry& entry : fs::directory_iterator(place, error)) {
        consider(entry.path());
      }
    }
  }

  YoloFolder of(const fs::path& folder) {
    const Statement* names = nullptr;
    const Statement* yaml = nullptr;
    for (fs::path place = folder; yaml == nullptr; place = place.parent_path()) {
      names = names != nullptr ? names : choose(place, folder, /*is_yaml=*/false);
      yaml = choose(place, folder, /*is_yaml=*/true);
      if (place == top_ || !place.has_relative_path()) {
        break;
      }
    }
    YoloFolder found = yaml != nullptr ? yaml->set : YoloFolder();
    if (names != nullptr) {
      found.classes = names->set.classes;
    }
    return found;
  }

 private:
  void consider(const fs::path& file) {
    if (std::error_code error; (is_yaml_file(file) || is_list_of_classes(file)) &&
                               !file.filename().native().starts_with('.') &&
                               fs::is_regular_file(file, error)) {
      files_[file.parent_path()].insert(file);
    }
  }

  const Statement* read(const fs::path& file) {
    if (!statements_.contains(file)) {
      statements_[file] = is_yaml_file(file) ? read_yaml(file) : Statement{file, {names_in_lines(file)}};
    }
    const std::optional<Statement>& statement = statements_[file];
    return statement ? &*statement : nullptr;
  }

  /// Of those in `place`: one with a usual name, or else one named after the set, or else any.
  const Statement* choose(const fs::path& place, const fs::path& folder, bool is_yaml) {
    std::map<int, std::vector<const Statement*>> by_rank;
    for (const fs::path& file : files_[place]) {
      if (const Statement* statement = is_yaml_file(file) == is_yaml ? read(file) : nullptr) {
        const bool names_set =
            std::ranges::count(folder, file.stem()) + std::ranges::count(folder, fs::path(statement->home)) >
            0;
        by_rank[has_usual_name(file) ? 0 : names_set ? 1 : 2].push_back(statement);
      }
    }
    if (by_rank.empty()) {
      return nullptr;
    }
    const std::vector<const Statement*>& best = by_rank.begin()->second;
    for (const Statement* other : best) {
      if (by_rank.begin()->first > 0 && other->set.classes != best[0]->set.classes) {
        throw InputError("{} and {} name different classes; rename the one for {} to {}",
                         best[0]->file.string(), other->file.string(), folder.string(),
                         is_yaml ? "data.yaml" : "classes.txt");
      }
    }
    return best[0];
  }

  fs::path top_;
  std::map<fs::path, std::set<fs::path>> files_;
  std::map<fs::path, std::optional<Statement>> statements_;
};

}  // namespace

YoloSet::YoloSet(const fs::path& folder, const std::vector<std::string>& files,
                 const std::vector<std::string>& labels) {
  Surroundings surroundings(folder, files);
  std::shared_ptr<const YoloFolder> last;
  for (const std::string& label : labels) {
    if (const std::string_view inside = folder_of(label); !by_folder_.contains(inside)) {
      YoloFolder found = surroundings.of(inside.empty() ? folder : folder / inside);
      last = last != nullptr && *last == found ? last : std::make_shared<YoloFolder>(std::move(found));
      by_folder_.emplace(inside, last);
    }
  }
}

const YoloFolder& YoloSet::around(std::string_view label_file) const {
  return *by_folder_.find(folder_of(label_file))->second;
}

std::vector<bool> YoloSet::covers(const fs::path& root, const std::vector<std::string>& images,
                                  const std::vector<std::string_view>& label_files) const {
  // A part without a single label, as a test set may be, has not been labelled at all.
  std::set<fs::path> labelled_parts;
  // These stand in where the YAML file's own folders are not to be found.
  std::set<std::string_view> labelled_folders;
  const auto place_of = [&](std::string_view folder) { return folder.empty() ? root : root / folder; };
  std::set<std::string_view> seen;
  for (size_t index = 0; index < images.size(); ++index) {
    const std::string_view folder = folder_of(images[index]);
    if (label_files[index].empty() || !seen.insert(folder).second) {
      continue;
    }
    const YoloFolder& set = around(label_files[index]);
    const fs::path place = place_of(folder);
    for (const fs::path& part : set.parts) {
      if (std::ranges::mismatch(part, place).in1 == part.end()) {
        labelled_parts.insert(part);
      }
    }
    if (!set.description.empty() && set.parts.empty()) {
      labelled_folders.insert(folder);
    }
  }
  std::vector<bool> covered(images.size());
  for (size_t index = 0; index < images.size(); ++index) {
    const std::string_view folder = folder_of(images[index]);
    if (index > 0 && folder == folder_of(images[index - 1])) {
      covered[index] = covered[index - 1];
      continue;
    }
    covered[index] = labelled_folders.contains(folder);
    for (fs::path place = place_of(folder); place.has_relative_path(); place = place.parent_path()) {
      covered[index] = covered[index] || labelled_parts.contains(place);
    }
  }
  return covered;
}

}  // namespace sidelight
