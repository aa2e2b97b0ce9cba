#include "base/console.hpp"
#include "cli/commands.hpp"
#include "data/catalogue/download.hpp"
#include "data/catalogue/named_sets.hpp"

namespace sidelight {

void data_get_command(const std::string& name, const std::string& mirror) {
  download_named_set(name, data_root(), mirror, [](const std::string& line) { say("{}", line); });
}

}  // namespace sidelight
