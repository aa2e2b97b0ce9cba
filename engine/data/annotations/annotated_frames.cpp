#include "data/annotations/annotated_frames.hpp"

#include "base/context.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "data/annotations/file_names.hpp"
#include "data/rows/rows.hpp"
#include "formats/image_file.hpp"

namespace sidelight {
namespace {

constexpr int64_t sample_size = 1000;
/// Stands for the size of a frame whose boxes are normalised.
constexpr int32_t unit_length = -1;

using Frame = AnnotatedFrames::Frame;

/// Of the frames with boxes: those without a size, the first in each folder, and a sample of the rest.
std::vector<int64_t> frames_to_open(const AnnotatedFrames& set, StatedSize stated_size) {
  std::vector<int64_t> with_boxes;
  for (int64_t frame = 0; frame < std::ssize(set.frames); ++frame) {
    if (!set.boxes_of(frame).empty()) {
      with_boxes.push_back(frame);
    }
  }
  const int64_t stride =
      stated_size == StatedSize::check ? (std::ssize(with_boxes) + sample_size - 1) / sample_size : 1;
  std::vector<int64_t> chosen;
  for (int64_t index = 0; index < std::ssize(with_boxes); ++index) {
    const int64_t frame = with_boxes[index];
    if (index % stride == 0 || set.frames[frame].width <= 0 ||
        folder_of(set.path_of(frame)) != folder_of(set.path_of(with_boxes[index - 1]))) {
      chosen.push_back(frame);
    }
  }
  return chosen;
}

void refuse_other_size(const Frame& stated, ImageShape real, StatedSize stated_size, const fs::path& file) {
  if (stated.width == real.width && stated.height == real.height) {
    return;
  }
  const std::string difference =
      fmt::format("{} is {} wide and {} high, but its annotation says {} and {}", file.string(), real.width,
                  real.height, stated.width, stated.height);
  constexpr const char* own_pixels =
      "`stated_size = \"ignore\"` if the boxes fit the image as viewers show it";
  if (stated.width == real.height && stated.height == real.width) {
    throw InputError("{}, so it may be turned by its EXIF orientation; set {}, or else remove that tag",
                     difference, own_pixels);
  }
  if (stated_size == StatedSize::check) {
    throw InputError("{}; set `stated_size = \"scale\"` if it was resized after the boxes were drawn, or {}",
                     difference, own_pixels);
  }
}

}  // namespace

AnnotatedFrames::AnnotatedFrames(fs::path folder, const std::vector<std::string>& further_columns)
    : root(std::move(folder)), columns{{column::path, {}}} {
  for (const std::string& name : further_columns) {
    columns.emplace_back(name, Table::Column());
  }
}

void AnnotatedFrames::add(std::initializer_list<std::string_view> cells, State state,
                          const Annotation& annotation) {
  if (cells.size() != columns.size()) {
    throw Error("a frame of {} cells does not fit {} columns", cells.size(), columns.size());
  }
  for (size_t index = 0; index < columns.size(); ++index) {
    columns[index].second.push_back(std::data(cells)[index]);
  }
  boxes.insert(boxes.end(), annotation.boxes.begin(), annotation.boxes.end());
  Frame& frame = frames.emplace_back(Frame{.boxes_end = std::ssize(boxes), .state = state});
  if (annotation.is_normalised) {
    frame.width = frame.height = unit_length;
  } else if (annotation.width > 0 && annotation.height > 0) {
    frame.width = static_cast<int32_t>(annotation.width);
    frame.height = static_cast<int32_t>(annotation.height);
  }
}

std::span<const Box> AnnotatedFrames::boxes_of(int64_t frame) const {
  return {boxes.begin() + (frame == 0 ? 0 : frames[frame - 1].boxes_end),
          boxes.begin() + frames[frame].boxes_end};
}

void AnnotatedFrames::settle_sizes(StatedSize stated_size) {
  const std::vector<int64_t> chosen = frames_to_open(*this, stated_size);
  for_each_index("Reading frames", std::ssize(chosen), current_context().threads, [&](int64_t index) {
    throw_if_stop_requested();
    Frame& frame = frames[chosen[index]];
    const fs::path file = root / path_of(chosen[index]);
    const bool is_stated = frame.width > 0 && stated_size != StatedSize::ignore;
    ImageShape real;
    try {
      real = open_image_file(file)->shape();
    } catch (const InputError&) {
      // Whoever reads its pixels reports it.
      frame.state = is_stated && stated_size == StatedSize::check ? frame.state : State::unreadable;
      return;
    }
    if (is_stated) {
      refuse_other_size(frame, real, stated_size, file);
    }
    if (is_stated || frame.width == unit_length) {
      const double across = static_cast<double>(real.width) / std::abs(frame.width);
      const double down = static_cast<double>(real.height) / std::abs(frame.height);
      for (int64_t at = frame.boxes_end - std::ssize(boxes_of(chosen[index])); at < frame.boxes_end; ++at) {
        boxes[at].left *= across;
        boxes[at].right *= across;
        boxes[at].top *= down;
        boxes[at].bottom *= down;
      }
    }
    frame.width = static_cast<int32_t>(real.width);
    frame.height = static_cast<int32_t>(real.height);
  });
}

}  // namespace sidelight
