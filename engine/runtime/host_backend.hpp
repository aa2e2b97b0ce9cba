#pragma once

#include <map>

#include "runtime/backend.hpp"

namespace sidelight {

using KernelTable = std::map<std::string, std::function<Kernel(const OpCall&)>>;

/// The part of a backend that is the same for all that compute in the process's own memory.
class HostBackend : public Backend {
 public:
  explicit HostBackend(KernelTable kernels, const Ranks& ranks = one_rank());

  std::string hardware() const override;
  bool is_gpu() const override { return false; }
  const Ranks& ranks() const override { return ranks_; }
  bool has_kernel(const std::string& op) const override { return kernels_.contains(op); }
  Kernel prepare(const OpCall& call) override;
  size_t memory_bytes() const override;
  DeviceMemory allocate(size_t bytes) override;
  void upload(void* device, const void* host, size_t bytes) override;
  void download(void* host, const void* device, size_t bytes) override;
  std::function<void()> download_later(void* host, const void* device, size_t bytes) override;
  void finish() override {}
  std::function<void()> record(std::vector<Launch> launches) override;

 private:
  KernelTable kernels_;
  const Ranks& ranks_;
};

}  // namespace sidelight
