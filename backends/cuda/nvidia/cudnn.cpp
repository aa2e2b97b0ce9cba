// The only file that includes cudnn-frontend, which takes over a minute to compile.
#include "cuda/nvidia/cudnn.hpp"

// Its JSON writer is not used, and takes half of the time to compile this file.
#define CUDNN_FRONTEND_SKIP_JSON_LIB
#include <cudnn_frontend.h>
#include <fmt/format.h>

#include <unordered_map>

#include "base/error.hpp"

namespace sidelight::cuda {
namespace {

namespace fe = cudnn_frontend;
using FrontendTensor = std::shared_ptr<fe::graph::Tensor_attributes>;

/// The oldest that plans have been built with. Up to 9.15, a captured attention gradient reads freed memory.
constexpr size_t oldest_version = 91000;
constexpr size_t oldest_for_attention = 91900;

/// What an engine must be like.
struct Demands {
  std::vector<fe::NumericalNote_t> unwanted;
  bool needs_tensor_cores = false;
  int64_t most_workspace = int64_t{1} << 30;
};

void check(cudnnStatus_t status, const char* action) {
  if (status != CUDNN_STATUS_SUCCESS) {
    throw Error("cuDNN failed to {}: {}", action, cudnnGetErrorString(status));
  }
}

FrontendTensor add_input(fe::graph::Graph& graph, Role role, const CudnnTensor& tensor) {
  return graph.tensor(fe::graph::Tensor_attributes()
                          .set_uid(static_cast<int64_t>(role))
                          .set_dim(tensor.sizes)
                          .set_stride(tensor.strides));
}

void mark_output(const FrontendTensor& made, Role role, const CudnnTensor& tensor) {
  made->set_output(true).set_uid(static_cast<int64_t>(role)).set_dim(tensor.sizes).set_stride(tensor.strides);
}

template <typename Attributes>
Attributes window_of(const Convolution& convolution) {
  Attributes attributes;
  attributes.set_convolution_mode(fe::ConvolutionMode_t::CROSS_CORRELATION)
      .set_padding({convolution.padding, convolution.padding})
      .set_stride({convolution.stride, convolution.stride})
      .set_dilation({1, 1});
  return attributes;
}

void describe(fe::graph::Graph& graph, const Convolution& convolution) {
  if (convolution.pass == Convolution::Pass::forward) {
    const FrontendTensor x = add_input(graph, Role::x, convolution.x);
    const FrontendTensor weight = add_input(graph, Role::weight, convolution.weight);
    mark_output(graph.conv_fprop(x, weight, window_of<fe::graph::Conv_fprop_attributes>(convolution)),
                Role::y, convolution.y);
    return;
  }
  const FrontendTensor gradient = add_input(graph, Role::y, convolution.y);
  if (convolution.pass == Convolution::Pass::input_gradient) {
    const FrontendTensor weight = add_input(graph, Role::weight, convolution.weight);
    mark_output(graph.conv_dgrad(gradient, weight, window_of<fe::graph::Conv_dgrad_attributes>(convolution)),
                Role::x, convolution.x);
  } else {
    const FrontendTensor x = add_input(graph, Role::x, convolution.x);
    mark_output(graph.conv_wgrad(gradient, x, window_of<fe::graph::Conv_wgrad_attributes>(convolution)),
                Role::weight, convolution.weight);
  }
}

void describe(fe::graph::Graph& graph, const Attention& attention) {
  const FrontendTensor queries = add_input(graph, Role::queries, attention.queries);
  const FrontendTensor keys = add_input(graph, Role::keys, attention.keys);
  const FrontendTensor values = add_input(graph, Role::values, attention.keys);
  if (!attention.is_backward) {
    const auto [context, log_sums] =
        graph.sdpa(queries, keys, values,
                   fe::graph::SDPA_attributes().set_generate_stats(true).set_attn_scale(attention.scale));
    mark_output(context, Role::context, attention.context);
    mark_output(log_sums, Role::log_sums, attention.log_sums);
    log_sums->set_data_type(fe::DataType_t::FLOAT);
    return;
  }
  const FrontendTensor context = add_input(graph, Role::context, attention.context);
  const FrontendTensor gradient = add_input(graph, Role::context_gradient, attention.context);
  const FrontendTensor log_sums = add_input(graph, Role::log_sums, attention.log_sums);
  log_sums->set_data_type(fe::DataType_t::FLOAT);
  const auto [of_queries, of_keys, of_values] =
      graph.sdpa_backward(queries, keys, values, context, gradient, log_sums,
                          fe::graph::SDPA_backward_attributes()
                              .set_attn_scale(attention.scale)
                              .set_deterministic_algorithm(true));
  mark_output(of_queries, Role::query_gradient, attention.queries);
  mark_output(of_keys, Role::key_gradient, attention.keys);
  mark_output(of_values, Role::value_gradient, attention.keys);
}

/// The frontend leaves out each engine whose name holds one of these.
std::vector<std::string> without_settings(const Engines& engines) {
  std::vector<std::string> stems;
  for (const std::string& engine : engines) {
    const size_t end = engine.find('_');
    stems.push_back(end == std::string::npos ? engine : engine.substr(0, end + 1));
  }
  return stems;
}

/// From the best to the least that will do. The heuristics sometimes rank a plain engine first.
std::vector<Demands> demands_for(const Convolution& convolution) {
  using Note = fe::NumericalNote_t;
  std::vector unwanted{Note::NONDETERMINISTIC, Note::REDUCED_PRECISION_REDUCTION, Note::WINOGRAD, Note::FFT};
  if (convolution.dtype == DType::f32) {
    unwanted.insert(unwanted.end(), {Note::TENSOR_CORE, Note::DOWN_CONVERT_INPUTS});
  }
  std::vector<Demands> attempts{{unwanted}, {.unwanted = unwanted, .most_workspace = INT64_MAX}};
  const bool is_grouped = convolution.weight.sizes[1] != convolution.x.sizes[1];
  if (convolution.dtype == DType::bf16 && !is_grouped) {
    attempts.insert(attempts.begin(),
                    {.unwanted = unwanted, .needs_tensor_cores = true, .most_workspace = int64_t{4} << 30});
  }
  return attempts;
}

}  // namespace

class Cudnn::Planner {
 public:
  explicit Planner(cudaStream_t stream) {
    if (cudnnGetVersion() < oldest_version) {
      throw InputError("the library is {}, but 9.10 or later is needed; put a newer one on LD_LIBRARY_PATH",
                       version());
    }
    cudnnHandle_t handle = nullptr;
    check(cudnnCreate(&handle), "start");
    handle_.reset(handle, cudnnDestroy);
    check(cudnnSetStream(handle, stream), "take a stream");
  }

