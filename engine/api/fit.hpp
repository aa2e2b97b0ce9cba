// A frozen encoder, the lens and a classifier, with no manifest.
#pragma once

#include "api/run.hpp"

namespace sidelight {

constexpr const char* usual_weights = "facebook/dinov2-small";

struct FitRequest {
  /// Each is a path or images from memory. Without side images, the lens is fitted on the others.
  ImageSource images;
  ImageSource side;
  std::string weights = usual_weights;
  Overrides overrides;
};

/// Its evaluation is `eval.fit`. Images without labels get none, and are ranked in Run::ranking_file()
/// instead.
Run fit(const Context& context, const FitRequest& request, const fs::path& out);

}  // namespace sidelight
