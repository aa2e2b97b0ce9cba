#include "eval/audit.hpp"

#include <algorithm>

#include "base/console.hpp"
#include "cli/commands.hpp"
#include "report/audit_files.hpp"
#include "report/text_tables.hpp"
#include "verify/first_run.hpp"

namespace sidelight {

void audit_command(const RunFolder& run, bool is_forced, const DeviceArguments& device) {
  constexpr int64_t most_main_images = 20'000;
  Session session(run.read_manifest(), device, WeightsUse::none);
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
  check_plan_once(plan);
  Executor encoder(plan, session.states);
  const int threads = session.compute.threads;
  const Encoded main = encode_sample(encoder, data.unreadable("main"), most_main_images, threads);
  UnreadableImages& reader = data.unreadable("side");
  Encoded side{.features = extract_features(encoder, reader, threads)};
  side.images = reader.readable_part();
  if (const std::string summary = reader.summary(); !summary.empty()) {
    print_warnings({summary});
  }

  const Numbers scores = likeness_to_main(main, side, session.compute);
  const Integers order = write_audit(run, side.images, scores);
  TextTable rows{{"image", "score"}};
  for (const int64_t index : std::span(order).first(std::min<size_t>(order.size(), 10))) {
    rows.push_back({side.images->name(index), fmt::format("{:.3f}", scores[index])});
  }
  say("{} of the {} side images look more like main images than like the other side images. The most "
      "suspect:\n\n{}\n",
      std::ranges::count_if(scores, [](double score) { return score > 0.5; }), scores.size(),
      format_table(rows));
  say("{} ranks them all, and {} shows the first hundred, ten to a row.\nTo leave some out, save their lines "
      "below the header in a file, and name that as data.side.exclude.",
      run.audit().string(), run.audit_sheet().string());
}

}  // namespace sidelight
