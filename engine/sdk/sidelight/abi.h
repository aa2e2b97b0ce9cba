/* The boundary between Sidelight and a plugin. Authors include plugin.hpp and never see this file.
 *
 * Tables start with their size and only grow at the end. What varies (ops, options, facts, inputs and
 * outputs) goes by name, so adding one leaves this file alone. Every call is made on the host's thread.
 * Whatever a call returns by pointer belongs to the callee and lasts until the next call to it. */
#ifndef SIDELIGHT_ABI_H
#define SIDELIGHT_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SL_ABI_VERSION 1
#define SL_ENTRY_POINT "sidelight_plugin"

enum {
  SL_FAILED = 1, /* the caller should add where it happened */
  SL_REFUSED = 2 /* the message is complete and addressed to the user */
};

/* Calls return NULL on success. */
typedef struct sl_error {
  int32_t code;
  const char* message;
} sl_error;

/* `data` holds `count` items: int64_t for flags and integers, double for numbers, char for text. A list
 * of texts is one text in which each ends with a zero byte. */
enum { SL_FLAG, SL_INTEGER, SL_NUMBER, SL_TEXT, SL_INTEGERS, SL_NUMBERS, SL_TEXTS };

typedef struct sl_value {
  int32_t kind;
  size_t count;
  const void* data;
} sl_value;

typedef struct sl_attribute {
  const char* name;
  sl_value value;
} sl_attribute;

typedef struct sl_attributes {
  const sl_attribute* items;
  size_t count;
} sl_attributes;

/* A graph is known by a serial number, so a tensor kept after its trace is refused, not dereferenced. */
typedef struct sl_graph {
  const struct sl_graph_table* table;
  uint64_t serial;
} sl_graph;

typedef struct sl_tensor {
  sl_graph graph;
  int64_t id;
} sl_tensor;

typedef struct sl_tensors {
  const sl_tensor* items;
  size_t count;
} sl_tensors;

/* Gives a gradient for each input from that of the output; one without a table for none. The host calls
 * `release` once, even when attaching the rule fails. */
typedef struct sl_gradient_rule {
  void* closure;
  const sl_error* (*apply)(void* closure, sl_tensor gradient, sl_tensors* gradients);
  void (*release)(void* closure);
} sl_gradient_rule;

typedef struct sl_graph_table {
  size_t size;
  const sl_error* (*apply)(sl_graph graph, const char* op, sl_tensors inputs, sl_attributes attributes,
                           sl_tensors* outputs);
  const sl_error* (*shape)(sl_tensor tensor, sl_value* shape);
  /* Where the scalar does not depend on an input, the gradient has no table. */
  const sl_error* (*gradients)(sl_tensor scalar, sl_tensors inputs, sl_tensors* gradients);
  const sl_error* (*attach_gradient)(sl_tensor value, sl_tensors inputs, sl_gradient_rule rule,
                                     sl_attributes traits, sl_tensor* output);
} sl_graph_table;

/* A place in the model's tree of modules. It lasts as long as the plugin's instance. */
typedef struct sl_scope {
  const struct sl_host_table* table;
  struct sl_scope_data* data;
} sl_scope;

/* Named lists of tensors, passed to a plugin's `trace` and filled in by it. It lasts for that trace. */
typedef struct sl_frame sl_frame;

typedef struct sl_progress {
  size_t size;
  int64_t step;
  int64_t total_steps;
  int64_t steps_per_epoch;
} sl_progress;

/* The host calls `release` once, even when the declaration fails. */
typedef struct sl_schedule {
  void* closure;
  const sl_error* (*evaluate)(void* closure, const sl_progress* progress, double* value);
  void (*release)(void* closure);
} sl_schedule;

