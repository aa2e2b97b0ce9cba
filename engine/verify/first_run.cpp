#include "verify/first_run.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "base/context.hpp"
#include "base/error.hpp"
#include "runtime/split_rows.hpp"
#include "verify/call_check.hpp"
#include "verify/calls.hpp"
#include "verify/checked_calls.hpp"

namespace sidelight {
namespace {

std::chrono::seconds patience_with_an_engine() {
  const char* text = std::getenv("SIDELIGHT_CHECK_SECONDS");
  char* end = nullptr;
  const int64_t seconds = text != nullptr ? std::strtoll(text, &end, 10) : 120;
  if (text != nullptr && (*end != 0 || seconds < 1 || seconds > INT32_MAX)) {
    throw InputError("SIDELIGHT_CHECK_SECONDS is '{}', but must be a whole number above 0", text);
  }
  return std::chrono::seconds(seconds);
}

/// Calls `alarm` on another thread, unless the returned one is destroyed in time.
std::jthread watch_for_hang(std::chrono::seconds patience, std::function<void()> alarm) {
  return std::jthread([patience, alarm = std::move(alarm)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, patience, [] { return false; });
    if (!stop.stop_requested()) {
      alarm();
    }
  });
}

bool still_works(Backend& backend) {
  try {
    backend.finish();
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Each rank checks by itself, and may have other calls to check than the others.
Plan without_shared_statistics(const Plan& plan) {
  Graph graph = plan.graph();
  for (Node& node : graph.nodes) {
    node.call.attributes.erase("ranks");
  }
  return {std::move(graph), plan.backend(), {.fuse = false}};
}

class FirstRunCheck {
 public:
  explicit FirstRunCheck(Backend& backend) : backend_(backend), known_(backend) {}

  void run(Plan& plan) {
    avoid_known_failures(plan);
    while (!check_new_calls(backend_.ranks().count > 1 ? without_shared_statistics(plan) : plan)) {
      plan.prepare_again();
    }
  }

 private:
  void avoid_known_failures(Plan& plan) {
    for (const auto& [op, route] : known_.failed()) {
      backend_.avoid(op, route);
      remark_once(
          fmt::format("Avoiding {} for {}, since it failed a check on this GPU; delete {} to try it again",
                      route, op, known_.file().string()));
    }
    if (!known_.failed().empty()) {
      plan.prepare_again();
    }
  }

  /// Returns false as soon as it has told the backend to avoid a route.
  bool check_new_calls(const Plan& plan) {
    const std::vector<Node>& nodes = plan.graph().nodes;
    std::vector<size_t> due = distinct_nodes(plan);
    std::erase_if(due, [&](size_t node) {
      return is_collective(nodes[node].call) || known_.has_passed(nodes[node].call, plan.kernel(node)->route);
    });
    if (!due.empty()) {
      remark("Checking {} calls that are new to this GPU against the reference backend", due.size());
    }
    for (const size_t node : due) {
      const OpCall& call = nodes[node].call;
      const Route& route = plan.kernel(node)->route;
      if (!has_room_to_check(plan, node)) {
        remark("warning: there is no room to check {}", describe_call(call));
        continue;
      }
      // A route that comes back after avoid() would be tried for ever.
      const bool can_be_avoided =
          route.kind == Route::Kind::library && !known_.failed().contains({call.op, route.name});
      const std::string fault = can_be_avoided ? fault_of_engine(plan, node) : fault_in_numbers(plan, node);
      if (fault.empty()) {
        known_.add_passed(call, route);
      } else if (can_be_avoided) {
        remark("warning: {} is not used, since {}. The next way is tried", route.name, fault);
        known_.add_failed(call.op, route);
        backend_.avoid(call.op, route.name);
        return false;
      } else {
        throw Error(
            "the {} backend computes wrongly on {}: {}. Nothing was computed with it. `sidelight gpu-check` "
            "shows what else fails; try another train.precision, other versions of NVIDIA's libraries, or "
            "--device cpu",
            backend_.name(), backend_.hardware(), fault);
      }
    }
    return true;
  }

  static std::string fault_in_numbers(const Plan& plan, size_t node) {
    const Finding finding = check_node(plan, node);
    return finding.passes() ? ""
                            : fmt::format("{} differs from the reference by {:.2g}, where {:.2g} is allowed",
                                          finding.place, finding.error, finding.bound);
  }

  std::string fault_of_engine(const Plan& plan, size_t node) {
    const std::chrono::seconds patience = patience_with_an_engine();
    const std::jthread watchdog = watch_for_hang(
        patience, in_current_scope([&] {
          give_up_the_gpu(plan, node, fmt::format("it did not end in {} seconds", patience.count()));
        }));
    try {
      return fault_in_numbers(plan, node);
    } catch (const OutOfDeviceMemory&) {
      throw;
    } catch (const Error& failure) {
      if (!still_works(backend_)) {
        give_up_the_gpu(plan, node, failure.what());
        throw Error("the GPU cannot be used again in this process; start a new one");
      }
      return failure.what();
    }
  }

  /// Nothing but a new process gets the GPU back after a hang or a fault in a kernel.
  void give_up_the_gpu(const Plan& plan, size_t index, const std::string& cause) {
    const Node& node = plan.graph().nodes[index];
    const Route& route = plan.kernel(index)->route;
    const std::string fault =
        fmt::format("{} has stopped the GPU at {}: {}", route.name, place_of(node), cause);
    const bool is_remembered = known_.add_failed(node.call.op, route);
    remark("warning: {}. {}", fault,
           is_remembered ? "From now on it is avoided"
                         : "Set SIDELIGHT_CACHE to a folder that can be written, and it is avoided");
    if (current_context().on_gpu_lost) {
      current_context().on_gpu_lost(is_remembered);
    }
  }

  Backend& backend_;
  CheckedCalls known_;
};

}  // namespace

void check_plan_once(Plan& plan) {
  FirstRunCheck(plan.backend()).run(plan);
}

}  // namespace sidelight
