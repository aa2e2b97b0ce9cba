#include "base/console.hpp"
#include "cli/commands.hpp"
#include "cli/new_images.hpp"
#include "report/embedding_files.hpp"

namespace sidelight {
namespace {

/// The user names only the .npy file, so a table of their own beside it must not be lost.
void check_replaceable(const fs::path& table, const fs::path& array) {
  if (fs::exists(table) && !(is_image_table(table) && fs::exists(array))) {
    throw InputError("{} exists and was not written by `embed`, which needs that name; choose another --out",
                     table.string());
  }
}

}  // namespace

void embed_command(const ImageArguments& given, const fs::path& out, const DeviceArguments& device) {
  need_output_file(out, {".npy"});
  const fs::path table = fs::path(out).replace_extension(".csv");
  check_replaceable(table, out);
  const NewImages source(given, device);
  create_folder(fs::absolute(out).parent_path());
  const auto [images, features] = source.encode();
  write_npy(out, features);
  write_image_table(table, *images);
  say("Wrote {} rows of {} features to {}, and their names to {}", features.rows, features.columns,
      out.string(), table.string());
}

}  // namespace sidelight
