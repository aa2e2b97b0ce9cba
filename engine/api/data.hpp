// Sets of images, apart from any run. The first two give their results to the Context's output.
#pragma once

#include "api/inputs.hpp"

namespace sidelight {

/// Into $SIDELIGHT_DATA. `mirror`, unless it is empty, is another address of the same files.
void get_named_set(const Context& context, const std::string& name, const std::string& mirror);
/// Here and below, the source's file is a manifest or the path of one set.
void pack_data(const Context& context, const ManifestSource& given, const Destination& out);

/// How many images have each class, size and so on. The empty text stands for none.
struct SetInspection {
  using Tally = std::map<std::string, int64_t>;

  std::string title;
  int64_t images = 0;
  Tally classes;
  Tally groups;
  Tally splits;
  Tally sizes;
  Tally depths;
  Tally channel_names;
  /// The reasons, by row.
  std::map<int64_t, std::string> unreadable;
};
/// Reads every image, and calls `use` as each set is done.
void inspect_data(const Context& context, const ManifestSource& given,
                  const std::function<void(const SetInspection&)>& use);

/// What the columns and rows of a preview show.
struct PreviewLegend {
  std::vector<std::string> columns;
  std::vector<std::string> rows;
};
/// Draws a manifest's main and side images with their augmented views.
PreviewLegend preview_data(const Context& context, const ManifestSource& manifest, const Destination& out);

std::vector<std::string> named_sets();

}  // namespace sidelight
