#pragma once

#include "experiment/views.hpp"

namespace sidelight {

/// The shapes that training holds its images and their components at. They are larger than `data.main.size`
/// where the files are, so that a small crop shows the file's detail and not enlarged pixels.
///
/// The files are looked at when a shape is first asked for, so a run can be used without its main set.
class ViewSources {
 public:
  /// Reads `views.source_scale`. The arguments must outlive it.
  ViewSources(Settings& settings, const DataSets& data, const std::optional<Components>& components,
              const std::vector<View>& views, int64_t batch_rows);

  /// The images are under "", and each component under its name.
  ImageShape at(const std::string& component) const { return shapes().at(component); }
  auto begin() const { return shapes().begin(); }
  auto end() const { return shapes().end(); }

  /// Those shapes over the ones at `data.main.size`, along each side.
  double scale() const;
  bool are_enlarged() const { return at("") != data_.shape(); }
  /// A set at the shape of the images.
  std::shared_ptr<const ImageSet> open(const std::string& set) const;

 private:
  const SourceShapes& shapes() const;
  double choose_scale() const;
  double scale_for_crops() const;
  double scale_of_files() const;

  const DataSets& data_;
  const std::optional<Components>& components_;
  const std::vector<View>& views_;
  int64_t batch_rows_;
  bool trains_;
  mutable std::optional<double> scale_;
  mutable SourceShapes shapes_;
};

/// The shapes of the images, which are `whole`, and of their components.
SourceShapes source_shapes(ImageShape whole, const std::optional<Components>& components);

}  // namespace sidelight
