#include "export/portable_encoder.hpp"

#include "runtime/executor.hpp"

namespace sidelight {

EncoderChanges portable_changes(const Experiment& experiment, const Compute& compute,
                                const StateStore& states) {
  const View& view = experiment.views[0];
  Tracer tracer(compute.real);
  const Tensor images =
      tracer.input("images", Shape{1, view.height, view.width, experiment.data.shape().channels});
  std::vector<std::string> names;
  for (const auto& [name, tensors] :
       experiment.model.trace_encoder(tracer, images, Model::Mode::evaluation)) {
    if (name.starts_with("exported_")) {
      tracer.output(name, tensors.at(0));
      names.push_back(name);
    }
  }
  EncoderChanges changes;
  if (names.empty()) {
    return changes;
  }
  Executor executor({tracer.graph(), compute.backend, {.fuse = false}}, states);
  executor.run();
  for (const std::string& name : names) {
    const HostTensor value = executor.output(name);
    const std::string own_name = name.substr(name.find('.') + 1);
    if (name.starts_with("exported_state.")) {
      changes.states[own_name] = value;
    } else {
      const Numbers numbers = value.numbers();
      const Integers integers(numbers.begin(), numbers.end());
      changes.options.emplace(own_name, value.shape().empty() ? sl::Value(integers[0]) : sl::Value(integers));
    }
  }
  return changes;
}

}  // namespace sidelight