typedef struct sl_host_table {
  size_t size;

  /* At any time. */
  const sl_error* (*fact)(sl_scope scope, const char* name, sl_value* value);
  const sl_error* (*refuse)(sl_scope scope, const char* option, const char* reason); /* always fails */

  /* While the plugin is created. */
  const sl_error* (*child)(sl_scope scope, const char* name, sl_scope* child);
  const sl_error* (*option)(sl_scope scope, const char* name, sl_value fallback, const char* help,
                            sl_attributes limits, sl_value* value);
  const sl_error* (*suggest)(sl_scope scope, const char* manifest_key, sl_value value);
  const sl_error* (*set_fact)(sl_scope scope, const char* name, sl_value value);
  const sl_error* (*declare_state)(sl_scope scope, const char* name, sl_attributes traits, int64_t* state);
  const sl_error* (*declare_schedule)(sl_scope scope, const char* name, sl_schedule schedule, int64_t* id);
  const sl_error* (*declare_view)(sl_scope scope, const char* name, sl_attributes traits);
  const sl_error* (*create_encoder)(sl_scope scope, const char* name, sl_attributes traits,
                                    sl_scope* encoder);

  /* While it is traced. */
  const sl_error* (*read_state)(sl_scope scope, int64_t state, sl_tensor* value);
  const sl_error* (*write_state)(sl_scope scope, int64_t state, sl_tensor value);
  const sl_error* (*read_schedule)(sl_scope scope, int64_t id, sl_tensor* value);
  const sl_error* (*enter_module)(sl_scope module);
  const sl_error* (*leave_module)(sl_scope module, sl_tensor* output); /* the host may replace it */
  const sl_error* (*create_frame)(sl_scope scope, sl_frame** frame);
  const sl_error* (*get)(sl_frame* frame, const char* name, sl_tensors* tensors); /* empty if absent */
  const sl_error* (*put)(sl_frame* frame, const char* name, sl_tensors tensors);
  const sl_error* (*call_encoder)(sl_scope encoder, sl_frame* frame);
  const sl_error* (*add_loss)(sl_scope scope, const char* name, sl_tensor scalar);
  const sl_error* (*add_metric)(sl_scope scope, const char* name, sl_tensor scalar);
  const sl_error* (*add_own_loss)(sl_scope module, const char* name, sl_tensor scalar);

  /* Teachers: declared while the plugin is created, and used while it is traced. */
  const sl_error* (*declare_teacher)(sl_scope scope, const char* name, const sl_scope* modules, size_t count,
                                     int64_t momentum_schedule, int64_t* teacher);
  const sl_error* (*enter_teacher)(sl_scope scope, int64_t teacher);
  const sl_error* (*leave_teacher)(sl_scope scope);

  /* While a training step is traced: numbers that the host draws anew for each step. */
  const sl_error* (*draw)(sl_scope scope, const char* distribution, sl_value shape, sl_tensor* numbers);

  /* Pretrained weights, while an encoder is created. A null `to` drops the tensors. */
  const sl_error* (*rename_weights)(sl_scope scope, const char* const* from, size_t count, const char* to);
  const sl_error* (*weight_shape)(sl_scope scope, const char* name, sl_value* shape); /* empty if absent */
  const sl_error* (*weights_setting)(sl_scope scope, const char* key, const sl_value** value); /* or null */

  /* As `leave_module`, but also shows the host what the module was given. */
  const sl_error* (*leave_module_with_input)(sl_scope module, sl_tensor input, sl_tensor* output);
} sl_host_table;

enum { SL_METHOD, SL_ENCODER, SL_REGULARIZER };

typedef struct sl_plugin {
  size_t size;
  uint32_t abi_version;
  int32_t kind;
  const char* name;
  const sl_error* (*create)(sl_scope scope, void** instance);
  const sl_error* (*trace)(void* instance, sl_scope scope, sl_frame* frame);
  void (*destroy)(void* instance);
  const sl_error* (*after_update)(void* instance);
} sl_plugin;

/* The type of the one function that a plugin exports, under the name SL_ENTRY_POINT. */
typedef const sl_plugin* sl_entry_point(void);

#ifdef __cplusplus
}
#endif

#endif
