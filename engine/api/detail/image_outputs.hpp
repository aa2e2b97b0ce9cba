// A folder with files for each image of a set.
#pragma once

#include "api/detail/new_images.hpp"

namespace sidelight {

class ImageOutputs {
 public:
  /// Call it before the work. Refuses a folder that lies in a set, and two images of one name. Unless it is
  /// forced, it also refuses to replace a file that `command` did not write.
  ImageOutputs(const Destination& out, const char* command, const NewImages& images,
               const std::vector<std::string>& endings);

  /// Under the image's name, without its extension. Returns the path.
  fs::path write(int64_t index, const std::string& ending, std::string_view bytes) const;

 private:
  std::string stamp_of(const fs::path& file) const;

  fs::path folder_;
  /// Has the name and time of each file that the command has written there.
  fs::path list_;
  std::vector<std::string> stems_;
};

}  // namespace sidelight
