// What the SDK's classes ask the host through. Plugins do not use it themselves.
#pragma once

#include <sidelight/tensor.hpp>

namespace sl::detail {

inline Value fact(sl_scope scope, const char* name) {
  sl_value value;
  check(scope.table->fact(scope, name, &value));
  return from_c(value);
}

inline Tensor draw(sl_scope scope, const char* distribution, const Shape& shape) {
  sl_tensor numbers;
  check(scope.table->draw(scope, distribution, to_c(shape), &numbers));
  return Tensor(numbers);
}

/// Named lists of tensors that pass between the host and a plugin.
class Frame {
 public:
  Frame(sl_scope scope, sl_frame* frame) : scope_(scope), frame_(frame) {}

  sl_scope scope() const { return scope_; }
  Tensors get(const std::string& name) const {
    sl_tensors tensors;
    check(scope_.table->get(frame_, name.c_str(), &tensors));
    return from_c(tensors);
  }
  void put(const std::string& name, const Tensors& tensors) const {
    check(scope_.table->put(frame_, name.c_str(), CTensors(tensors)));
  }

 private:
  sl_scope scope_;
  sl_frame* frame_;
};

}  // namespace sl::detail
