#include "plugin/view_declaration.hpp"

#include "base/error.hpp"

namespace sidelight {

ViewDeclaration::ViewDeclaration(std::string view_name, const sl::Attributes& traits)
    : name(std::move(view_name)) {
  for (const auto& [trait, value] : traits) {
    if (trait == "count") {
      kind.count = value.as<int64_t>();
    } else if (trait == "scale") {
      kind.scale = value.as<double>();
    } else if (trait == "multiple") {
      kind.multiple = value.as<int64_t>();
    } else if (trait == "component") {
      kind.component = value.as<std::string>();
    } else {
      throw InputError("the view '{}' asks for '{}', which this version of Sidelight does not know", name,
                       trait);
    }
  }
  const bool has_scale = kind.scale > 0 && kind.scale <= 16;
  if (kind.count < 0 || kind.count > 256 || !has_scale || kind.multiple < 1) {
    throw InputError(
        "the view '{}' needs a count from 0 to 256, a scale above 0 and up to 16, and a multiple of at least "
        "1",
        name);
  }
}

}  // namespace sidelight
