#pragma once

#include "runtime/backend.hpp"

namespace sidelight {

/// The base of a backend that changes a little of what another does.
class ForwardingBackend : public Backend {
 public:
  explicit ForwardingBackend(std::unique_ptr<Backend> inner) : inner_(std::move(inner)) {}

  std::string name() const override { return inner_->name(); }
  std::string hardware() const override { return inner_->hardware(); }
  bool computes_in(DType dtype) const override { return inner_->computes_in(dtype); }
  bool takes_bf16(const OpCall& call) const override { return inner_->takes_bf16(call); }
  bool is_gpu() const override { return inner_->is_gpu(); }
  const Ranks& ranks() const override { return inner_->ranks(); }
  bool has_kernel(const std::string& op) const override { return inner_->has_kernel(op); }
  Kernel prepare(const OpCall& call) override { return inner_->prepare(call); }
  void avoid(const std::string& op, const std::string& route) override { inner_->avoid(op, route); }
  size_t memory_bytes() const override { return inner_->memory_bytes(); }
  DeviceMemory allocate(size_t bytes) override { return inner_->allocate(bytes); }
  void upload(void* device, const void* host, size_t bytes) override { inner_->upload(device, host, bytes); }
  void download(void* host, const void* device, size_t bytes) override {
    inner_->download(host, device, bytes);
  }
  std::function<void()> download_later(void* host, const void* device, size_t bytes) override {
    return inner_->download_later(host, device, bytes);
  }
  void finish() override { inner_->finish(); }
  std::function<void()> record(std::vector<Launch> launches) override {
    return inner_->record(std::move(launches));
  }
  size_t count_starts(const std::vector<Launch>& launches) override { return inner_->count_starts(launches); }

 private:
  std::unique_ptr<Backend> inner_;
};

}  // namespace sidelight
