// Errors and plain values, and how both cross the C boundary.
#pragma once

#include <sidelight/abi.h>

#include <cstdint>
#include <initializer_list>
#include <map>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace sl {

/// What a failed call to the host throws. A plugin need not catch it: the host reports it.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int32_t code = SL_FAILED)
      : std::runtime_error(message), code_(code) {}
  int32_t code() const { return code_; }

 private:
  int32_t code_;
};

using Integers = std::vector<int64_t>;
using Numbers = std::vector<double>;
using Shape = Integers;

/// A list of texts, none of which has a zero byte.
class Texts {
 public:
  Texts() = default;
  explicit Texts(const std::vector<std::string>& list) {
    for (const std::string& text : list) {
      joined_.append(text.c_str()).push_back('\0');
    }
  }
  /// From texts that each end with a zero byte.
  Texts(const char* joined, size_t bytes) : joined_(joined, bytes) {}

  std::vector<std::string> list() const {
    std::vector<std::string> texts;
    for (size_t start = 0; start < joined_.size(); start += texts.back().size() + 1) {
      texts.emplace_back(&joined_[start]);
    }
    return texts;
  }
  const std::string& joined() const { return joined_; }
  bool operator==(const Texts& other) const { return joined_ == other.joined_; }

 private:
  std::string joined_;
};

/// An option, an attribute of an op, or a fact.
class Value {
 public:
  /// In the order of the C interface's kinds.
  using Variant = std::variant<bool, int64_t, double, std::string, Integers, Numbers, Texts>;

  Value(bool flag) : variant_(flag) {}
  Value(int integer) : variant_(int64_t{integer}) {}
  Value(int64_t integer) : variant_(integer) {}
  Value(double number) : variant_(number) {}
  Value(const char* text) : variant_(std::string(text)) {}
  Value(std::string text) : variant_(std::move(text)) {}
  Value(Integers integers) : variant_(std::move(integers)) {}
  Value(Numbers numbers) : variant_(std::move(numbers)) {}
  Value(Texts texts) : variant_(std::move(texts)) {}
  /// A range, such as {0.2, 1.0}.
  template <typename Real, typename = std::enable_if_t<std::is_floating_point_v<Real>>>
  Value(Real low, double high) : variant_(Numbers{low, high}) {}

  int32_t kind() const { return static_cast<int32_t>(variant_.index()); }
  const Variant& variant() const { return variant_; }

  template <typename T>
  const T& as() const {
    if (const T* held = std::get_if<T>(&variant_)) {
      return *held;
    }
    throw Error("a value was read as a type that it does not have");
  }

  bool operator==(const Value& other) const { return variant_ == other.variant_; }

 private:
  Variant variant_;
};

using Attributes = std::map<std::string, Value>;

namespace detail {

inline void check(const sl_error* error) {
  if (error != nullptr) {
    throw Error(error->message, error->code);
  }
}

inline const sl_error* make_error(int32_t code, const char* text) {
  thread_local std::string message;
  thread_local sl_error error;
  message = text;
  error = {code, message.c_str()};
  return &error;
}

/// Runs `body` and turns an exception into a C error, because none may cross the boundary.
template <typename Body>
const sl_error* guard(Body&& body) {
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    return make_error(error.code(), error.what());
  } catch (const std::exception& error) {
    return make_error(SL_FAILED, error.what());
  } catch (...) {
    return make_error(SL_FAILED, "an exception that is not a std::exception was thrown");
  }
}

/// The result points into `value`.
inline sl_value to_c(const Value& value) {
  static constexpr int64_t flags[] = {0, 1};
  switch (value.kind()) {
    case SL_FLAG:
      return {SL_FLAG, 1, &flags[value.as<bool>() ? 1 : 0]};
    case SL_INTEGER:
      return {SL_INTEGER, 1, &value.as<int64_t>()};
    case SL_NUMBER:
      return {SL_NUMBER, 1, &value.as<double>()};
    case SL_TEXT:
      return {SL_TEXT, value.as<std::string>().size(), value.as<std::string>().data()};
    case SL_INTEGERS:
      return {SL_INTEGERS, value.as<Integers>().size(), value.as<Integers>().data()};
    case SL_TEXTS:
      return {SL_TEXTS, value.as<Texts>().joined().size(), value.as<Texts>().joined().data()};
    default:
      return {SL_NUMBERS, value.as<Numbers>().size(), value.as<Numbers>().data()};
  }
}

inline Value from_c(const sl_value& value) {
  const auto* integers = static_cast<const int64_t*>(value.data);
  const auto* numbers = static_cast<const double*>(value.data);
  switch (value.kind) {
    case SL_FLAG:
      return *integers != 0;
    case SL_INTEGER:
      return *integers;
    case SL_NUMBER:
      return *numbers;
    case SL_TEXT:
      return std::string(static_cast<const char*>(value.data), value.count);
    case SL_INTEGERS:
      return Integers(integers, integers + value.count);
    case SL_NUMBERS:
      return Numbers(numbers, numbers + value.count);
    case SL_TEXTS:
      return Texts(static_cast<const char*>(value.data), value.count);
    default:
      throw Error("a value is of a kind that this version of Sidelight does not know");
  }
}

inline Attributes from_c(sl_attributes attributes) {
  Attributes result;
  for (size_t i = 0; i < attributes.count; ++i) {
    result.emplace(attributes.items[i].name, from_c(attributes.items[i].value));
  }
  return result;
}

/// Attributes as the C interface takes them. It points into the attributes that it was made from.
class CAttributes {
 public:
  explicit CAttributes(const Attributes& attributes) {
    for (const auto& [name, value] : attributes) {
      items_.push_back({name.c_str(), to_c(value)});
    }
  }
  operator sl_attributes() const { return {items_.data(), items_.size()}; }

 private:
  std::vector<sl_attribute> items_;
};

}  // namespace detail
}  // namespace sl
