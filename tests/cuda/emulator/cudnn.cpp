// The functions of cuDNN that the backend calls, and the stand-in for its frontend. Each operation has two
// engines. EMULATED_FAULTS plants faults in them: "fprop:wrong,sdpa:hang+sticky" has one in the first engine
// of fprop, and one in each of sdpa's.
#include <unistd.h>

#include <algorithm>
#include <set>

#include "attention.hpp"
#include "base/text.hpp"
#include "convolution.hpp"
#include "cudnn_frontend.h"
#include "fault.hpp"
#include "stream.hpp"

using namespace sidelight::emulator;

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  require_no_capture("cudnnCreate");
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  handle->stream = streamId;
  return CUDNN_STATUS_SUCCESS;
}

size_t cudnnGetVersion() {
  const char* version = std::getenv("EMULATED_CUDNN");
  return version != nullptr ? std::stoul(version) : std::max(CUDNN_VERSION, 91900);
}

const char* cudnnGetErrorString(cudnnStatus_t status) {
  return status == CUDNN_STATUS_SUCCESS ? "success" : "failure";
}

namespace cudnn_frontend::graph {
namespace {

constexpr int engines = 2;

/// What an engine asks for, and spoils. They differ, so that a plan which changes engines must make room.
int64_t workspace_of(int engine) {
  return 1000 + int64_t{30000} * engine;
}

std::string name_of_engine(int engine) {
  return fmt::format("eng{}_k2=1", engine);
}

Strided as_strided(const Tensor& tensor, const void* data = nullptr) {
  Strided result{data, tensor->data_type == DataType_t::BFLOAT16 ? Element::bf16 : Element::f32};
  std::ranges::copy(tensor->dim, result.sizes.begin());
  std::ranges::copy(tensor->stride, result.strides.begin());
  return result;
}

/// Tensors may interleave, as queries, keys and values do, but an output shares no first element.
void check_addresses(const std::vector<Strided>& tensors, size_t inputs, Bytes workspace) {
  require_on_device(workspace, "cuDNN's workspace");
  require(is_aligned(workspace.data(), 128), "cuDNN's workspace is not aligned to 128 bytes");
  for (size_t index = 0; index < tensors.size(); ++index) {
    const Strided& tensor = tensors[index];
    require_on_device(tensor.extent(), "a tensor of cuDNN");
    require(!overlap(tensor.extent(), workspace), "a tensor overlaps cuDNN's workspace");
    for (size_t earlier = 0; index >= inputs && earlier < index; ++earlier) {
      require(earlier < inputs ? !overlap(tensor.extent(), tensors[earlier].extent())
                               : tensor.data != tensors[earlier].data,
              "an output of cuDNN overlaps another tensor");
    }
  }
}

void commit_fault(const std::string& fault, const Strided& output) {
  if (fault == "wrong") {
    std::vector<float> values = output.read();
    std::ranges::reverse(values);
    output.write(values);
  } else if (fault == "sticky") {
    sticky_error() = cudaErrorIllegalAddress;
  }
  while (fault == "hang") {
    pause();
  }
}

}  // namespace

void Graph::describe(Operation operation, std::vector<Tensor> inputs, int outputs) {
  require(operation_ == Operation::none, "graphs of several operations are not emulated");
  operation_ = operation;
  tensors_ = std::move(inputs);
  inputs_ = tensors_.size();
  std::generate_n(std::back_inserter(tensors_), outputs, [this] { return tensor({}); });
}

Tensor Graph::conv_fprop(const Tensor& x, const Tensor& w, const Conv_attributes& attributes) {
  convolution_ = attributes;
  describe(Operation::fprop, {x, w}, 1);
  return tensors_.back();
}

Tensor Graph::conv_dgrad(const Tensor& dy, const Tensor& w, const Conv_attributes& attributes) {
  convolution_ = attributes;
  describe(Operation::dgrad, {dy, w}, 1);
  return tensors_.back();
}

Tensor Graph::conv_wgrad(const Tensor& dy, const Tensor& x, const Conv_attributes& attributes) {
  convolution_ = attributes;
  describe(Operation::wgrad, {dy, x}, 1);
  return tensors_.back();
}

std::array<Tensor, 2> Graph::sdpa(const Tensor& q, const Tensor& k, const Tensor& v,
                                  const SDPA_attributes& attributes) {
  require(attributes.generate_stats, "attention without statistics is not emulated");
  attention_ = attributes;
  describe(Operation::sdpa, {q, k, v}, 2);
  return {tensors_[3], tensors_[4]};
}

std::array<Tensor, 3> Graph::sdpa_backward(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& o,
                                           const Tensor& d_o, const Tensor& stats,
                                           const SDPA_attributes& attributes) {
  require(attributes.deterministic_algorithm, "attention's gradient would not repeat");
  attention_ = attributes;
  describe(Operation::sdpa_backward, {q, k, v, o, d_o, stats}, 3);
  return {tensors_[6], tensors_[7], tensors_[8]};
}

void Graph::advance(Stage from) {
  require(stage_ == from, "the stages of a cuDNN graph are out of order");
  stage_ = static_cast<Stage>(static_cast<int>(from) + 1);
}

std::string Graph::fault_of(int engine) const {
  constexpr std::array names{"", "fprop", "dgrad", "wgrad", "sdpa", "sdpa_backward"};
  const char* planted = std::getenv("EMULATED_FAULTS");
  for (const std::string& entry : sidelight::split(planted != nullptr ? planted : "", ',')) {
    const std::vector<std::string> parts = sidelight::split(entry, ':');
    const std::vector<std::string> faults = sidelight::split(parts.at(1), '+');
    if (parts[0] == names.at(static_cast<size_t>(operation_)) && engine < std::ssize(faults)) {
      return faults[engine];
    }
  }
  return "";
}

bool Graph::allows(NumericalNote_t note) const {
  return std::ranges::count(deselected_, note) == 0;
}

std::string Graph::obstacle_to_tensors() const {
  std::set<int64_t> uids;
  for (size_t index = 0; index < tensors_.size(); ++index) {
    const Tensor& tensor = tensors_[index];
    if (tensor->dim.size() != 4 || tensor->stride.size() != 4 || std::ranges::min(tensor->dim) < 1 ||
        std::ranges::min(tensor->stride) < 1 || !as_strided(tensor).is_injective()) {
      return "a tensor needs four positive sizes, and strides that keep its elements apart";
    }
    // The real library takes some such tensors, and then fails or computes wrongly.
    require(tensor->dim[0] <= 65535 && as_strided(tensor).count() <= INT32_MAX,
            "a tensor is too large for cuDNN");
    if (tensor->data_type == DataType_t::NOT_SET || !uids.insert(tensor->uid).second) {
      return "a tensor has no type, or shares its uid";
    }
    if (index >= inputs_ && !tensor->output) {
      return "a result is virtual, so nothing would store it";
    }
  }
  return compute_data_type == DataType_t::FLOAT ? "" : "only sums in float32 are emulated";
}

std::string Graph::obstacle_to_convolution() const {
  if (convolution_.padding.size() != 2 || convolution_.stride.size() != 2 ||
      convolution_.dilation.size() != 2) {
    return "padding, stride and dilation must each have two numbers";
  }
  if (convolution_.convolution_mode != ConvolutionMode_t::CROSS_CORRELATION) {
    return "flipped filters are not emulated";
  }
  if (tensors_[0]->data_type != tensors_[1]->data_type || tensors_[0]->data_type != tensors_[2]->data_type) {
    return "the tensors of a convolution differ in type";
  }
  const Convolution convolution =
      as_convolution({as_strided(tensors_[0]), as_strided(tensors_[1]), as_strided(tensors_[2])});
  return convolution.has_consistent_sizes() ? "" : "the sizes of a convolution do not agree";
}

std::string Graph::obstacle_to_attention() const {
  const bool is_backward = operation_ == Operation::sdpa_backward;
  const Tensor& stats = tensors_[is_backward ? 5 : 4];
  const auto [batch, heads, tokens, size] = as_strided(tensors_[0]).sizes;
  if (stats->data_type != DataType_t::FLOAT || stats->dim != std::vector<int64_t>{batch, heads, tokens, 1} ||
      stats->stride != std::vector<int64_t>{heads * tokens, tokens, 1, 1}) {
    return "the statistics must be dense float32, one for each query";
  }
  const std::vector<int64_t> by_key{batch, heads, tensors_[1]->dim[2], size};
  for (size_t index = 0; index < tensors_.size(); ++index) {
    const Tensor& tensor = tensors_[index];
    // The keys and the values, and their gradients, which come last.
    const bool is_by_key = index == 1 || index == 2 || index >= 7;
    if (tensor != stats && (tensor->data_type != DataType_t::BFLOAT16 || tensor->stride[3] != 1 ||
                            tensor->dim != (is_by_key ? by_key : tensors_[0]->dim))) {
      return "only attention in bf16, with heads of one size and a last stride of 1, is emulated";
    }
  }
  // Hopper takes 256, but the gradient on other cards does not.
  if (size % 8 != 0 || size > 128) {
    return "the head size must be a multiple of 8, up to 128";
  }
  if (is_backward && tokens == 1) {
    return "the gradient needs more than one token";
  }
  return intermediate_data_type == DataType_t::NOT_SET ? "the intermediate type is not set" : "";
}

error_t Graph::validate() {
  advance(Stage::described);
  for (const Tensor& tensor : tensors_) {
    if (tensor->data_type == DataType_t::NOT_SET) {
      tensor->data_type = io_data_type;
    }
  }
  if (std::string obstacle = obstacle_to_tensors(); !obstacle.empty()) {
    return {std::move(obstacle)};
  }
  return {is_attention() ? obstacle_to_attention() : obstacle_to_convolution()};
}

error_t Graph::build_operation_graph(cudnnHandle_t handle) {
  advance(Stage::validated);
  return {handle != nullptr ? "" : "there is no handle"};
}

error_t Graph::create_execution_plans(const std::vector<HeurMode_t>& modes) {
  advance(Stage::lowered);
  // The frontend's filter acts on the engines listed so far.
  deselected_.clear();
  return {modes.empty() ? "no heuristic was chosen" : ""};
}

Graph& Graph::select_numeric_notes(const std::vector<NumericalNote_t>& notes) {
  require(stage_ <= Stage::listed, "engines were selected after one was chosen");
  require(notes == std::vector{NumericalNote_t::TENSOR_CORE},
          "only tensor cores are emulated as a selection");
  return *this;
}

Graph& Graph::deselect_numeric_notes(const std::vector<NumericalNote_t>& notes) {
  require(stage_ <= Stage::listed, "engines were deselected after one was chosen");
  deselected_.insert(deselected_.end(), notes.begin(), notes.end());
  return *this;
}

Graph& Graph::deselect_workspace_greater_than(int64_t bytes) {
  largest_workspace_ = bytes;
  return *this;
}

Graph& Graph::deselect_engines(const std::vector<std::string>& names) {
  barred_ = names;
  return *this;
}

error_t Graph::check_support() {
  advance(Stage::listed);
  return {workspace_of(0) <= largest_workspace_ ? "" : "each engine needs more workspace"};
}

error_t Graph::build_plans() {
  require_no_capture("building a plan");
  advance(Stage::supported);
  const auto bars_it = [&](const std::string& part) {
    return name_of_engine(engine_).find(part) != std::string::npos;
  };
  while (engine_ < engines && (fault_of(engine_) == "unbuildable" || std::ranges::any_of(barred_, bars_it))) {
    ++engine_;
  }
  return {engine_ < engines ? "" : "no valid execution plans built"};
}

error_t Graph::get_plan_name(std::string& name) const {
  name = name_of_engine(engine_);
  return {stage_ == Stage::built ? "" : "no plan is built"};
}

error_t Graph::get_workspace_size(int64_t& bytes) const {
  bytes = workspace_of(engine_);
  return {stage_ == Stage::built ? "" : "no plan is built"};
}

Convolution Graph::as_convolution(const std::vector<Strided>& tensors) const {
  using Pass = Convolution::Pass;
  Convolution result =
      operation_ == Operation::fprop   ? Convolution{Pass::fprop, tensors[0], tensors[1], tensors[2]}
      : operation_ == Operation::dgrad ? Convolution{Pass::dgrad, tensors[2], tensors[1], tensors[0]}
                                       : Convolution{Pass::wgrad, tensors[1], tensors[2], tensors[0]};
  std::ranges::copy(convolution_.padding, result.padding.begin());
  std::ranges::copy(convolution_.stride, result.stride.begin());
  std::ranges::copy(convolution_.dilation, result.dilation.begin());
  result.uses_tf32 = allows(NumericalNote_t::TENSOR_CORE) || allows(NumericalNote_t::DOWN_CONVERT_INPUTS);
  result.sums_in_any_order = result.pass == Pass::wgrad && allows(NumericalNote_t::NONDETERMINISTIC);
  return result;
}

Attention Graph::as_attention(const std::vector<Strided>& tensors) const {
  Attention result{
      .q = tensors[0], .k = tensors[1], .v = tensors[2], .o = tensors[3], .scale = attention_.attn_scale};
  if (operation_ == Operation::sdpa) {
    result.stats = tensors[4];
  } else {
    std::tie(result.d_o, result.stats) = std::tie(tensors[4], tensors[5]);
    std::tie(result.d_q, result.d_k, result.d_v) = std::tie(tensors[6], tensors[7], tensors[8]);
  }
  return result;
}

error_t Graph::execute(cudnnHandle_t handle, std::unordered_map<int64_t, void*>& addresses,
                       void* workspace) const {
  require(stage_ == Stage::built && handle != nullptr, "a cuDNN graph needs a plan and a handle to run");
  std::vector<Strided> tensors;
  for (const Tensor& tensor : tensors_) {
    require(addresses.contains(tensor->uid), "the tensor with the uid {} has no address", tensor->uid);
    require(is_aligned(addresses[tensor->uid], tensor->alignment),
            "the tensor with the uid {} lacks its declared alignment", tensor->uid);
    tensors.push_back(as_strided(tensor, addresses[tensor->uid]));
  }
  const Bytes scratch = bytes_at(workspace, workspace_of(engine_));
  check_addresses(tensors, inputs_, scratch);

  Stream& stream = stream_of(handle->stream);
  const std::string fault = fault_of(engine_);
  if (fault == "failing" || (fault == "uncapturable" && stream.is_capturing())) {
    return {"a planted failure"};
  }
  stream.enqueue([scratch] { spoil(scratch); });
  if (is_attention()) {
    stream.launch(std::bind_front(operation_ == Operation::sdpa ? &Attention::forward : &Attention::backward,
                                  as_attention(tensors)));
  } else {
    stream.launch(std::bind_front(&Convolution::run, as_convolution(tensors)));
  }
  if (!fault.empty()) {
    stream.enqueue(std::bind_front(commit_fault, fault, tensors.back()));
  }
  return {};
}

}  // namespace cudnn_frontend::graph
