#include <nlohmann/json.hpp>

#include <algorithm>
#include <limits>

#include "api/detail/outputs.hpp"
#include "base/context.hpp"
#include "report/csv_table.hpp"
#include "runtime/load_backend.hpp"
#include "runtime/switches.hpp"
#include "verify/check_runner.hpp"
#include "verify/child_process.hpp"
#include "verify/commands/commands.hpp"

namespace sidelight {
namespace {

using CheckStatus = CheckResult::Status;

struct CheckedDevice {
  std::string hardware;
  bool has_bf16;
  bool is_gpu;
};

/// In a process of its own, since one that has opened a GPU cannot fork.
CheckedDevice ask_about(const std::string& name, unsigned most_seconds) {
  const auto describe = [&] {
    const std::unique_ptr<Backend> backend = load_backend(name, {});
    return fmt::format("{:d}{:d}{}", backend->computes_in(DType::bf16), backend->is_gpu(),
                       backend->hardware());
  };
  const std::string answer = ChildProcess(describe, most_seconds).result();
  return {answer.substr(2), answer[0] == '1', answer[1] == '1'};
}

std::vector<Check> choose_checks(const BackendCheckRequest& request, const CheckedDevice& device,
                                 int threads) {
  std::vector<Check> checks = op_checks();
  std::ranges::copy(step_checks(), std::back_inserter(checks));
  // The cpu backend is what those are compared with.
  if (device.is_gpu && !request.only_small) {
    std::ranges::copy(real_size_checks(request.filter, request.overrides, threads),
                      std::back_inserter(checks));
  } else if (!request.overrides.empty()) {
    throw InputError("--set changes the checks at real sizes, which run only on a GPU and without --small");
  }
  std::erase_if(checks, [&](const Check& check) {
    return check.name.find(request.filter) == std::string::npos ||
           (check.precision == DType::bf16 && !device.has_bf16) ||
           (!check.disabled.empty() && !device.is_gpu);
  });
  if (checks.empty()) {
    throw InputError(
        "no check of this backend has '{}' in its name; names are like 'op small relu, f32', "
        "'update adam, f32' and 'step NAME, bf16'",
        request.filter);
  }
  return checks;
}

void print_check_row(const std::string& name, const CheckResult& result) {
  const bool is_ok = result.status == CheckStatus::ok;
  const std::string figures =
      result.finding ? fmt::format("{:>7.1e}  {:>7.1e}", result.finding->error, result.finding->bound) : "";
  say("{:<4}  {:<16}  {}{}", is_ok ? "ok" : "FAIL", figures, name, is_ok ? "" : ": " + result.message);
  if (!is_ok && !result.routes.empty()) {
    say("{:<24}It ran {}", "", result.routes);
  }
}

nlohmann::ordered_json check_as_json(const std::string& name, const CheckResult& result) {
  constexpr std::array statuses{"not run", "ok", "failed"};
  nlohmann::ordered_json row{{"name", name},
                             {"status", statuses.at(static_cast<size_t>(result.status))},
                             {"error", nullptr},
                             {"bound", nullptr},
                             {"seconds", result.seconds},
                             {"path", result.routes},
                             {"message", result.message}};
  if (result.finding) {
    row["error"] = std::min(result.finding->error, std::numeric_limits<double>::max());
    row["bound"] = result.finding->bound;
    row["place"] = result.finding->place;
  }
  return row;
}

bool is_record_of_checks(const fs::path& file) {
  return file_starts_with(file, "{\n \"format\": 1,\n \"device\": ");
}

}  // namespace

void check_backend(const Context& context, const BackendCheckRequest& request) {
  const ContextScope scope(context);
  const bool writes_file = !request.record.path.empty();
  if (writes_file) {
    claim_output(request.record, {"gpu-check", {".json"}, is_record_of_checks});
  }
  const std::vector<std::string> disabled = disabled_switches();
  const CheckedDevice found = ask_about(context.device, 5 * request.check_seconds);
  const std::vector<Check> checks = choose_checks(request, found, context.threads);

  nlohmann::ordered_json record{{"format", 1},
                                {"device", context.device},
                                {"hardware", found.hardware},
                                {"disabled", disabled},
                                {"planned", checks.size()}};
  for (const Check& check : checks) {
    record["checks"].push_back(check_as_json(check.name, {}));
  }
  const auto save = [&] {
    if (writes_file) {
      write_file_atomically(request.record.path,
                            record.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
    }
  };
  save();

  say("Running {} checks of {} ({}){}", checks.size(), context.device, found.hardware,
      found.has_bf16 ? "" : "; it has no bf16");
  say("{:<4}  {:>7}  {:>7}  {}", "", "error", "bound", "check");
  size_t ended = 0;
  size_t failures = 0;
  run_checks(checks, context.device, context.threads, {request.check_seconds, request.total_seconds},
             [&](size_t index, const CheckResult& result) {
               ++ended;
               failures += result.status == CheckStatus::failed ? 1 : 0;
               print_check_row(checks[index].name, result);
               record["checks"][index] = check_as_json(checks[index].name, result);
               save();
             });
  const std::string unfinished =
      ended < checks.size() ? fmt::format(", and {} did not start in time", checks.size() - ended) : "";
  if (failures > 0) {
    throw Error("{} of {} checks failed{}", failures, checks.size(), unfinished);
  }
  say("{}{} checks passed{}.", unfinished.empty() ? "All " : "", ended, unfinished);
}

}  // namespace sidelight