  Planner(const std::string& device_properties, int architecture)
      : described_(std::make_shared<fe::DeviceProperties>()), architecture_(architecture) {
    auto status = described_->deserialize({device_properties.begin(), device_properties.end()});
    if (status.is_bad()) {
      throw Error("cuDNN cannot read the description of a GPU: {}", status.get_message());
    }
  }

  template <typename Problem>
  CudnnPlan plan(const Problem& problem, DType dtype, const std::vector<Demands>& attempts,
                 const Engines& barred, const std::string& title) const {
    std::string reason;
    for (const Demands& demands : attempts) {
      const std::shared_ptr<fe::graph::Graph> graph = new_graph(dtype);
      describe(*graph, problem);
      auto status = build(*graph, demands, barred);
      if (status.is_good()) {
        return runnable(graph, demands, title);
      }
      reason = status.get_message();
    }
    throw Error("cuDNN has no engine for {}: {}", title, reason);
  }

 private:
  std::shared_ptr<fe::graph::Graph> new_graph(DType dtype) const {
    auto graph = std::make_shared<fe::graph::Graph>();
    graph->set_io_data_type(dtype == DType::bf16 ? fe::DataType_t::BFLOAT16 : fe::DataType_t::FLOAT)
        .set_intermediate_data_type(fe::DataType_t::FLOAT)
        .set_compute_data_type(fe::DataType_t::FLOAT);
    if (described_) {
      graph->set_device_properties(described_).set_sm_version(architecture_);
    }
    return graph;
  }

