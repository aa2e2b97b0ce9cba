#include "data/annotations/mask_files.hpp"

#include <charconv>
#include <cmath>
#include <set>

#include "base/context.hpp"
#include "base/encoding.hpp"
#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/path_pattern.hpp"
#include "base/text.hpp"
#include "data/annotations/file_names.hpp"
#include "data/annotations/mask_names.hpp"
#include "data/annotations/words.hpp"
#include "data/tables/folder_levels.hpp"
#include "formats/image_file.hpp"

namespace sidelight {
namespace {

/// The class whose values mark nothing.
constexpr std::string_view background_class = "background";
/// The class whose values are neither a finding nor free of one.
constexpr std::string_view void_class = "void";
/// More are a photograph or noise, whose boxes could fill the memory.
constexpr size_t most_findings = 100'000;

struct FrameFindings {
  /// In the frame's pixels.
  std::vector<Finding> findings;
  ImageShape frame;
};

std::string name_of_value(MaskValue value) {
  return (value & colour_mark) != 0 ? fmt::format("#{:06x}", value & ~colour_mark) : std::to_string(value);
}

std::optional<MaskValue> parse_mask_value(std::string_view text) {
  const bool is_colour = text.size() == 7 && text[0] == '#';
  text.remove_prefix(is_colour ? 1 : 0);
  uint32_t number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, is_colour ? 16 : 10);
  if (error != std::errc() || end != text.data() + text.size() || number >= colour_mark) {
    return std::nullopt;
  }
  return is_colour ? value_of_colour(number >> 16U, number >> 8U & 255U, number & 255U) : number;
}

/// The pixels of the frame that a region of its mask covers.
Region in_frame(Region region, ImageShape mask, ImageShape frame) {
  const int64_t top = region.top * frame.height / mask.height;
  const int64_t left = region.left * frame.width / mask.width;
  const int64_t bottom = ((region.top + region.height) * frame.height + mask.height - 1) / mask.height;
  const int64_t right = ((region.left + region.width) * frame.width + mask.width - 1) / mask.width;
  return {top, left, bottom - top, right - left};
}

/// The frame's shape stays empty if it cannot be read.
FrameFindings read_findings(const fs::path& root, const MaskedFrame& frame, const MaskSource& source) {
  FrameFindings found;
  try {
    found.frame = open_image_file(root / frame.name)->shape();
  } catch (const InputError&) {
    found.frame = {};
  }
  for (const fs::path& file : frame.masks) {
    const StoredMask mask = read_mask_values(file);
    const ImageShape whole = found.frame.width > 0 ? found.frame : mask.values.shape;
    std::vector<Finding> findings = find_findings(mask, source.above, source.classes.marks_with_zero());
    if (findings.size() > most_findings) {
      throw InputError("{} has {} separate parts, so it is no mask; remove it, or set `mask_above`",
                       file.string(), findings.size());
    }
    // Tools write empty masks at any size.
    if (!findings.empty()) {
      check_mask_shape(file, mask.values.shape, frame.name, whole, source.may_stretch);
    }
    for (Finding& finding : findings) {
      finding.region = in_frame(finding.region, mask.values.shape, whole);
      found.findings.push_back(finding);
    }
  }
  return found;
}

/// Gives the findings whose value is uncertain one that is named, or that other masks have.
void settle_values(std::vector<FrameFindings>& frames, const MaskClasses& classes) {
  using enum Finding::Certainty;
  std::set<MaskValue> known;
  for (const auto& [value, name] : classes.named) {
    if (value != 0) {
      known.insert(value);
    }
  }
  for (const Finding::Certainty certainty : {exact, noisy, faint}) {
    for (FrameFindings& frame : frames) {
      for (Finding& finding : frame.findings) {
        if (finding.certainty != certainty) {
          continue;
        }
        const auto distance = [&](MaskValue other) { return distance_between(other, finding.value); };
        if (certainty != exact && !known.empty()) {
          const MaskValue nearest = std::ranges::min(known, {}, distance);
          finding.value = certainty == faint || distance(nearest) <= noise_distance ? nearest : finding.value;
        }
        if (finding.value != 0) {
          known.insert(finding.value);
        }
      }
    }
  }
}

/// What the values of a whole set stand for.
class MaskLegend {
 public:
  MaskLegend(const std::vector<FrameFindings>& frames, MaskClasses classes) : classes_(std::move(classes)) {
    bool is_white_shared = false;
    std::set<MaskValue> seen;
    for (const FrameFindings& frame : frames) {
      std::set<MaskValue> own;
      for (const Finding& finding : frame.findings) {
        if (!finding.is_speck) {
          own.insert(finding.value);
        }
      }
      is_white_shared |= own.size() > 1 && own.contains(255);
      seen.merge(own);
    }
    // As in Pascal VOC and Cityscapes, whose classes are small numbers.
    if (is_white_shared && *seen.rbegin() == 255 && *std::next(seen.rbegin()) <= 40) {
      has_guessed_void_ = classes_.named.emplace(255, void_class).second;
    }
    std::ranges::copy_if(seen, std::back_inserter(unnamed_),
                         [&](MaskValue value) { return !classes_.named.contains(value); });
    const bool has_names = std::ranges::any_of(classes_.named, [](const auto& entry) {
      return entry.second != background_class && entry.second != void_class;
    });
    // One tool writes 1 where another writes 255.
    is_binary_ = !has_names && (unnamed_.size() <= 1 || unnamed_ == std::vector<MaskValue>{1, 255});
  }

