#pragma once

#include <memory>

#include "data/sets/image_set.hpp"

namespace sidelight {

/// Behaves as another set, except where a subclass says otherwise.
class DerivedSet : public ImageSet {
 public:
  explicit DerivedSet(std::shared_ptr<const ImageSet> source) : source_(std::move(source)) {}

  int64_t size() const override { return source_->size(); }
  ImageShape shape() const override { return source_->shape(); }
  void read(int64_t index, std::span<uint8_t> pixels) const override { source_->read(index, pixels); }
  std::vector<uint8_t> gaps(int64_t index) const override { return source_->gaps(index); }
  std::string name(int64_t index) const override { return source_->name(index); }
  const std::vector<std::string>& classes() const override { return source_->classes(); }
  int64_t label(int64_t index) const override { return source_->label(index); }
  bool is_multi_label() const override { return source_->is_multi_label(); }
  std::vector<std::string> labels(int64_t index) const override { return source_->labels(index); }
  std::string id(int64_t index) const override { return source_->id(index); }
  std::string group(int64_t index) const override { return source_->group(index); }
  Origin origin(int64_t index) const override { return source_->origin(index); }
  ListedRow listed_row(int64_t index) const override { return source_->listed_row(index); }

 protected:
  const ImageSet& source() const { return *source_; }

 private:
  std::shared_ptr<const ImageSet> source_;
};

}  // namespace sidelight
