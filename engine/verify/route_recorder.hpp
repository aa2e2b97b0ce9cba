#pragma once

#include "runtime/forwarding_backend.hpp"
#include "verify/checks.hpp"

namespace sidelight {

/// Notes the route of each call that is prepared. Right numbers from a fallback would otherwise hide that the
/// library was never tested.
class RouteRecorder : public ForwardingBackend {
 public:
  using ForwardingBackend::ForwardingBackend;

  Kernel prepare(const OpCall& call) override;

  /// Such as "conv2d by cuDNN eng4_k2=1; matmul by cuBLASLt".
  std::string describe() const;
  /// The first call that took a route that the check does not allow, in words. Empty if there is none.
  std::string wrong_route(const Check& check) const;

 private:
  std::vector<std::pair<OpCall, Route>> taken_;
};

}  // namespace sidelight
