#include "graph/graph_table.hpp"

#include <memory>

#include "graph/autograd.hpp"
#include "graph/call_sites.hpp"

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
  lent = sl::detail::CTensors::with_gaps(tensors);
  return lent;
}

const sl_error* apply(sl_graph graph, const char* op, sl_tensors inputs, sl_attributes attributes,
                      sl_tensors* outputs) {
  void* const caller = __builtin_return_address(0);
  return guard([&] {
    Tracer& tracer = tracer_of(graph);
    const std::string path = tracer.path();
    tracer.set_path(path + CallSites::mark(op, tracer.author, caller));
    try {
      *outputs = lend(tracer.apply(op, from_c(inputs), from_c(attributes)));
    } catch (const InputError& fault) {
      tracer.set_path(path);
      throw InputError("{}", CallSites::explain(fault.what()));
    }
    tracer.set_path(path);
  });
}

const sl_error* shape(sl_tensor tensor, sl_value* sizes) {
  return guard([&] {
    const Shape& held = tracer_of(tensor.graph).type_of(Tensor(tensor)).shape;
    *sizes = {SL_INTEGERS, held.size(), held.data()};
  });
}

const sl_error* gradients(sl_tensor scalar, sl_tensors inputs, sl_tensors* results) {
  return guard(
      [&] { *results = lend(differentiate(tracer_of(scalar.graph), Tensor(scalar), from_c(inputs))); });
}

const sl_error* attach_gradient(sl_tensor value, sl_tensors inputs, sl_gradient_rule rule,
                                sl_attributes traits, sl_tensor* output) {
  return guard([&] {
    const std::shared_ptr<void> closure(rule.closure, rule.release);
    const auto call_rule = [closure, apply_rule = rule.apply](const Tensor& gradient) {
      sl_tensors shares;
      sl::detail::check(apply_rule(closure.get(), gradient.handle(), &shares));
      return from_c(shares);
    };
    Attributes unread = from_c(traits);
    const bool is_surrogate = unread.erase("surrogate") > 0;
    if (!unread.empty()) {
      throw InputError("it asks for a gradient with '{}', which needs a newer Sidelight",
                       unread.begin()->first);
    }
    Tracer& tracer = tracer_of(value.graph);
    *output = tracer.attach_gradient(Tensor(value), from_c(inputs), call_rule, is_surrogate).handle();
  });
}

constexpr sl_graph_table table{sizeof(sl_graph_table), apply, shape, gradients, attach_gradient};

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
