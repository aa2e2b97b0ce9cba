// A NIfTI volume as its slices, turned as a radiologist sees them and as DICOM files have them.
#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/codec_table.hpp"
#include "formats/gzip_file.hpp"
#include "formats/nifti_header.hpp"
#include "formats/sample_bytes.hpp"
#include "formats/window.hpp"

namespace sidelight {
namespace {

/// More along the fourth axis are likely moments of a series, and not contrasts.
constexpr int64_t most_likely_contrasts = 16;
constexpr int64_t most_slices = 1'000'000;

double spacing_of(const NiftiHeader& header, size_t axis) {
  return std::hypot(header.steps[axis][0], header.steps[axis][1], header.steps[axis][2]);
}

/// The axes that lie nearest to the patient's right, front and top.
std::array<size_t, 3> nearest_axes(const NiftiHeader& header) {
  std::array<size_t, 3> axes{0, 1, 2};
  std::array<size_t, 3> best = axes;
  double best_fit = 0;
  for (bool has_more = true; has_more; has_more = std::ranges::next_permutation(axes).found) {
    double fit = 0;
    for (size_t way = 0; way < 3; ++way) {
      fit += std::abs(header.steps[axes[way]][way]) / spacing_of(header, axes[way]);
    }
    if (fit > best_fit) {
      best_fit = fit;
      best = axes;
    }
  }
  return best;
}

/// Whether the volume was taken as one slice, or as a few thick ones, along that axis. Any other cut through
/// it would be a sliver.
bool is_stacked_along(const NiftiHeader& header, size_t axis) {
  const std::array others{(axis + 1) % 3, (axis + 2) % 3};
  return std::ranges::all_of(others, [&](size_t other) {
    return header.lengths[axis] < header.lengths[other] &&
           (header.lengths[axis] == 1 || spacing_of(header, axis) >= 2 * spacing_of(header, other));
  });
}

class NiftiImage : public ImageReader {
 public:
  NiftiImage(InputFile file, const std::string& axes) : ImageReader(file.path()), file_(std::move(file)) {
    const std::string start = file_.read(0, std::min<uint64_t>(file_.size(), NiftiHeader::most_bytes));
    is_deflated_ = start.starts_with(gzip_signature);
    header_ =
        parse_nifti_header(is_deflated_ ? inflated_start(file_, NiftiHeader::most_bytes) : start, path_);
    choose_slices();
    choose_channels(axes);
    stored_.samples = is_scaled() ? DType::f32 : header_.type.samples();
    check_claimed_size(path_, stored_);
    if (count_ > most_slices) {
      throw InputError("{} claims to hold {} slices, and the limit is {}", path_.string(), count_,
                       most_slices);
    }
    if (is_deflated_) {
      check_expansion(path_.string(), file_.size(), bytes_);
    } else if (file_.size() < bytes_) {
      throw InputError("{} is cut short: its shape needs {} bytes, and it has {}; replace or remove it",
                       path_.string(), bytes_, file_.size());
    }
  }

  std::optional<Display> display(int64_t /*item*/) const override {
    if (!(header_.white > header_.black)) {
      return std::nullopt;
    }
    return Display{.own_window = between(header_.black, header_.white)};
  }

 private:
  bool is_scaled() const { return header_.slope != 1 || header_.intercept != 0; }

  void choose_slices() {
    const std::array<size_t, 3> axes = nearest_axes(header_);
    size_t across = 2;
    for (size_t way = 0; way < 2; ++way) {
      across = header_.lengths[axes[2]] > 1 && is_stacked_along(header_, axes[way]) ? way : across;
    }
    const auto& lengths = header_.lengths;
    const int64_t voxel_bytes = header_.numbers * header_.type.bytes;
    const std::array strides{voxel_bytes, voxel_bytes * lengths[0], voxel_bytes * lengths[0] * lengths[1]};
    volume_bytes_ = strides[2] * lengths[2];
    origin_ = static_cast<int64_t>(header_.first_byte);
    // Slices rise along their way. Rows and columns fall along theirs: to the feet, the back and the left.
    const auto follow = [&](size_t way, bool rises, int64_t& length) {
      const size_t axis = axes[way];
      const bool is_reversed = (header_.steps[axis][way] >= 0) != rises;
      length = lengths[axis];
      origin_ += is_reversed ? (length - 1) * strides[axis] : 0;
      return is_reversed ? -strides[axis] : strides[axis];
    };
    slice_stride_ = follow(across, true, slices_);
    row_stride_ = follow(across == 2 ? 1 : 2, false, stored_.height);
    column_stride_ = follow(across == 0 ? 1 : 0, false, stored_.width);
  }

  void choose_channels(const std::string& axes) {
    const auto further = std::span(header_.lengths).subspan(3);
    const int64_t volumes = further[0] * further[1] * further[2] * further[3];
    bytes_ = header_.first_byte + volumes * volume_bytes_;
    const bool are_images = axes == "NHW";
    const bool may_be_channels = std::ranges::max(further) == volumes && header_.numbers == 1 &&
                                 (volumes <= most_likely_contrasts || axes == "NCHW");
    if (volumes > 1 && !are_images && !may_be_channels) {
      throw InputError(
          "{} is a series of {} volumes; set `axes` to \"NHW\" for each slice of each as an image, or for a "
          "single series of grey volumes to \"NCHW\" for them as channels",
          path_.string(), volumes);
    }
    count_ = are_images ? slices_ * volumes : slices_;
    stored_.channels = header_.numbers > 1 ? 3 : are_images ? 1 : volumes;
  }

  Bitmap rescaled(const Bitmap& stored) const {
    Bitmap image = blank_bitmap(stored_);
    visit_samples(stored.shape.samples, [&]<typename Sample>(Sample) {
      for (size_t at = 0; at < stored_.values(); ++at) {
        const double value =
            load_sample<Sample>(stored.pixels.data(), at) * header_.slope + header_.intercept;
        store_sample(measured_float(value, path_), image.pixels.data(), at);
      }
    });
    return image;
  }

  Bitmap read_stored(const ImageQuery& query) const override {
    const int64_t offset =
        origin_ + query.item % slices_ * slice_stride_ + query.item / slices_ * volume_bytes_;
    const StoredPixels stored{.type = header_.type,
                              .first = content_.get() + offset,
                              .row_stride = row_stride_,
                              .column_stride = column_stride_,
                              .channel_stride = header_.numbers > 1 ? 1 : volume_bytes_,
                              .channels = stored_.channels};
    Bitmap slice = blank_bitmap({stored_.height, stored_.width, stored_.channels, header_.type.samples()});
    paste(stored, slice, whole_region(stored_), 0, path_);
    return crop(is_scaled() ? rescaled(slice) : std::move(slice), *query.region);
  }

  InputFile file_;
  bool is_deflated_ = false;
  NiftiHeader header_;
  uint64_t bytes_ = 0;
  int64_t slices_ = 1;
  /// In bytes: the first pixel of the first slice, and the steps from there.
  int64_t origin_ = 0;
  int64_t slice_stride_ = 0;
  int64_t row_stride_ = 0;
  int64_t column_stride_ = 0;
  int64_t volume_bytes_ = 0;
  LazyBytes content_{[this] {
    return is_deflated_ ? inflated_bytes(file_, bytes_)
                        : map_bytes(file_.descriptor(), 0, bytes_, path_.string());
  }};
};

}  // namespace

std::unique_ptr<ImageReader> open_nifti(InputFile file, const std::string& axes) {
  return std::make_unique<NiftiImage>(std::move(file), axes);
}

}  // namespace sidelight
