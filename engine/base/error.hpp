#pragma once

#include <fmt/format.h>

#include <iterator>
#include <stdexcept>
#include <string>

namespace sidelight {

/// Any failure that is not the user's doing. The program exits with status 1.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(render(format.get(), fmt::make_format_args(args...))) {}

 private:
  static std::string render(fmt::string_view format, fmt::format_args args) {
    std::string text;
    fmt::vformat_to(std::back_inserter(text), format, args);
    return text;
  }
};

/// The user's input is wrong. The message names the file, key or shape and what to change. Status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

/// Training gave a non-finite value. Status 3.
class Diverged : public Error {
 public:
  using Error::Error;
};

}  // namespace sidelight
