#include "base/console.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "data/png.hpp"
#include "experiment/data_checks.hpp"
#include "report/preview.hpp"

namespace sidelight {

void data_preview_command(const ManifestArguments& manifest, const fs::path& out,
                          const DeviceArguments& device) {
  need_output_file(out, {".png"});
  const Session session(manifest.load(), device, WeightsUse::if_available);
  const Experiment& experiment = session.experiment;
  print_warnings(check_data(experiment));
  const Preview preview = draw_preview(experiment, session.compute);
  create_folder(fs::absolute(out).parent_path());
  write_png(out, preview.sheet.shape, preview.sheet.pixels);

  std::vector<std::string> columns{"the image"};
  for (const ViewDeclaration& view : experiment.model.views()) {
    columns.insert(columns.end(), view.kind.count, view.name);
  }
  say("Wrote {}. Its columns are {}. Its rows, the side ones on blue:", out.string(), join(columns));
  for (const std::string& row : preview.rows) {
    say("  {}", row);
  }
}

}  // namespace sidelight
