#pragma once

#include "support/scratch.hpp"

namespace sidelight::testing {

/// A scratch folder with images in `main` and `test` (classes `dark` and `light`) and `side`, and a manifest
/// that trains on them in a moment: 3 epochs of 4 steps. The tests' own plugins can be loaded meanwhile.
class TinyProject : public ScratchFolder {
 public:
  TinyProject();

  fs::path manifest() const { return path() / "tiny.toml"; }
  /// Noise around one level, as an 8x8 PNG file.
  void write_image(const fs::path& inside, int level) const;

 private:
  ScopedVariable plugins_;
};

}  // namespace sidelight::testing
