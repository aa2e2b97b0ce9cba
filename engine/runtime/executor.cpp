#include "runtime/executor.hpp"

#include <algorithm>
#include <ranges>

#include "base/error.hpp"

namespace sidelight {

Executor::Executor(Plan plan, const StateStore& states)
    : plan_(std::move(plan)),
      arena_(plan_.backend().allocate(plan_.memory().arena_bytes)),
      constants_(plan_, states) {
  for (const auto& [name, use] : plan_.graph().states) {
    state_addresses_[name] = states.address(name, plan_.graph().types[use.before]);
    if (use.is_written()) {
      written_states_.push_back(&states.changes(name));
    }
  }
  add_node_launches();
  repeat_loops();
  add_state_copies();
  program_ = plan_.backend().record(launches_);
  // Checks and benchmarks use launches() without run().
  constants_.refresh();
}

void Executor::add_node_launches() {
  const std::vector<Node>& nodes = plan_.graph().nodes;
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (plan_.kernel(index) == nullptr) {
      continue;
    }
    Arguments arguments{.workspace = arena_.get() + plan_.memory().workspaces[index]};
    for (const ValueId input : nodes[index].inputs) {
      arguments.inputs.push_back(address(input));
    }
    for (const ValueId output : nodes[index].outputs) {
      arguments.outputs.push_back(address(output));
    }
    if (Launch launch{plan_.kernel(index), std::move(arguments)}; !constants_.bind(index, launch)) {
      launches_.push_back(std::move(launch));
      launched_nodes_.push_back(&nodes[index]);
    }
  }
}

void Executor::repeat_loops() {
  const auto launch_from = [&](size_t node) {
    return std::ranges::lower_bound(launched_nodes_, plan_.graph().nodes.data() + node) -
           launched_nodes_.begin();
  };
  std::vector<std::pair<ptrdiff_t, ptrdiff_t>> bodies;
  for (const Loop& loop : plan_.loops()) {
    bodies.emplace_back(launch_from(loop.first), launch_from(loop.end));
  }
  const auto repeat = [&](auto& list) {
    for (const auto& [first, end] : std::views::reverse(bodies)) {
      const std::vector body(list.begin() + first, list.begin() + end);
      for (int64_t turn = 1; turn < plan_.parts(); ++turn) {
        list.insert(list.begin() + first + turn * (end - first), body.begin(), body.end());
      }
    }
  };
  repeat(launches_);
  repeat(launched_nodes_);
}

void Executor::add_state_copies() {
  for (const auto& [name, use] : plan_.graph().states) {
    if (address(use.after) != address(use.before)) {
      const TensorType& type = plan_.graph().types[use.before];
      copy_kernels_.push_back(plan_.backend().prepare({.op = "copy", .inputs = {type}, .outputs = {type}}));
      launches_.push_back(
          {&copy_kernels_.back(), {.inputs = {address(use.after)}, .outputs = {address(use.before)}}});
    }
  }
}

std::byte* Executor::address(ValueId value) const {
  const Place& place = plan_.memory().values[value];
  return place.state.empty() ? arena_.get() + place.offset : state_addresses_.at(place.state);
}

HostTensor Executor::fetch(ValueId value) const {
  HostTensor tensor(plan_.graph().types[value]);
  plan_.backend().download(tensor.data(), address(value), tensor.type().bytes());
  return tensor;
}

void Executor::set_input(const std::string& name, const HostTensor& value) {
  const ValueId input = plan_.graph().inputs.at(name);
  const TensorType& type = plan_.graph().types[input];
  if (value.type() != type) {
    throw Error("the input '{}' is {} {}, not {} {}", name, name_of(type.dtype), format_shape(type.shape),
                name_of(value.type().dtype), format_shape(value.shape()));
  }
  plan_.backend().upload(address(input), value.data(), type.bytes());
}

void Executor::set_rows(const std::string& name, int64_t first, const HostTensor& rows, int64_t count) {
  const ValueId input = plan_.graph().inputs.at(name);
  const TensorType& type = plan_.graph().types[input];
  const size_t row_bytes = type.bytes() / type.shape[0];
  if (rows.type().dtype != type.dtype || rows.type().bytes() != row_bytes * rows.shape()[0] ||
      count > rows.shape()[0] || first + count > type.shape[0]) {
    throw Error("{} rows of {} do not fit the input '{}', {}, from row {} on", count,
                format_shape(rows.shape()), name, format_shape(type.shape), first);
  }
  plan_.backend().upload(address(input) + first * row_bytes, rows.data(), count * row_bytes);
}

PendingOutput Executor::output_later(const std::string& name) const {
  const ValueId value = plan_.graph().outputs.at(name);
  return {plan_.backend(), address(value), plan_.graph().types[value]};
}

void Executor::set_scalar(const std::string& name, double value) {
  if (const auto input = plan_.graph().inputs.find(name); input != plan_.graph().inputs.end()) {
    set_input(name, HostTensor(plan_.graph().types[input->second], {value}));
  }
}

void Executor::start_run() {
  constants_.refresh();
  for (uint64_t* changes : written_states_) {
    ++*changes;
  }
}

void Executor::run() {
  start_run();
  program_();
}

void Executor::run_checked() {
  start_run();
  for (size_t index = 0; index < launches_.size(); ++index) {
    plan_.backend().record({launches_[index]})();
    if (index >= launched_nodes_.size()) {
      continue;
    }
    const Node& node = *launched_nodes_[index];
    for (const ValueId output : node.outputs) {
      if (const HostTensor value = fetch(output); !value.is_finite()) {
        throw Diverged("the first value that is not finite comes from the op {} in {}, with the shape {}",
                       node.call.op, node.path, format_shape(value.shape()));
      }
    }
  }
}

}  // namespace sidelight
