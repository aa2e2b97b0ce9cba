#include "verify/oracle.hpp"

#include "runtime/executor.hpp"
#include "runtime/load_backend.hpp"

namespace sidelight {

Backend& reference_backend() {
  static const std::unique_ptr<Backend> backend = load_backend("reference", {});
  return *backend;
}

std::vector<HostTensor> on_reference(const OpCall& call, const std::vector<HostTensor>& inputs,
                                     const std::function<Tensors(Tracer&, const Tensors&)>& trace) {
  Tracer tracer(call.outputs[0].dtype == DType::f64 ? DType::f64 : DType::f32);
  const auto widened = [](DType dtype) { return dtype == DType::bf16 ? DType::f32 : dtype; };
  Tensors traced;
  for (const HostTensor& input : inputs) {
    traced.push_back(
        tracer.input(std::to_string(traced.size()), {widened(input.type().dtype), input.shape()}));
  }
  const Tensors results = trace(tracer, traced);
  for (size_t index = 0; index < results.size(); ++index) {
    tracer.output(std::to_string(index), results[index]);
  }

  const StateStore no_states(reference_backend());
  Executor executor(Plan(tracer.graph(), reference_backend(), {.fuse = false, .reuse_memory = false}),
                    no_states);
  for (size_t index = 0; index < inputs.size(); ++index) {
    executor.set_input(std::to_string(index),
                       inputs[index].converted_to(widened(inputs[index].type().dtype)));
  }
  executor.run();
  std::vector<HostTensor> outputs(results.size());
  for (size_t index = 0; index < results.size(); ++index) {
    outputs[index] = executor.output(std::to_string(index));
  }
  return outputs;
}

std::vector<HostTensor> expected_outputs(const OpCall& call, const std::vector<HostTensor>& inputs) {
  const OpDefinition& op = definition_of(call);
  if (!op.is_traced() && op.unfused == nullptr) {
    throw Error("the op {} cannot be checked, because its definition has no `unfused` rule", call.op);
  }
  return on_reference(call, inputs, [&](Tracer& tracer, const Tensors& x) {
    Tensors results = op.is_traced() ? tracer.apply(call.op, x, call.attributes) : op.unfused(x, call);
    results.resize(call.outputs.size());
    return results;
  });
}

}  // namespace sidelight
