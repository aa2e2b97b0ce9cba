// The functions of the CUDA runtime that the backend calls. EMULATED_GPU may be "no driver", "old driver",
// "no device", "old card" or "T4"; otherwise there are EMULATED_GPUS H100s, or one.
#include <cuda_runtime_api.h>

#include <cstring>
#include <memory>
#include <string_view>

#include "fault.hpp"
#include "memory.hpp"
#include "stream.hpp"

using namespace sidelight::emulator;

struct CUevent_st {
  /// Null until it is recorded, and then waiting for it returns at once.
  Stream* stream = nullptr;
  int64_t position = 0;
};

struct CUgraph_st {
  std::vector<Task> tasks;
  size_t starts;
};

struct CUgraphExec_st {
  /// Launches that are still pending keep them.
  std::shared_ptr<const std::vector<Task>> tasks;
  int number;
};

namespace {

bool gpu_is(std::string_view state) {
  const char* chosen = std::getenv("EMULATED_GPU");
  return chosen != nullptr && chosen == state;
}

cudaError_t device_status() {
  if (gpu_is("no driver") || gpu_is("old driver")) {
    return cudaErrorInsufficientDriver;
  }
  return gpu_is("no device") ? cudaErrorNoDevice : cudaSuccess;
}

int device_count() {
  const char* count = std::getenv("EMULATED_GPUS");
  return count != nullptr ? std::stoi(count) : 1;
}

cudaError_t status_of_device(int device) {
  const bool exists = device >= 0 && device < device_count();
  return exists || device_status() != cudaSuccess ? device_status() : cudaErrorInvalidDevice;
}

struct Card {
  std::string_view name;
  int major;
  int minor;
};

int current_device = 0;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA's names are not in our style.

const char* cudaGetErrorName(cudaError_t error) {
  return error == cudaSuccess ? "cudaSuccess" : "cudaError";
}

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorIllegalAddress) {
    return "an illegal memory access was encountered";
  }
  return error == cudaSuccess ? "no error" : "an error of the emulated GPU";
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = gpu_is("no driver")    ? 0
             : gpu_is("old driver") ? CUDART_VERSION / 1000 * 1000 - 960
                                    : CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (device_status() == cudaSuccess) {
    *count = device_count();
  }
  return device_status();
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return device_status();
}

cudaError_t cudaSetDevice(int device) {
  current_device = device;
  return status_of_device(device);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (status_of_device(device) == cudaSuccess) {
    const Card card = gpu_is("old card") ? Card{"Emulated P100", 6, 0}
                      : gpu_is("T4")     ? Card{"Emulated T4", 7, 5}
                                         : Card{"Emulated H100", 9, 0};
    *properties = {};
    card.name.copy(properties->name, sizeof(properties->name));
    properties->major = card.major;
    properties->minor = card.minor;
    properties->totalGlobalMem = total_device_bytes();
  }
  return status_of_device(device);
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = free_device_bytes();
  *total = total_device_bytes();
  return device_status();
}

cudaError_t cudaMalloc(void** address, size_t bytes) {
  require_no_capture("cudaMalloc");
  *address = bytes == 0 ? nullptr : allocate_device(bytes);
  return bytes == 0 || *address != nullptr ? sticky_error() : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void* address) {
  require_no_capture("cudaFree");
  if (address != nullptr) {
    finish_all_streams();
    free_device(address);
  }
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned flags) {
  require_no_capture("cudaHostAlloc");
  require(flags == cudaHostAllocMapped, "only mapped pinned memory is emulated");
  *address = allocate_pinned(bytes);
  return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
  require(flags == 0 && is_pinned(bytes_at(on_host, 1)),
          "only pinned memory can be mapped, and with no flags");
  *on_device = on_host;
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* address) {
  require_no_capture("cudaFreeHost");
  if (address != nullptr) {
    finish_all_streams();
    free_pinned(address);
  }
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  require(flags == cudaStreamNonBlocking, "only non-blocking streams are emulated");
  *stream = reinterpret_cast<cudaStream_t>(new Stream);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  stream_of(stream).finish();
  delete &stream_of(stream);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  require_no_capture("cudaStreamSynchronize");
  stream_of(stream).finish();
  return sticky_error();
}

cudaError_t cudaDeviceSynchronize() {
  require_no_capture("cudaDeviceSynchronize");
  finish_all_streams();
  return sticky_error();
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t count, cudaMemcpyKind kind,
                            cudaStream_t handle) {
  Stream& stream = stream_of(handle);
  if (count == 0) {
    return cudaSuccess;
  }
  require(
      kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice,
      "that kind of copy is not emulated");
  const Bytes target = bytes_at(to, count);
  const Bytes source = bytes_at(from, count);
  require(!overlap(target, source), "a copy overlaps its source");
  bool is_pageable = false;
  for (const auto& [side, is_host] : {std::pair(target, kind == cudaMemcpyDeviceToHost),
                                      std::pair(source, kind == cudaMemcpyHostToDevice)}) {
    if (is_host) {
      require(device_allocation_at(side.data()).empty(), "the host's side of a copy is on the device");
      is_pageable = !is_pinned(side);
    } else {
      require_on_device(side, "one side of a copy");
    }
  }
  ++stream.starts;
  stream.enqueue([=] { std::memcpy(to, from, count); });
  // A copy with pageable memory may wait for the stream, so here it does.
  if (is_pageable) {
    require_no_capture("a copy with pageable memory");
    stream.finish();
  }
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  require_no_capture("recording an event for the host");
  *event = {&stream_of(stream), stream_of(stream).position()};
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  require_no_capture("cudaEventSynchronize");
  if (exists(event->stream)) {
    event->stream->run_until(event->position);
  }
  return sticky_error();
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  stream_of(stream).begin_capture();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = new CUgraph_st{stream_of(stream).end_capture(), stream_of(stream).starts};
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  require(flags == 0, "no flag of cudaGraphInstantiate is emulated");
  static int graphs = 0;
  ++live_graphs();
  *executable = new CUgraphExec_st{std::make_shared<const std::vector<Task>>(graph->tasks), ++graphs};
  return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  require(nodes == nullptr, "only the count of a graph's nodes is emulated");
  *count = graph->starts;
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  --live_graphs();
  delete executable;
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  require_no_capture("cudaGraphLaunch");
  log(fmt::format("launched graph {}", executable->number));
  stream_of(stream).enqueue([graph = *executable] {
    for (const Task& task : *graph.tasks) {
      task();
    }
    log(fmt::format("finished graph {}", graph.number));
  });
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
