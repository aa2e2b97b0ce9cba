#include "support/scratch.hpp"

#include <catch2/catch_test_macros.hpp>

#include <cstdlib>
#include <fstream>

#include "base/error.hpp"

namespace sidelight::testing {
namespace {

void set_variable(const std::string& name, const std::optional<std::string>& value) {
  if (value) {
    setenv(name.c_str(), value->c_str(), 1);
  } else {
    unsetenv(name.c_str());
  }
}

}  // namespace

ScratchFolder::ScratchFolder() {
  std::string pattern = (fs::temp_directory_path() / "sidelight-test-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr) {
    throw Error("cannot create {}", pattern);
  }
  path_ = fs::canonical(pattern);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path ScratchFolder::write(const fs::path& inside, std::string_view content) const {
  fs::path file = path_ / inside;
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

ScopedVariable::ScopedVariable(std::string name, const std::optional<std::string>& value)
    : name_(std::move(name)) {
  if (const char* previous = std::getenv(name_.c_str())) {
    previous_ = previous;
  }
  set_variable(name_, value);
}

ScopedVariable::~ScopedVariable() {
  set_variable(name_, previous_);
}

fs::path real_data_or_skip(const fs::path& inside) {
  const char* root = std::getenv("SIDELIGHT_DATA");
  if (root == nullptr || !fs::exists(root / inside)) {
    SKIP("needs real data: set SIDELIGHT_DATA to a folder that holds " << inside.string());
  }
  return root / inside;
}

}  // namespace sidelight::testing
