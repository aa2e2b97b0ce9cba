#include "experiment/view_presets.hpp"

#include <sidelight/limits.hpp>

namespace sidelight {
namespace {

/// None of them turns jitter or blur on, so a method that does without those still does.
sl::Attributes keys_of_preset(const std::string& preset, ImageShape images) {
  const bool is_rgb = images.is_picture() && images.channels == 3;
  // In all three, colour is evidence, and no way is up.
  sl::Attributes keys{{"flip_vertical", 0.5}, {"quarter_turns", 0.75}, {"grayscale", 0.0}, {"solarize", 0.0}};
  if (preset == "histology") {
    keys.insert({{"stain", is_rgb ? 0.8 : 0.0}, {"jitter_strength", sl::Numbers{0.2, 0.2, 0.1, 0.02}}});
  } else if (preset == "endoscopy") {
    // The light varies much from frame to frame, but redness is a finding.
    keys.insert({{"rotate", 0.5}, {"jitter_strength", sl::Numbers{0.4, 0.4, 0.2, 0.02}}});
  } else {
    keys.insert({{"drop_channels", images.channels > 3 ? 0.5 : 0.0},
                 {"jitter_strength", sl::Numbers{0.3, 0.3, 0.2, 0.03}}});
  }
  return keys;
}

}  // namespace

void suggest_view_preset(Settings& settings, const ViewDeclaration& view, ImageShape images) {
  const auto preset =
      settings.get<std::string>("views.preset", "none", "Defaults for all views that suit a kind of image",
                                sl::one_of({"none", "histology", "endoscopy", "satellite"}));
  if (preset == "none") {
    return;
  }
  for (const auto& [name, value] : keys_of_preset(preset, images)) {
    settings.suggest(key_in(key_in("views", view.name), name), value);
  }
  // A method that chooses its crops has its reasons, such as small views beside large ones.
  if (settings.suggestion("views.crop_scale") == nullptr) {
    settings.suggest("views.crop_scale", sl::Numbers{0.3, 1});
  }
}

}  // namespace sidelight
