#include "base/console.hpp"
#include "cli/commands.hpp"
#include "cli/new_images.hpp"
#include "report/embedding_files.hpp"

namespace sidelight {

void embed_command(const ImageArguments& given, const Destination& out, const DeviceArguments& device) {
  const NewImages source(given, device);
  const fs::path table = fs::path(out.path).replace_extension(".csv");
  const auto are_ours = [&](const fs::path& /*either*/) { return is_embedding(out.path, table); };
  claim_output(out, {"embed", {".npy"}, are_ours}, source.session.experiment);
  claim_output({table, out.is_forced}, {"embed", {}, are_ours}, source.session.experiment);
  const Encoded encoded = source.encode();
  write_embedding(out.path, table, encoded);
  say("Wrote {} rows of {} features to {}, and their names to {}", encoded.features.rows,
      encoded.features.columns, out.path.string(), table.string());
}

}  // namespace sidelight
