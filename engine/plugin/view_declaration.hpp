#pragma once

#include <sidelight/setup.hpp>

namespace sidelight {

/// A view, as a method declared it.
struct ViewDeclaration {
  /// Reads the traits that are named after ViewKind's members.
  explicit ViewDeclaration(std::string view_name, const sl::Attributes& traits = {});

  std::string name;
  sl::ViewKind kind;
};

}  // namespace sidelight
