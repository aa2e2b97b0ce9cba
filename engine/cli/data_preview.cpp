#include "base/console.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "experiment/data_checks.hpp"
#include "report/preview.hpp"

namespace sidelight {

void data_preview_command(const ManifestArguments& manifest, const Destination& out,
                          const DeviceArguments& device) {
  const Session session(manifest.load(), device, WeightsUse::if_available);
  const Experiment& experiment = session.experiment;
  claim_output(out, {"data preview", {".png"}, is_preview_file}, experiment);
  print_warnings(check_data(experiment));
  const Preview preview = draw_preview(experiment, session.compute);
  write_preview(out.path, preview.sheet);

  std::vector<std::string> columns{"the image"};
  for (const ViewDeclaration& view : experiment.model.views()) {
    columns.insert(columns.end(), view.kind.count, view.name);
  }
  say("Wrote {}. Its columns are {}. Its rows, the side ones on blue:", out.path.string(), join(columns));
  for (const std::string& row : preview.rows) {
    say("  {}", row);
  }
}

}  // namespace sidelight
