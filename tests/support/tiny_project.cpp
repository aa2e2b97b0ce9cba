#include "support/tiny_project.hpp"

#include <fmt/format.h>

#include "base/random.hpp"
#include "base/shared_library.hpp"
#include "formats/png.hpp"

namespace sidelight::testing {

TinyProject::TinyProject() : plugins_("SIDELIGHT_PLUGINS", (library_folder() / "test_plugins").string()) {
  for (int index = 0; index < 12; ++index) {
    for (const char* set : {"main", "test"}) {
      write_image(fmt::format("{}/dark/{:02}.png", set, index), 60);
      write_image(fmt::format("{}/light/{:02}.png", set, index), 190);
    }
    write_image(fmt::format("side/{:02}.png", index), 125);
  }
  write("tiny.toml", R"([data.main]
path = "main"

[data.side]
path = "side"
ratio = 0.25

[data.test]
path = "test"

[encoder]
plugin = "resnet"
stages = [1, 1]
width = 4
stem = "cifar"

[method]
plugin = "barlow_twins"
projector = [16, 16]

[optimiser]
name = "adamw"

[train]
epochs = 3
batch_size = 8

[eval.shade]
score = "test"
knn.neighbours = 5
)");
}

void TinyProject::write_image(const fs::path& inside, int level) const {
  constexpr ImageShape shape{8, 8, 3};
  Random random(level, inside.string());
  std::vector<uint8_t> pixels(shape.bytes());
  for (uint8_t& pixel : pixels) {
    pixel = static_cast<uint8_t>(level - 40 + random.below(80));
  }
  fs::create_directories((path() / inside).parent_path());
  write_png(path() / inside, shape, pixels);
}

}  // namespace sidelight::testing