  fe::error_t build(fe::graph::Graph& graph, const Demands& demands, const Engines& barred) const {
    auto status = graph.validate();
    if (status.is_good()) {
      status = described_ ? graph.build_operation_graph() : graph.build_operation_graph(handle_.get());
    }
    if (status.is_good()) {
      status = graph.create_execution_plans({fe::HeurMode_t::A, fe::HeurMode_t::FALLBACK});
    }
    if (status.is_good()) {
      if (demands.needs_tensor_cores) {
        graph.select_numeric_notes({fe::NumericalNote_t::TENSOR_CORE});
      }
      graph.deselect_numeric_notes(demands.unwanted).deselect_workspace_greater_than(demands.most_workspace);
      graph.deselect_engines(without_settings(barred));
      status = graph.check_support();
    }
    return status.is_good() ? graph.build_plans() : status;
  }

  CudnnPlan runnable(const std::shared_ptr<fe::graph::Graph>& graph, const Demands& demands,
                     const std::string& title) const {
    int64_t workspace_bytes = 0;
    if (auto status = graph->get_workspace_size(workspace_bytes); status.is_bad()) {
      throw Error("cuDNN cannot tell the workspace of {}: {}", title, status.get_message());
    }
    std::string engine;
    if (auto status = graph->get_plan_name(engine); status.is_bad()) {
      throw Error("cuDNN cannot name the engine of {}: {}", title, status.get_message());
    }
    const auto run = [graph, title, handle = handle_](const std::map<Role, const void*>& tensors,
                                                      void* workspace) {
      std::unordered_map<int64_t, void*> by_uid;
      for (const auto& [role, address] : tensors) {
        by_uid[static_cast<int64_t>(role)] = const_cast<void*>(address);
      }
      if (auto status = graph->execute(handle.get(), by_uid, workspace); status.is_bad()) {
        throw Error("cuDNN failed to run {}: {}", title, status.get_message());
      }
    };
    return {run, static_cast<size_t>(workspace_bytes), demands.needs_tensor_cores, engine};
  }

  std::shared_ptr<cudnnContext> handle_;
  std::shared_ptr<fe::DeviceProperties> described_;
  int architecture_ = 0;
};

Cudnn::Cudnn(cudaStream_t stream) : planner_(std::make_shared<Planner>(stream)) {}

Cudnn::Cudnn(const std::string& device_properties, int architecture)
    : planner_(std::make_shared<Planner>(device_properties, architecture)) {}

std::string Cudnn::version() {
  const size_t version = cudnnGetVersion();
  return fmt::format("cuDNN {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

bool Cudnn::has_sound_attention() {
  return cudnnGetVersion() >= oldest_for_attention;
}

const CudnnPlan& Cudnn::plan(const Convolution& convolution, const Engines& barred) {
  const std::pair key(convolution, barred);
  if (!convolutions_.contains(key)) {
    constexpr std::array passes{"convolution", "input gradient of a convolution",
                                "weight gradient of a convolution"};
    const std::string title =
        fmt::format("the {} {} of {} with {}", name_of(convolution.dtype),
                    passes.at(static_cast<size_t>(convolution.pass)), format_shape(convolution.x.sizes),
                    format_shape(convolution.weight.sizes));
    convolutions_.emplace(
        key, planner_->plan(convolution, convolution.dtype, demands_for(convolution), barred, title));
  }
  return convolutions_.at(key);
}

const CudnnPlan& Cudnn::plan(const Attention& attention, const Engines& barred) {
  const std::pair key(attention, barred);
  if (!attentions_.contains(key)) {
    const std::string title =
        fmt::format("{} on {}", attention.is_backward ? "the gradient of attention" : "attention",
                    format_shape(attention.queries.sizes));
    // Determinism is asked for in the graph itself.
    attentions_.emplace(
        key, planner_->plan(attention, DType::bf16, {{.most_workspace = INT64_MAX}}, barred, title));
  }
  return attentions_.at(key);
}

}  // namespace sidelight::cuda
