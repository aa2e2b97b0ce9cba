#include "cli/commands.hpp"
#include "eval/features.hpp"
#include "experiment/data_checks.hpp"
#include "train/checkpoint.hpp"
#include "train/run_lock.hpp"
#include "verify/first_run.hpp"

namespace sidelight {

void eval_command(const RunFolder& run, const DeviceArguments& device) {
  Session session(run.read_manifest(), device);
  print_warnings(check_data(session.experiment));
  const RunPosition position = session.load_model(run);
  check_plan_once(plan_features(session.experiment, session.compute));
  // An unfinished run is only read, so it can be scored while it trains.
  std::optional<RunLock> lock;
  if (position.step == position.total_steps) {
    lock.emplace(run.folder);
    // `train` may have been killed between the last checkpoint and the encoder.
    if (!fs::exists(run.results())) {
      write_encoder(run.encoder(), session.experiment, session.states, position.step);
    }
  }
  print_results(session.evaluate_run(run, position));
}

}  // namespace sidelight
