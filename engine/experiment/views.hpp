#pragma once

#include "data/sampling/augmentation.hpp"
#include "experiment/components.hpp"
#include "graph/tracer.hpp"
#include "manifest/settings.hpp"
#include "plugin/view_declaration.hpp"

namespace sidelight {

/// One augmented copy of each image of a batch.
struct View : ViewSettings {
  /// Empty if it is made from the image itself.
  std::string component;
};

/// The shapes of what views are made from: the images under "", and each component under its name.
using SourceShapes = std::map<std::string, ImageShape>;

/// Reads each [views.NAME], whose keys may also be given once for all views under [views]. The second is made
/// from `positive`, unless that is null.
std::vector<View> read_views(Settings& settings, const std::vector<ViewDeclaration>& declared,
                             const SourceShapes& sources, const Component* positive);

/// The inputs of a graph that starts from source images: one batch of them and of each component, and the
/// draws for each view.
std::string images_input(const std::string& component = "");
std::string draws_input(size_t view);
TensorType images_type(int64_t rows, ImageShape shape);
TensorType draws_type(int64_t rows);

/// Augments and normalises the batch of source images.
Tensor trace_view(Tracer& tracer, const TensorType& images, size_t index, const View& view,
                  bool is_clipped = false);

}  // namespace sidelight
