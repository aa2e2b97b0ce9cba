#pragma once

#include <set>

#include "runtime/host_backend.hpp"
#include "support/computation.hpp"

namespace sidelight::testing {

/// The cpu backend, with a fault in the kernels whose op starts with a given name.
class FaultyBackend : public HostBackend {
 public:
  /// Runs the right kernel, and does something wrong before or after.
  using Fault = std::function<void(const OpCall&, const Arguments&, const Kernel& right)>;

  explicit FaultyBackend(std::string op = "none", Fault fault = {})
      : HostBackend({}), op_(std::move(op)), fault_(std::move(fault)) {}

  bool poses_as_gpu = false;
  std::string processor = "a test's processor";
  std::set<std::string> prepared_ops;
  int64_t programs = 0;

  std::string name() const override { return "faulty"; }
  std::string hardware() const override { return processor; }
  bool is_gpu() const override { return poses_as_gpu; }
  bool computes_in(DType dtype) const override { return cpu_.computes_in(dtype); }
  bool takes_bf16(const OpCall& call) const override { return cpu_.takes_bf16(call); }
  bool has_kernel(const std::string& op) const override { return cpu_.has_kernel(op); }

  Kernel prepare(const OpCall& call) override {
    prepared_ops.insert(call.op);
    Kernel right = cpu_.prepare(call);
    if (!call.op.starts_with(op_)) {
      return right;
    }
    return {[fault = fault_, call, right](const Arguments& arguments) { fault(call, arguments, right); },
            right.workspace_bytes};
  }

  std::function<void()> record(std::vector<Launch> launches) override {
    ++programs;
    return cpu_.record(std::move(launches));
  }

 private:
  Backend& cpu_ = backend_named("cpu");
  std::string op_;
  Fault fault_;
};

}  // namespace sidelight::testing
