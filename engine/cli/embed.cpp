#include "base/console.hpp"
#include "cli/commands.hpp"
#include "cli/embed_manifest.hpp"
#include "report/embedding_files.hpp"
#include "verify/first_run.hpp"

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

void embed_command(const RunFolder& run, const std::string& images, const std::vector<std::string>& overrides,
                   const fs::path& out, const DeviceArguments& device) {
  if (out.extension() != ".npy" || fs::is_directory(out)) {
    throw InputError("--out {} must name a file that ends in .npy", out.string());
  }
  const fs::path table = fs::path(out).replace_extension(".csv");
  check_replaceable(table, out);
  const EmbedManifest given(run, images, overrides);
  Session session(given.manifest, device, WeightsUse::none);
  UnreadableImages& reader = session.experiment.data.unreadable(given.set);
  print_warnings(session.experiment.data.check(given.set));
  session.load_model(run);
  create_folder(fs::absolute(out).parent_path());

  const Plan plan = plan_features(session.experiment, session.compute);
  check_plan_once(plan);
  Executor encoder(plan, session.states);
  const Matrix features = extract_features(encoder, reader, session.compute.threads);
  if (const std::string summary = reader.summary(); !summary.empty()) {
    print_warnings({summary});
  }
  write_npy(out, features);
  write_image_table(table, *reader.readable_part());
  say("Wrote {} rows of {} features to {}, and their names to {}", features.rows, features.columns,
      out.string(), table.string());
}

}  // namespace sidelight
