// Stands in for the part of cudnn-frontend 1.23 that the backend uses, with the same names and defaults.
// A graph holds one operation.
#pragma once

#include <cudnn.h>

#include <array>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

namespace sidelight::emulator {
struct Attention;
struct Convolution;
struct Strided;
}  // namespace sidelight::emulator

namespace cudnn_frontend {

enum class DataType_t { NOT_SET, FLOAT, BFLOAT16 };
enum class ConvolutionMode_t { CONVOLUTION, CROSS_CORRELATION };
enum class HeurMode_t { A, FALLBACK };
enum class NumericalNote_t {
  TENSOR_CORE,
  DOWN_CONVERT_INPUTS,
  REDUCED_PRECISION_REDUCTION,
  FFT,
  NONDETERMINISTIC,
  WINOGRAD
};

struct [[nodiscard]] error_t {
  /// Empty if all is well.
  std::string err_msg;

  std::string get_message() { return err_msg; }
  bool is_good() const { return err_msg.empty(); }
  bool is_bad() const { return !is_good(); }
};

/// The emulator plans only for its own device.
struct DeviceProperties {
  error_t deserialize(const std::vector<uint8_t>& /*json*/) { return {"a described GPU is not emulated"}; }
};

namespace graph {

/// A field, and the setter that the frontend has for it.
#define SIDELIGHT_PROPERTY(Type, name, initial) \
  Type name = initial;                          \
  auto& set_##name(const Type& value) {         \
    this->name = value;                         \
    return *this;                               \
  }

struct Tensor_attributes {
  SIDELIGHT_PROPERTY(std::vector<int64_t>, dim, {})
  SIDELIGHT_PROPERTY(std::vector<int64_t>, stride, {})
  SIDELIGHT_PROPERTY(DataType_t, data_type, DataType_t::NOT_SET)
  SIDELIGHT_PROPERTY(int64_t, uid, 0)
  SIDELIGHT_PROPERTY(int64_t, alignment, 16)
  SIDELIGHT_PROPERTY(bool, output, false)
};

using Tensor = std::shared_ptr<Tensor_attributes>;

struct Conv_attributes {
  SIDELIGHT_PROPERTY(ConvolutionMode_t, convolution_mode, ConvolutionMode_t::CROSS_CORRELATION)
  SIDELIGHT_PROPERTY(std::vector<int64_t>, padding, {})
  SIDELIGHT_PROPERTY(std::vector<int64_t>, stride, {})
  SIDELIGHT_PROPERTY(std::vector<int64_t>, dilation, {})
};
using Conv_fprop_attributes = Conv_attributes;
using Conv_dgrad_attributes = Conv_attributes;
using Conv_wgrad_attributes = Conv_attributes;

struct SDPA_attributes {
  SIDELIGHT_PROPERTY(float, attn_scale, 1)
  SIDELIGHT_PROPERTY(bool, generate_stats, false)
  SIDELIGHT_PROPERTY(bool, deterministic_algorithm, false)
};
using SDPA_backward_attributes = SDPA_attributes;

class Graph {
 public:
  SIDELIGHT_PROPERTY(DataType_t, io_data_type, DataType_t::NOT_SET)
  SIDELIGHT_PROPERTY(DataType_t, intermediate_data_type, DataType_t::NOT_SET)
  SIDELIGHT_PROPERTY(DataType_t, compute_data_type, DataType_t::NOT_SET)
  SIDELIGHT_PROPERTY(std::shared_ptr<const DeviceProperties>, device_properties, nullptr)
  SIDELIGHT_PROPERTY(int32_t, sm_version, -1)

  Tensor tensor(const Tensor_attributes& attributes) {
    return std::make_shared<Tensor_attributes>(attributes);
  }

  Tensor conv_fprop(const Tensor& x, const Tensor& w, const Conv_attributes& attributes);
  Tensor conv_dgrad(const Tensor& dy, const Tensor& w, const Conv_attributes& attributes);
  Tensor conv_wgrad(const Tensor& dy, const Tensor& x, const Conv_attributes& attributes);
  /// Returns O and the statistics.
  std::array<Tensor, 2> sdpa(const Tensor& q, const Tensor& k, const Tensor& v,
                             const SDPA_attributes& attributes);
  /// Returns dQ, dK and dV.
  std::array<Tensor, 3> sdpa_backward(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& o,
                                      const Tensor& d_o, const Tensor& stats,
                                      const SDPA_attributes& attributes);

  // The rest must be called in this order.
  error_t validate();
  error_t build_operation_graph(cudnnHandle_t handle = nullptr);
  error_t create_execution_plans(const std::vector<HeurMode_t>& modes);
  Graph& select_numeric_notes(const std::vector<NumericalNote_t>& notes);
  Graph& deselect_numeric_notes(const std::vector<NumericalNote_t>& notes);
  Graph& deselect_workspace_greater_than(int64_t bytes);
  Graph& deselect_engines(const std::vector<std::string>& names);
  error_t check_support();
  error_t build_plans();
  error_t get_plan_name(std::string& name) const;
  error_t get_workspace_size(int64_t& bytes) const;
  error_t execute(cudnnHandle_t handle, std::unordered_map<int64_t, void*>& addresses, void* workspace) const;

 private:
  enum class Operation { none, fprop, dgrad, wgrad, sdpa, sdpa_backward };
  enum class Stage { described, validated, lowered, listed, supported, built };

  void describe(Operation operation, std::vector<Tensor> inputs, int outputs);
  void advance(Stage from);
  bool is_attention() const {
    return operation_ == Operation::sdpa || operation_ == Operation::sdpa_backward;
  }
  /// What EMULATED_FAULTS plants in that engine for this operation, or nothing.
  std::string fault_of(int engine) const;
  bool allows(NumericalNote_t note) const;
  std::string obstacle_to_tensors() const;
  std::string obstacle_to_convolution() const;
  std::string obstacle_to_attention() const;

  /// These take the tensors in the order of `tensors_`.
  sidelight::emulator::Convolution as_convolution(
      const std::vector<sidelight::emulator::Strided>& tensors) const;
  sidelight::emulator::Attention as_attention(const std::vector<sidelight::emulator::Strided>& tensors) const;

  Operation operation_ = Operation::none;
  Stage stage_ = Stage::described;
  /// The inputs and then the outputs, in the order of the operation's signature.
  std::vector<Tensor> tensors_;
  size_t inputs_ = 0;
  Conv_attributes convolution_;
  SDPA_attributes attention_;
  std::vector<NumericalNote_t> deselected_;
  int64_t largest_workspace_ = INT64_MAX;
  std::vector<std::string> barred_;
  int engine_ = 0;
};

#undef SIDELIGHT_PROPERTY

}  // namespace graph
}  // namespace cudnn_frontend
