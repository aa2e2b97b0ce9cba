// How an encoder reads the pretrained weights that a manifest names.
#pragma once

#include <sidelight/setup.hpp>

#include <optional>

namespace sl {

/// An encoder uses this in its constructor, before it declares its options. Afterwards the host requires one
/// tensor for each of its states, under that state's name, and none besides but heads such as `fc.*`. So an
/// encoder that never uses this class still loads its own files. Without `encoder.weights` there are no
/// tensors and no settings.
///
/// In a pattern, '*' stands for any text, and carries it to the '*' at the same place in the other patterns.
/// Each call sees the names as earlier calls left them.
class Weights {
 public:
  explicit Weights(const Setup& setup) : scope_(setup.scope()) {}

  void rename(const std::string& from, const std::string& to) const { join({from}, to); }
  /// Lays tensors of one shape end to end along their first axis. An empty pattern after the first stands for
  /// zeros.
  void join(const std::vector<std::string>& from, const std::string& to) const {
    std::vector<const char*> patterns;
    patterns.reserve(from.size());
    for (const std::string& pattern : from) {
      patterns.push_back(pattern.c_str());
    }
    detail::check(scope_.table->rename_weights(scope_, patterns.data(), patterns.size(), to.c_str()));
  }
  /// For tensors that are no part of the encoder, such as a classifier's.
  void ignore(const char* pattern) const {
    detail::check(scope_.table->rename_weights(scope_, &pattern, 1, nullptr));
  }
  /// Names the weight of the convolution that reads the images, which the host adapts to their channels.
  void set_stem(const char* name) const {
    detail::check(scope_.table->set_fact(scope_, "stem", detail::to_c(name)));
  }

  /// Empty if there is no such tensor.
  Shape shape(const std::string& name) const {
    sl_value value;
    detail::check(scope_.table->weight_shape(scope_, name.c_str(), &value));
    return detail::from_c(value).as<Shape>();
  }
  /// A dotted key of the model's config.json. A file that Sidelight wrote has "encoder.OPTION" instead.
  std::optional<Value> setting(const std::string& key) const {
    const sl_value* value = nullptr;
    detail::check(scope_.table->weights_setting(scope_, key.c_str(), &value));
    return value == nullptr ? std::nullopt : std::optional<Value>(detail::from_c(*value));
  }

  /// Makes `value` the option's default. The host refuses a manifest that gives another.
  void imply(const char* option, const Value& value) const {
    Setup(scope_).suggest("encoder", {{option, value}});
  }

 private:
  sl_scope scope_;
};

}  // namespace sl
