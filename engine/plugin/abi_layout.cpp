// Pins ABI 1. A plugin that was built against it relies on every offset and signature here, so none may
// change: a table can only gain members after its last.
#include <sidelight/abi.h>

#include <type_traits>

namespace {

#define PIN(table, member, offset, ...)               \
  static_assert(offsetof(table, member) == (offset)); \
  static_assert(std::is_same_v<decltype(table::member), __VA_ARGS__>)

template <typename... Arguments>
using Call = const sl_error* (*)(Arguments...);
using Text = const char*;
using Release = void (*)(void*);

static_assert(SL_ABI_VERSION == 1);
static_assert(SL_FAILED == 1 && SL_REFUSED == 2);
static_assert(SL_FLAG == 0 && SL_INTEGER == 1 && SL_NUMBER == 2 && SL_TEXT == 3 && SL_INTEGERS == 4 &&
              SL_NUMBERS == 5 && SL_TEXTS == 6);
static_assert(SL_METHOD == 0 && SL_ENCODER == 1 && SL_REGULARIZER == 2);

// These are passed by value or lie in arrays, so they cannot even grow.
static_assert(sizeof(sl_error) == 16 && sizeof(sl_value) == 24 && sizeof(sl_attribute) == 32 &&
              sizeof(sl_attributes) == 16 && sizeof(sl_graph) == 16 && sizeof(sl_tensor) == 24 &&
              sizeof(sl_tensors) == 16 && sizeof(sl_scope) == 16 && sizeof(sl_schedule) == 24 &&
              sizeof(sl_gradient_rule) == 24);

PIN(sl_error, code, 0, int32_t);
PIN(sl_error, message, 8, Text);

PIN(sl_value, kind, 0, int32_t);
PIN(sl_value, count, 8, size_t);
PIN(sl_value, data, 16, const void*);

PIN(sl_attribute, name, 0, Text);
PIN(sl_attribute, value, 8, sl_value);

PIN(sl_attributes, items, 0, const sl_attribute*);
PIN(sl_attributes, count, 8, size_t);

PIN(sl_graph, table, 0, const sl_graph_table*);
PIN(sl_graph, serial, 8, uint64_t);

PIN(sl_tensor, graph, 0, sl_graph);
PIN(sl_tensor, id, 16, int64_t);

PIN(sl_tensors, items, 0, const sl_tensor*);
PIN(sl_tensors, count, 8, size_t);

PIN(sl_scope, table, 0, const sl_host_table*);
PIN(sl_scope, data, 8, sl_scope_data*);

PIN(sl_progress, size, 0, size_t);
PIN(sl_progress, step, 8, int64_t);
PIN(sl_progress, total_steps, 16, int64_t);
PIN(sl_progress, steps_per_epoch, 24, int64_t);

PIN(sl_schedule, closure, 0, void*);
PIN(sl_schedule, evaluate, 8, Call<void*, const sl_progress*, double*>);
PIN(sl_schedule, release, 16, Release);

PIN(sl_gradient_rule, closure, 0, void*);
PIN(sl_gradient_rule, apply, 8, Call<void*, sl_tensor, sl_tensors*>);
PIN(sl_gradient_rule, release, 16, Release);

PIN(sl_graph_table, size, 0, size_t);
PIN(sl_graph_table, apply, 8, Call<sl_graph, Text, sl_tensors, sl_attributes, sl_tensors*>);
PIN(sl_graph_table, shape, 16, Call<sl_tensor, sl_value*>);
PIN(sl_graph_table, gradients, 24, Call<sl_tensor, sl_tensors, sl_tensors*>);
PIN(sl_graph_table, attach_gradient, 32,
    Call<sl_tensor, sl_tensors, sl_gradient_rule, sl_attributes, sl_tensor*>);

PIN(sl_host_table, size, 0, size_t);
PIN(sl_host_table, fact, 8, Call<sl_scope, Text, sl_value*>);
PIN(sl_host_table, refuse, 16, Call<sl_scope, Text, Text>);
PIN(sl_host_table, child, 24, Call<sl_scope, Text, sl_scope*>);
PIN(sl_host_table, option, 32, Call<sl_scope, Text, sl_value, Text, sl_attributes, sl_value*>);
PIN(sl_host_table, suggest, 40, Call<sl_scope, Text, sl_value>);
PIN(sl_host_table, set_fact, 48, Call<sl_scope, Text, sl_value>);
PIN(sl_host_table, declare_state, 56, Call<sl_scope, Text, sl_attributes, int64_t*>);
PIN(sl_host_table, declare_schedule, 64, Call<sl_scope, Text, sl_schedule, int64_t*>);
PIN(sl_host_table, declare_view, 72, Call<sl_scope, Text, sl_attributes>);
PIN(sl_host_table, create_encoder, 80, Call<sl_scope, Text, sl_attributes, sl_scope*>);
PIN(sl_host_table, read_state, 88, Call<sl_scope, int64_t, sl_tensor*>);
PIN(sl_host_table, write_state, 96, Call<sl_scope, int64_t, sl_tensor>);
PIN(sl_host_table, read_schedule, 104, Call<sl_scope, int64_t, sl_tensor*>);
PIN(sl_host_table, enter_module, 112, Call<sl_scope>);
PIN(sl_host_table, leave_module, 120, Call<sl_scope, sl_tensor*>);
PIN(sl_host_table, create_frame, 128, Call<sl_scope, sl_frame**>);
PIN(sl_host_table, get, 136, Call<sl_frame*, Text, sl_tensors*>);
PIN(sl_host_table, put, 144, Call<sl_frame*, Text, sl_tensors>);
PIN(sl_host_table, call_encoder, 152, Call<sl_scope, sl_frame*>);
PIN(sl_host_table, add_loss, 160, Call<sl_scope, Text, sl_tensor>);
PIN(sl_host_table, add_metric, 168, Call<sl_scope, Text, sl_tensor>);
PIN(sl_host_table, add_own_loss, 176, Call<sl_scope, Text, sl_tensor>);
PIN(sl_host_table, declare_teacher, 184, Call<sl_scope, Text, const sl_scope*, size_t, int64_t, int64_t*>);
PIN(sl_host_table, enter_teacher, 192, Call<sl_scope, int64_t>);
PIN(sl_host_table, leave_teacher, 200, Call<sl_scope>);
PIN(sl_host_table, draw, 208, Call<sl_scope, Text, sl_value, sl_tensor*>);
PIN(sl_host_table, rename_weights, 216, Call<sl_scope, const Text*, size_t, Text>);
PIN(sl_host_table, weight_shape, 224, Call<sl_scope, Text, sl_value*>);
PIN(sl_host_table, weights_setting, 232, Call<sl_scope, Text, const sl_value**>);
PIN(sl_host_table, leave_module_with_input, 240, Call<sl_scope, sl_tensor, sl_tensor*>);

PIN(sl_plugin, size, 0, size_t);
PIN(sl_plugin, abi_version, 8, uint32_t);
PIN(sl_plugin, kind, 12, int32_t);
PIN(sl_plugin, name, 16, Text);
PIN(sl_plugin, create, 24, Call<sl_scope, void**>);
PIN(sl_plugin, trace, 32, Call<void*, sl_scope, sl_frame*>);
PIN(sl_plugin, destroy, 40, Release);
PIN(sl_plugin, after_update, 48, Call<void*>);

}  // namespace
