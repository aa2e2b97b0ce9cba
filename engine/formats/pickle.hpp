// Python's pickle format, read as plain data. Nothing that a pickle names is looked up or called.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace sidelight {

struct PickledValue {
  enum class Kind {
    /// Anything that says nothing about tensors, such as None or a float.
    other,
    integer,
    text,
    /// A list or a tuple.
    sequence,
    /// The items are keys and values in turn.
    dictionary,
    /// A class or function. The text is its name, without its module.
    name,
    /// What would have been called: the text is its name, and the items are the arguments.
    call,
    /// Something stored outside the pickle, which the items describe.
    reference
  };
  Kind kind = Kind::other;
  int64_t integer = 0;
  std::string_view text;
  /// Places in Pickle::values. They may form cycles.
  std::vector<size_t> items;
};

struct Pickle {
  std::vector<PickledValue> values;
  size_t root = 0;
};

/// Reads the pickle that `bytes` starts with, and leaves `bytes` at what follows it. The result points into
/// them. Throws InputError.
Pickle read_pickle(std::string_view& bytes);

}  // namespace sidelight
