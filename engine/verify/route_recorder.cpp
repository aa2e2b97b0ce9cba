#include "verify/route_recorder.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"
#include "graph/op.hpp"
#include "verify/calls.hpp"

namespace sidelight {
namespace {

bool is_route_allowed(const Check& check, OpFamily family, Route::Kind kind) {
  using Kind = Route::Kind;
  const bool is_attention = family == OpFamily::attention;
  if (family == OpFamily::convolution || (is_attention && check.attention == AttentionRoute::fused)) {
    return kind == Kind::chosen || (kind == Kind::library && check.disabled.empty());
  }
  return is_attention && check.attention == AttentionRoute::unfused ? kind == Kind::only
                                                                    : kind != Kind::fallback;
}

}  // namespace

Kernel RouteRecorder::prepare(const OpCall& call) {
  Kernel kernel = ForwardingBackend::prepare(call);
  if (!kernel.route.name.empty()) {
    taken_.emplace_back(call, kernel.route);
  }
  return kernel;
}

std::string RouteRecorder::describe() const {
  std::set<std::string> routes;
  for (const auto& [call, route] : taken_) {
    routes.insert(call.op + " by " + route.name);
  }
  return join({routes.begin(), routes.end()}, "; ");
}

std::string RouteRecorder::wrong_route(const Check& check) const {
  for (const auto& [call, route] : taken_) {
    if (!is_route_allowed(check, family_of(call), route.kind)) {
      return fmt::format("{} took the wrong path", describe_call(call));
    }
  }
  return "";
}

}  // namespace sidelight