  std::string class_of(MaskValue value, std::string_view folders_class) const {
    if (const auto found = classes_.named.find(value); found != classes_.named.end()) {
      return found->second;
    }
    if (!classes_.others.empty()) {
      return classes_.others;
    }
    return !is_binary_ ? name_of_value(value)
                       : std::string(folders_class.empty() ? "finding" : folders_class);
  }

  std::vector<std::string> notes() const {
    std::vector<std::string> lines;
    if (has_guessed_void_) {
      lines.emplace_back(
          "255 in the masks is taken to mark what was not labelled; mask_classes = [\"NAME: 255\"] makes it "
          "a "
          "class");
    }
    if (!is_binary_ && classes_.others.empty() && !unnamed_.empty()) {
      lines.push_back(fmt::format(
          "{0} values of the masks, such as {1}, are taken as a class each; mask_classes = [\"NAME: {1}\"] "
          "names one, and [\"NAME: *\"] makes them one class",
          unnamed_.size(), name_of_value(unnamed_[0])));
    }
    return lines;
  }

 private:
  MaskClasses classes_;
  std::vector<MaskValue> unnamed_;
  bool is_binary_ = false;
  bool has_guessed_void_ = false;
};

/// As in MVTec's and VisA's sets, where sound parts have no masks.
std::set<std::string_view> folders_of_sound_frames(const std::vector<MaskedFrame>& frames) {
  std::set<std::string_view> folders;
  for (const MaskedFrame& frame : frames) {
    const std::string name = lower_case(file_name_of(folder_of(frame.name)));
    if (name == "good" || name == "normal") {
      folders.insert(folder_of(frame.name));
    }
  }
  for (const MaskedFrame& frame : frames) {
    if (!frame.masks.empty()) {
      folders.erase(folder_of(frame.name));
    }
  }
  return folders;
}

Annotation annotation_of(const FrameFindings& found, const MaskLegend& legend,
                         std::string_view folders_class) {
  Annotation annotation{.width = found.frame.width, .height = found.frame.height};
  for (const auto& [region, value, certainty, is_speck] : found.findings) {
    if (std::string label = legend.class_of(value, folders_class); label != background_class) {
      Box& box = annotation.boxes.emplace_back();
      box.left = static_cast<double>(region.left);
      box.top = static_cast<double>(region.top);
      box.right = static_cast<double>(region.left + region.width);
      box.bottom = static_cast<double>(region.top + region.height);
      box.is_void = is_speck || label == void_class;
      box.label = std::move(label);
    }
  }
  // Crops are then numbered without gaps.
  std::ranges::stable_partition(annotation.boxes, std::logical_not(), &Box::is_void);
  return annotation;
}

/// A background that is not black would be one great finding.
void refuse_marked_background(const AnnotatedFrames& set, const std::vector<FrameFindings>& frames,
                              const MaskClasses& classes) {
  std::map<MaskValue, size_t> filled;
  size_t marked = 0;
  for (const FrameFindings& frame : frames) {
    marked += frame.findings.empty() ? 0 : 1;
    for (const Finding& finding : frame.findings) {
      filled[finding.value] += finding.region == whole_region(frame.frame) ? 1 : 0;
    }
  }
  for (const auto& [value, count] : filled) {
    if (2 * count > marked && !classes.named.contains(value)) {
      throw InputError(
          "in most masks of {0} the value {1} reaches all four edges, as a background does; set "
          "`mask_classes "
          "= [\"background: {1}\"]`, with \"NAME: 0\" too if the findings are black, or name {1} as a class",
          set.root.string(), name_of_value(value));
    }
  }
}

}  // namespace

