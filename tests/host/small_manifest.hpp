#pragma once

#include "manifest/manifest.hpp"
#include "support/scratch.hpp"

namespace sidelight::testing {

/// A ResNet-18 on batches of four absent 32x32 images, changed by KEY=VALUE overrides.
inline Manifest manifest_for(const std::string& method, const std::vector<std::string>& overrides) {
  const ScratchFolder scratch;
  const std::string text =
      "data.main = { path = 'absent', size = 32 }\nencoder.plugin = 'resnet'\ntrain.batch_size = 4\n";
  return load_manifest(scratch.write("m.toml", text + "method.plugin = '" + method + "'"), overrides);
}

}  // namespace sidelight::testing
