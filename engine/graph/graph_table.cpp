#include "graph/graph_table.hpp"

#include "graph/autograd.hpp"

namespace sidelight {
namespace {

using sl::detail::from_c;
using sl::detail::guard;

// Traces belong to one thread.
thread_local std::map<uint64_t, Tracer*> open_tracers;
thread_local uint64_t last_serial = 0;

Tracer& tracer_of(sl_graph graph) {
  const auto found = open_tracers.find(graph.serial);
  if (found == open_tracers.end()) {
    refuse_stale_tensor();
  }
  return *found->second;
}

sl_tensors lend(const Tensors& tensors) {
  thread_local sl::detail::CTensors lent;
  lent = sl::detail::CTensors(tensors);
  return lent;
}

const sl_error* apply(sl_graph graph, const char* op, sl_tensors inputs, sl_attributes attributes,
                      sl_tensors* outputs) {
  return guard([&] { *outputs = lend(tracer_of(graph).apply(op, from_c(inputs), from_c(attributes))); });
}

const sl_error* shape(sl_tensor tensor, sl_value* sizes) {
  return guard([&] {
    const Shape& held = tracer_of(tensor.graph).type_of(Tensor(tensor)).shape;
    *sizes = {SL_INTEGERS, held.size(), held.data()};
  });
}

const sl_error* gradients(sl_tensor scalar, sl_tensors inputs, sl_tensors* results) {
  return guard([&] {
    const Tensors with_respect_to = from_c(inputs);
    Tensors found = differentiate(tracer_of(scalar.graph), Tensor(scalar), with_respect_to);
    for (size_t index = 0; index < found.size(); ++index) {
      if (!found[index].defined()) {
        found[index] = full(Tensor(scalar), with_respect_to[index].shape(), 0);
      }
    }
    *results = lend(found);
  });
}

constexpr sl_graph_table table{sizeof(sl_graph_table), apply, shape, gradients};

}  // namespace

sl_graph open_graph_handle(Tracer& tracer) {
  open_tracers[++last_serial] = &tracer;
  return {&table, last_serial};
}

void close_graph_handle(sl_graph graph) {
  open_tracers.erase(graph.serial);
}

void refuse_stale_tensor() {
  throw InputError("a tensor from an earlier trace was used; keep what must outlive a step in Setup::state");
}

}  // namespace sidelight
