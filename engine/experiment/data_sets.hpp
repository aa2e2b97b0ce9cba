#pragma once

#include "data/data_source.hpp"
#include "host/settings.hpp"

namespace sidelight {

/// The manifest's [data.*] tables. A set is opened when it is first needed, and all have one shape.
class DataSets {
 public:
  explicit DataSets(Settings& settings);

  ImageShape shape() const { return shape_; }
  /// True if the main set is absent and the manifest gives no size.
  bool is_size_assumed() const { return is_size_assumed_; }
  /// 0 without a side set.
  double side_ratio() const { return side_ratio_; }

  std::vector<std::string> names() const;
  bool has(const std::string& name) const { return sources_.contains(name); }
  const DataSource& source(const std::string& name) const { return sources_.at(name); }

  /// Throws MissingData or InputError, with the set's place in the manifest.
  std::shared_ptr<const ImageSet> open(const std::string& name) const { return open(name, shape_); }
  /// Null if the data are not on this machine.
  std::shared_ptr<const ImageSet> open_if_present(const std::string& name) const;

 private:
  std::shared_ptr<const ImageSet> open(const std::string& name, std::optional<ImageShape> shape) const;
  ImageShape natural_shape();
  void read_shape();

  Settings& settings_;
  std::map<std::string, DataSource> sources_;
  ImageShape shape_;
  bool is_size_assumed_ = false;
  double side_ratio_ = 0;
  mutable std::map<std::string, std::shared_ptr<const ImageSet>> opened_;
};

/// Reads a key that is one integer or [height, width].
sl::Integers read_size(Settings& settings, const std::string& key, ImageShape fallback,
                       const std::string& shared_table = "");

}  // namespace sidelight
