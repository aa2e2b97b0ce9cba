#include "verify/first_run.hpp"

#include <fstream>
#include <set>

#include "base/cache_folder.hpp"
#include "base/console.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "base/shared_library.hpp"
#include "host/manifest.hpp"
#include "runtime/split_rows.hpp"
#include "verify/call_check.hpp"
#include "verify/calls.hpp"

namespace sidelight {
namespace {

std::string hex(uint64_t hash) {
  return fmt::format("{:016x}", hash);
}

std::string key_of(const OpCall& call) {
  std::string text = call.op;
  for (const auto* types : {&call.inputs, &call.outputs}) {
    for (const TensorType& type : *types) {
      text += describe_type(type);
    }
    text += ';';
  }
  for (const auto& [name, value] : call.attributes) {
    text += name + '=' + format_value(value) + ';';
  }
  return hex(stable_hash(text));
}

/// The calls that have passed, as a file with a key on each line. Without the file they are checked again.
class PassedCalls {
 public:
  explicit PassedCalls(const Backend& backend) {
    const std::optional<fs::path> cache = cache_folder();
    if (!cache) {
      return;
    }
    uint64_t setting = stable_hash(backend.hardware());
    if (const fs::path kernels = library_folder() / "backends" / (backend.name() + ".so");
        fs::exists(kernels)) {
      setting = stable_hash(read_file(kernels), setting);
    }
    file_ = *cache / "checked" / hex(setting);
    std::ifstream lines(file_);
    for (std::string key; lines >> key;) {
      keys_.insert(key);
    }
  }

  bool contains(const OpCall& call) const { return keys_.contains(key_of(call)); }

  void add(const OpCall& call) const {
    std::error_code is_no_error;
    fs::create_directories(file_.parent_path(), is_no_error);
    std::ofstream(file_, std::ios::app) << key_of(call) + '\n';
  }

 private:
  fs::path file_;
  std::set<std::string> keys_;
};

/// Each rank checks by itself, and may have other calls to check than the others.
Plan without_shared_statistics(const Plan& plan) {
  Graph graph = plan.graph();
  for (Node& node : graph.nodes) {
    node.call.attributes.erase("ranks");
  }
  return {std::move(graph), plan.backend(), {.fuse = false}};
}

void check_new_calls(const Plan& plan) {
  const Backend& backend = plan.backend();
  const std::vector<Node>& nodes = plan.graph().nodes;
  const PassedCalls passed(backend);
  std::vector<size_t> due = distinct_nodes(plan);
  std::erase_if(
      due, [&](size_t node) { return is_collective(nodes[node].call) || passed.contains(nodes[node].call); });
  if (!due.empty()) {
    remark("Checking {} calls that are new to this GPU against the reference backend", due.size());
  }
  for (const size_t node : due) {
    if (!has_room_to_check(plan, node)) {
      remark("warning: there is no room to check {}", describe_call(nodes[node].call));
      continue;
    }
    if (const Finding finding = check_node(plan, node); !finding.passes()) {
      throw Error(
          "the {} backend computes wrongly on {}: {} differs from the reference by {:.2g}, where {:.2g} is "
          "allowed. Nothing was computed with it. `sidelight gpu-check` shows what else fails; try another "
          "train.precision, other versions of NVIDIA's libraries, or --device cpu",
          backend.name(), backend.hardware(), finding.place, finding.error, finding.bound);
    }
    passed.add(nodes[node].call);
  }
}

}  // namespace

void check_plan_once(const Plan& plan) {
  if (plan.backend().is_gpu()) {
    check_new_calls(plan.backend().ranks().count > 1 ? without_shared_statistics(plan) : plan);
  }
}

}  // namespace sidelight
