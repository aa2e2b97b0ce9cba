#pragma once

#include "data/rows/row_files.hpp"
#include "data/sets/image_set.hpp"

namespace sidelight {

/// Tells where each row of a set comes from, without opening a file.
class RowOrigins {
 public:
  explicit RowOrigins(std::shared_ptr<const Rows> rows);

  int64_t size() const { return files_.size(); }
  Origin operator[](int64_t row) const;

 private:
  RowFiles files_;
  fs::path real_root_;
};

}  // namespace sidelight