void MaskClasses::add(const std::string& rule) {
  const size_t colon = rule.rfind(':');
  const std::string name(trim(std::string_view(rule).substr(0, colon)));
  const std::vector<std::string> values = split(rule.substr(colon + 1), ',');
  if (colon == std::string::npos || name.empty() || values.empty()) {
    throw InputError("'{}' should be a name and its values, such as \"polyp: 1\" or \"tool: #ff0000\"", rule);
  }
  for (const std::string& text : values) {
    const std::optional<MaskValue> value = parse_mask_value(trim(text));
    if (!value && trim(text) != "*") {
      throw InputError("'{}' is neither a whole number, nor a colour such as #ff0000, nor *", trim(text));
    }
    std::string& own = value ? named[*value] : others;
    if (!own.empty()) {
      throw InputError("{} is both '{}' and '{}'", trim(text), own, name);
    }
    own = name;
  }
}

bool MaskClasses::marks_with_zero() const {
  return named.contains(0) && named.at(0) != background_class;
}

AnnotatedFrames read_mask_files(const MaskSource& source) {
  using enum AnnotatedFrames::State;
  AnnotatedFrames set(root_of(source.frames), {"folder", column::split});
  const std::vector<MaskedFrame> frames = pair_masks(source.frames, source.masks, set.oddities);
  std::vector<FrameFindings> found(frames.size());
  for_each_index("Reading masks", std::ssize(frames), current_context().threads, [&](int64_t index) {
    if (!frames[index].masks.empty()) {
      found[index] = read_findings(set.root, frames[index], source);
    }
  });
  settle_values(found, source.classes);
  refuse_marked_background(set, found, source.classes);
  const MaskLegend legend(found, source.classes);

  Rows levels;
  levels.table.set_column(column::path, column_of(std::ssize(frames), [&](int64_t row) {
                            return std::string_view(frames[row].name);
                          }));
  read_folder_levels(levels, CommonLevel::passed_over);
  const auto cell = [&](const char* name, int64_t row) {
    const Table::Column* cells = levels.table.find(name);
    return cells == nullptr ? "" : (*cells)[row];
  };
  const std::set<std::string_view> sound = folders_of_sound_frames(frames);
  for (int64_t row = 0; row < std::ssize(frames); ++row) {
    const MaskedFrame& frame = frames[row];
    auto state = frame.is_doubtful ? doubtful : unannotated;
    if (!frame.masks.empty()) {
      state = found[row].frame.width > 0 ? annotated : unreadable;
    } else if (sound.contains(folder_of(frame.name))) {
      state = annotated;
    }
    const std::string_view folders_class = cell(column::label, row);
    set.add({frame.name, folder_of(frame.name), cell(column::split, row)}, state,
            annotation_of(found[row], legend, names_a_patient(folders_class) ? "" : folders_class));
  }
  if (levels.table.find(column::split) == nullptr) {
    set.columns.pop_back();
  }
  set.notes = legend.notes();
  std::ranges::move(levels.notes, std::back_inserter(set.notes));
  if (!sound.empty()) {
    set.notes.push_back(fmt::format(
        "the frames in folders such as {} have no masks, and are taken as empty; `where` can leave them out",
        *sound.begin()));
  }
  return set;
}

}  // namespace sidelight
