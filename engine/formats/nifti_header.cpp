#include "formats/nifti_header.hpp"

#include <cmath>
#include <map>

#include "base/error.hpp"

namespace sidelight {
namespace {

/// Where a version has its fields, under the standard's names, and how wide its numbers are.
struct NiftiLayout {
  size_t header_bytes;
  int64_t length_bytes, real_bytes, code_bytes;
  size_t magic, datatype, dim, pixdim, vox_offset, scl_slope, cal_max, qform_code, quatern_b, srow_x;
};

constexpr NiftiLayout nifti_1{348, 2, 4, 2, 344, 70, 40, 76, 108, 112, 124, 252, 256, 280};
constexpr NiftiLayout nifti_2{540, 8, 8, 4, 4, 12, 16, 104, 168, 176, 192, 344, 352, 400};

class NiftiFields {
 public:
  NiftiFields(std::string_view start, const NiftiLayout& layout) : start_(start), layout_(layout) {}

  bool is_big_endian() const { return start_[0] == 0; }
  /// The field, or a later one of its kind.
  double integer(size_t place, int64_t bytes, size_t index = 0) const {
    return number({NumberType::Kind::integer, bytes, is_big_endian()}, place + index * bytes);
  }
  double real(size_t place, size_t index = 0) const {
    return number({NumberType::Kind::real, layout_.real_bytes, is_big_endian()},
                  place + index * layout_.real_bytes);
  }

  /// From the sform, or else the qform, or else as Analyze files have them.
  decltype(NiftiHeader::steps) steps() const {
    const bool has_qform = integer(layout_.qform_code, layout_.code_bytes) > 0;
    const bool has_sform = integer(layout_.qform_code, layout_.code_bytes, 1) > 0;
    const double b = real(layout_.quatern_b, 0);
    const double c = real(layout_.quatern_b, 1);
    const double d = real(layout_.quatern_b, 2);
    const double a = std::sqrt(std::max(1 - b * b - c * c - d * d, 0.0));
    decltype(NiftiHeader::steps) steps{{{-1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    if (has_qform) {
      const double hand = real(layout_.pixdim) < 0 ? -1 : 1;
      steps = {
          {{a * a + b * b - c * c - d * d, 2 * (b * c + a * d), 2 * (b * d - a * c)},
           {2 * (b * c - a * d), a * a + c * c - b * b - d * d, 2 * (c * d + a * b)},
           {hand * 2 * (b * d + a * c), hand * 2 * (c * d - a * b), hand * (a * a + d * d - b * b - c * c)}}};
    }
    for (size_t axis = 0; axis < 3; ++axis) {
      const double spacing = std::abs(real(layout_.pixdim, axis + 1));
      for (size_t way = 0; way < 3; ++way) {
        steps[axis][way] =
            has_sform ? real(layout_.srow_x, 4 * way + axis) : steps[axis][way] * (spacing > 0 ? spacing : 1);
      }
    }
    return steps;
  }

 private:
  double number(NumberType type, size_t place) const {
    return type.number_at(reinterpret_cast<const uint8_t*>(&start_[place]));
  }

  std::string_view start_;
  const NiftiLayout& layout_;
};

void read_nifti_type(int code, NiftiHeader& header, const fs::path& file) {
  using enum NumberType::Kind;
  constexpr int rgb = 128;
  constexpr int rgba = 2304;
  static const std::map<int, NumberType> types{
      {2, {natural, 1}},   {512, {natural, 2}}, {768, {natural, 4}}, {1280, {natural, 8}},
      {256, {integer, 1}}, {4, {integer, 2}},   {8, {integer, 4}},   {1024, {integer, 8}},
      {16, {real, 4}},     {64, {real, 8}},     {rgb, {natural, 1}}, {rgba, {natural, 1}}};
  if (!types.contains(code)) {
    throw InputError(
        "{} has the NIfTI data type {}; only colours, integers and floats of up to 64 bits can be read",
        file.string(), code);
  }
  header.type = types.at(code);
  header.numbers = code == rgb ? 3 : code == rgba ? 4 : 1;
}

}  // namespace

NiftiHeader parse_nifti_header(std::string_view start, const fs::path& file) {
  const auto require = [&](bool holds, const char* problem) {
    if (!holds) {
      throw InputError("{} is a damaged NIfTI file ({}); replace or remove it", file.string(), problem);
    }
  };
  // Its first four bytes hold its length, in the file's byte order.
  const NiftiLayout& layout = start.substr(0, 4).find('\x5c') != std::string_view::npos ? nifti_1 : nifti_2;
  require(start.size() >= layout.header_bytes, "it is cut short");
  if (start.substr(layout.magic, 2) != "n+") {
    throw InputError("{} is only the header of an Analyze or NIfTI pair; save the volume as one .nii file",
                     file.string());
  }
  const NiftiFields fields(start, layout);
  NiftiHeader header;
  read_nifti_type(static_cast<int>(fields.integer(layout.datatype, 2)), header, file);
  header.type.big_endian = fields.is_big_endian();

  constexpr double most_voxels = 0x1p40;
  const double axes = fields.integer(layout.dim, layout.length_bytes);
  require(axes >= 2 && axes <= 7, "it does not have two to seven axes");
  double voxels = 1;
  for (int axis = 0; axis < 7; ++axis) {
    const double length = axis < axes ? fields.integer(layout.dim, layout.length_bytes, axis + 1) : 1;
    voxels *= length;
    require(length >= 1 && voxels <= most_voxels, "it claims a shape that cannot be right");
    header.lengths[axis] = static_cast<int64_t>(length);
  }
  const double offset =
      &layout == &nifti_1 ? fields.real(layout.vox_offset) : fields.integer(layout.vox_offset, 8);
  require(offset >= 0 && offset <= most_voxels, "its voxels start nowhere");
  // Four bytes after the header say whether it has extensions.
  header.first_byte = std::max(static_cast<size_t>(offset), layout.header_bytes + 4);

  if (const double slope = fields.real(layout.scl_slope);
      std::isfinite(slope) && slope != 0 && header.numbers == 1) {
    header.slope = slope;
    header.intercept = fields.real(layout.scl_slope, 1);
    require(std::isfinite(header.intercept), "its scl_inter is not a number");
  }
  header.white = fields.real(layout.cal_max);
  header.black = fields.real(layout.cal_max, 1);
  header.steps = fields.steps();
  return header;
}

}  // namespace sidelight
