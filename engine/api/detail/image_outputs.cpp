#include "api/detail/image_outputs.hpp"

#include <fstream>

#include "api/detail/outputs.hpp"
#include "formats/codecs.hpp"

namespace sidelight {
namespace {

/// A table's paths may be absolute or lead upwards, and must not lead out of the folder.
std::string stem_of(const std::string& name) {
  fs::path inside;
  for (const fs::path& part : fs::path(name).lexically_normal().relative_path()) {
    inside /= part == ".." ? "" : part;
  }
  return has_image_extension(inside.native()) ? inside.replace_extension() : inside;
}

}  // namespace

ImageOutputs::ImageOutputs(const Destination& out, const char* command, const NewImages& images,
                           const std::vector<std::string>& endings)
    : folder_(out.path), list_(folder_ / fmt::format(".sidelight-{}", command)) {
  const ImageSet& set = images.reader().set();
  std::map<std::string, int64_t> first_with;
  for (int64_t index = 0; index < set.size(); ++index) {
    stems_.push_back(stem_of(set.name(index)));
    if (const int64_t first = first_with.emplace(stems_.back(), index).first->second; first != index) {
      throw InputError("{} and {} would both be written as {}; rename one, or leave it out", set.name(first),
                       set.name(index), (folder_ / stems_.back()).string() + endings[0]);
    }
  }
  std::set<std::string> written;
  std::ifstream list(list_);
  for (std::string line; std::getline(list, line, '\0');) {
    written.insert(line);
  }
  const auto is_earlier_output = [&](const fs::path& file) { return written.contains(stamp_of(file)); };
  for (const std::string& stem : stems_) {
    for (const std::string& ending : endings) {
      if (const fs::path path = folder_ / (stem + ending);
          &stem == stems_.data() || fs::exists(fs::symlink_status(path))) {
        claim_output({path, out.is_forced}, {command, {}, is_earlier_output}, images.experiment());
      }
    }
  }
}

std::string ImageOutputs::stamp_of(const fs::path& file) const {
  return fmt::format("{} {}", fs::last_write_time(file).time_since_epoch().count(),
                     file.lexically_relative(folder_).string());
}

fs::path ImageOutputs::write(int64_t index, const std::string& ending, std::string_view bytes) const {
  const fs::path path = folder_ / (stems_[index] + ending);
  create_folder(path.parent_path());
  // A link is replaced, and not what it leads to.
  fs::remove(path);
  OutputFile(path, OutputFile::Mode::replace).write(bytes);
  OutputFile(list_, OutputFile::Mode::append).write(stamp_of(path) + '\0');
  return path;
}

}  // namespace sidelight
