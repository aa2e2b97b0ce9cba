// The functions of Checks, which api/checks.hpp describes.
#pragma once

#include "api/checks.hpp"

namespace sidelight {

void bench(const Context& context, const BenchRequest& request);
void compare_benchmarks(const Context& context, const std::vector<fs::path>& files);
void check_backend(const Context& context, const BackendCheckRequest& request);
void check_plugin(const Context& context, const fs::path& file, const Overrides& overrides);
void list_plugins(const Context& context, const std::string& name);
void write_manifest_schema(const Context& context, bool as_markdown);

}  // namespace sidelight
