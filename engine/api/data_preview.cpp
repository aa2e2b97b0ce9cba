#include "api/data.hpp"
#include "api/detail/manifests.hpp"
#include "api/detail/outputs.hpp"
#include "api/detail/session.hpp"
#include "base/context.hpp"
#include "experiment/data_checks.hpp"
#include "report/preview.hpp"

namespace sidelight {

PreviewLegend preview_data(const Context& context, const ManifestSource& manifest, const Destination& out) {
  const ContextScope scope(context);
  const Session session(load(manifest), WeightsUse::if_available);
  const Experiment& experiment = session.experiment;
  claim_output(out, {"data preview", {".png"}, is_preview_file}, experiment);
  warn_of_each(check_data(experiment));
  const Preview preview = draw_preview(experiment, session.compute);
  write_preview(out.path, preview.sheet);

  std::vector<std::string> columns{"the image"};
  for (const ViewDeclaration& view : experiment.model.views()) {
    columns.insert(columns.end(), view.kind.count, view.name);
  }
  return {columns, preview.rows};
}

}  // namespace sidelight
