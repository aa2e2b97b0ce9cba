// What .npy, .npz and HDF5 files have in common.
#pragma once

#include <functional>
#include <memory>

#include "formats/number_type.hpp"

namespace sidelight {

/// A range along each axis.
struct ArrayBox {
  Integers starts;
  Integers lengths;

  bool operator==(const ArrayBox&) const = default;
};

/// The numbers of a box, in memory. Strides are in bytes.
struct ArrayPiece {
  ArrayBox box;
  const uint8_t* first = nullptr;
  Integers strides;
};

/// An array of numbers in a file. Safe on several threads.
class Array {
 public:
  using Visitor = std::function<void(const ArrayPiece&)>;

  virtual ~Array() = default;

  /// Gives `visitor` pieces that make up the box, which is inside the array and not empty.
  virtual void visit(const ArrayBox& box, const Visitor& visitor) const = 0;

  /// How messages name it: the file, and the array within it.
  std::string title;
  Shape shape;
  NumberType type;

 protected:
  /// Throws InputError if the shape is absurd.
  uint64_t checked_bytes() const;
};

/// A file of named arrays.
class ArrayArchive {
 public:
  virtual ~ArrayArchive() = default;

  virtual std::vector<std::string> names() const = 0;
  /// The result may outlive the archive.
  virtual std::unique_ptr<Array> open(const std::string& name) const = 0;
};

std::string array_title(const fs::path& file, const std::string& name);

/// Throws InputError if so few bytes could only give so many in a compression bomb.
void check_expansion(const std::string& title, uint64_t stored_bytes, uint64_t bytes);

Integers byte_strides(const Shape& shape, NumberType type);

/// How far `position` is from `origin`, in the units of the strides.
int64_t offset_from(const Integers& position, const Integers& origin, const Integers& strides);

/// Moves to the next position of the box in row-major order. False after the last.
bool step_through(const ArrayBox& box, Integers& position);

}  // namespace sidelight
