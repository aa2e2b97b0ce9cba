#include "api/data.hpp"
#include "data/catalogue/download.hpp"
#include "data/catalogue/named_sets.hpp"

namespace sidelight {

void get_named_set(const Context& context, const std::string& name, const std::string& mirror) {
  const ContextScope scope(context);
  download_named_set(name, data_root(), mirror, [](const std::string& line) { say("{}", line); });
}

std::vector<std::string> named_sets() {
  return named_set_names();
}

}  // namespace sidelight
