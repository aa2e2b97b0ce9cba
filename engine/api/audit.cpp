#include "eval/audit.hpp"

#include <algorithm>

#include "api/detail/outputs.hpp"
#include "api/detail/session.hpp"
#include "api/run.hpp"
#include "base/context.hpp"
#include "experiment/shortcuts.hpp"
#include "report/audit_files.hpp"
#include "report/text_tables.hpp"

namespace sidelight {

Audit audit(const Context& context, const Run& audited, bool is_forced) {
  const ContextScope scope(context);
  const RunFolder run{audited.folder()};
  constexpr int64_t most_main_images = 20'000;
  Session session(run.read_manifest(), WeightsUse::none);
  const DataSets& data = session.experiment.data;
  if (!data.has("side")) {
    throw InputError("{} has no side set to audit; train a run with a [data.side] table",
                     run.folder.string());
  }
  // The table vouches for the picture, which a set passes over even in its own folder.
  const OutputKind kind{"audit", {}, [&](const fs::path& /*either*/) { return is_audit_table(run.audit()); }};
  claim_output({run.audit(), is_forced}, kind, session.experiment);
  claim_output({run.audit_sheet(), is_forced}, kind);
  session.load_model(run);
  // The lens has been told that every side image is clean, and would hide those that are not.
  Plan plan = plan_plain_features(session.experiment, session.compute);
  check_plan_on_gpu(plan);
  Executor encoder(plan, session.states);
  const int threads = session.compute.threads;
  const Encoded main = encode_sample(encoder, data.unreadable("main"), most_main_images, threads);
  UnreadableImages& reader = data.unreadable("side");
  Encoded side{.features = extract_features(encoder, reader, threads)};
  side.images = reader.readable_part();
  if (const std::string summary = reader.summary(); !summary.empty()) {
    warn_of_each({summary});
  }

  const Numbers scores = likeness_to_main(main, side, session.compute);
  const Integers order = write_audit(run, side.images, scores);
  TextTable rows{{"image", "score"}};
  for (const int64_t index : std::span(order).first(std::min<size_t>(order.size(), 10))) {
    rows.push_back({side.images->name(index), fmt::format("{:.3f}", scores[index])});
  }
  return {.side_images = std::ssize(scores),
          .suspects = std::ranges::count_if(scores, [](double score) { return score > 0.5; }),
          .most_suspect = format_table(rows),
          .shortcuts = look_for_shortcuts(data, threads),
          .table = run.audit(),
          .sheet = run.audit_sheet()};
}

}  // namespace sidelight
