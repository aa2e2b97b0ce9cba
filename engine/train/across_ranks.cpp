#include "train/across_ranks.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <nlohmann/json.hpp>

#include <cstring>

#include "base/context.hpp"
#include "runtime/split_rows.hpp"
#include "train/same_data.hpp"

namespace sidelight {
namespace {

/// As CBOR, which also carries a file name that is not UTF-8.
nlohmann::json broadcast(const Ranks& ranks, const nlohmann::json& message, int from = 0) {
  std::string bytes;
  nlohmann::json::to_cbor(message, bytes);
  return nlohmann::json::from_cbor(ranks.broadcast(std::move(bytes), from));
}

std::string describe_collectives(const Plan& plan) {
  std::string text = plan.backend().name();
  for (const Node& node : plan.graph().nodes) {
    if (is_collective(node.call)) {
      text += fmt::format("\n{} {} {}", node.path, node.call.inputs.size(),
                          format_shape(node.call.inputs[0].shape));
    }
  }
  return text;
}

}  // namespace

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

void need_same_on_all_ranks(const Ranks& ranks, const std::string& difference, const std::string& text) {
  if (ranks.broadcast(text) != text) {
    throw InputError(
        "this rank has {} than rank 0; give every rank the same command, files and kind of device",
        difference);
  }
}

void need_same_run_on_all_ranks(const Experiment& experiment, const Plan& step,
                                const std::string& fingerprint, int threads) {
  const Ranks& ranks = step.backend().ranks();
  need_same_on_all_ranks(ranks, "another manifest", format_manifest(experiment.settings().resolved()));
  need_same_data_on_all_ranks(ranks, experiment, threads);
  need_same_on_all_ranks(ranks, "other images or labels in data.main or data.side", fingerprint);
  need_same_on_all_ranks(ranks, "another device or other plugins", describe_collectives(step));
  // The first waits here for a rank that refuses, and so writes nothing.
  ranks.any(false);
  if (const std::string own = step.backend().hardware(), first = ranks.broadcast(own); own != first) {
    remark(
        "warning: rank {} has {}, but rank 0 has {}. They round differently, so their copies of the weights "
        "can drift apart; ask for hosts of one kind",
        ranks.index, own, first);
  }
}

void share_start(const Ranks& ranks, StateStore& states, RunPosition& position) {
  if (ranks.count == 1) {
    return;
  }
  nlohmann::json types = nlohmann::json::object();
  for (const auto& [name, type] : states.types()) {
    types[name] = {type.dtype, type.shape};
  }
  const nlohmann::json start = broadcast(ranks, {{"step", position.step},
                                                 {"seconds", position.seconds},
                                                 {"earlier_updates", position.earlier_updates},
                                                 {"types", types}});
  position.step = start.at("step");
  position.seconds = start.at("seconds");
  position.earlier_updates = start.at("earlier_updates");
  for (const auto& [name, type] : start.at("types").items()) {
    const std::string bytes = ranks.broadcast(ranks.is_first() ? std::string(states.read(name).bytes()) : "");
    HostTensor value({type.at(0).get<DType>(), type.at(1).get<Shape>()});
    std::memcpy(value.data(), bytes.data(), bytes.size());
    states.write(name, value);
  }
}

void share_unreadable(const Ranks& ranks, UnreadableImages& images) {
  if (ranks.count == 1) {
    return;
  }
  const nlohmann::json own = images.reasons();
  std::map<int64_t, std::string> all;
  for (int rank = 0; rank < ranks.count; ++rank) {
    all.merge(broadcast(ranks, own, rank).get<std::map<int64_t, std::string>>());
  }
  for (const auto& [index, reason] : all) {
    images.attempt(index, [&] { throw InputError("{}", reason); });
  }
}

}  // namespace sidelight
