#include "formats/ffmpeg.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>
#include <map>

#include "base/error.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"
#include "formats/ffmpeg_programs.hpp"
#include "formats/transport_stream.hpp"

namespace sidelight {
namespace {

constexpr int all_times_descriptor = 3;
constexpr int kept_times_descriptor = 4;

/// What ffprobe says of the first picture. Empty if it cannot read the file, which ffmpeg then explains.
struct VideoFacts {
  VideoFacts() = default;
  explicit VideoFacts(const Arguments& input, const std::string& wanted = "V:0") {
    run_ffprobe({input, {"-select_streams", wanted}},
                "stream=index,id,width,height,pix_fmt,color_space,r_frame_rate,start_time,nb_frames:format="
                "format_name,start_time",
                [&](const Probed& line) {
                  // A programme's line repeats its streams.
                  if (line.is("format")) {
                    container = line;
                  } else if (line.is("stream") && !picture.is("stream")) {
                    picture = line;
                  }
                });
  }

  /// How long after the file's start the picture starts. In whole frames, since an encoder of sound adds a
  /// few milliseconds to any file.
  double delay() const {
    const Arguments rate = split(picture.text("r_frame_rate"), '/');
    const double frames = rate.size() == 2 ? parse_number(rate[0]).value_or(0) : 0;
    const double step = frames > 0 ? parse_number(rate[1]).value_or(0) / frames : 0;
    const double start = container.number("start_time").value_or(0);
    const double exact = picture.number("start_time").value_or(start) - start;
    return step > 0 ? std::floor(exact / step + 0.01) * step : exact;
  }

  /// Of samples that 8-bit colour would not hold; else 0.
  int measured_bits() const {
    const std::string_view format = picture.text("pix_fmt");
    int bits = 0;
    if (format.starts_with("gray")) {
      std::from_chars(format.data() + 4, format.data() + format.size(), bits);
    }
    return format.starts_with("ya16") || is_deep_colour() ? 16 : bits;
  }

  bool is_deep_colour() const {
    return std::ranges::any_of(
        Arguments{"gbrp16", "gbrap16", "rgb48", "bgr48", "rgba64", "bgra64"},
        [&](const std::string& name) { return picture.text("pix_fmt").starts_with(name); });
  }

  /// Players take an untagged picture that is larger than standard television's for BT.709.
  bool is_untagged_hd() const {
    const std::string_view tag = picture.text("color_space");
    return (tag == "unknown" || tag == "reserved") &&
           (picture.number("width") >= 1280 || picture.number("height") > 576);
  }

  Probed container;
  Probed picture;
};

/// The filters from a decoded frame to what its file holds.
Arguments pixel_filters(const VideoFacts& facts, const FrameChoice& choice) {
  const std::string crop = fmt::format("crop=iw-{}:ih-{}:{}:{}", choice.left + choice.right,
                                       choice.top + choice.bottom, choice.left, choice.top);
  if (facts.is_deep_colour()) {
    return {crop, "scale=in_range=pc:out_range=pc", "format=rgb48be"};
  }
  if (const int bits = facts.measured_bits(); bits > 0) {
    // Widening multiplies the values, so that is undone.
    return {crop, "scale=in_range=pc:out_range=pc", "format=gray16le",
            bits < 16 ? fmt::format("lut=c0='floor(val/{})'", 1 << (16 - bits)) : "null", "format=gray16be"};
  }
  // RGB can be cropped at any pixel, and leads from the video's colour matrix to JPEG's.
  return {facts.is_untagged_hd() ? "scale=in_color_matrix=bt709" : "null", "format=rgb24", crop,
          "scale=out_color_matrix=bt601:out_range=pc", "format=yuvj444p"};
}

/// `select` keeps real frames with their own times, where the `fps` filter would repeat and retime them.
/// The video is `delay` seconds late, and follows the frames in `earlier`.
Arguments time_filters(double fps, double delay, const FrameTimes& earlier) {
  const auto print_times = [](int descriptor) {
    return fmt::format("metadata=print:key=seen:file='pipe\\:{}'", descriptor);
  };
  // A time may have been rounded down to a whole microsecond.
  const auto interval_of = [&](const std::string& time) {
    return fmt::format("floor(({}+0.000001)*{})", time, fps);
  };
  const auto follows = [&](const std::string& time) {
    return fmt::format("gt({},{})", interval_of("t"), interval_of(time));
  };
  return {"settb=1/1000000",
          fmt::format("setpts=PTS+{}", std::llround(delay * 1e6)),
          "metadata=add:key=seen:value=1",
          print_times(all_times_descriptor),
          fmt::format("select='if(isnan(prev_selected_t),{},{})'",
                      earlier.kept.empty() ? "1" : follows(fmt::format("{}/1000000", earlier.kept.back())),
                      follows("prev_selected_t")),
          print_times(kept_times_descriptor)};
}

std::string output_pattern(const fs::path& folder, const std::string& extension) {
  std::string pattern = "file:";
  for (const char letter : fs::absolute(folder).string()) {
    pattern.append(letter == '%' ? 2 : 1, letter);
  }
  return pattern + "/%07d" + extension;
}

/// From lines such as "frame:3    pts:120000  pts_time:0.12". A frame without a time is left out.
std::vector<int64_t> times_in(const fs::path& file) {
  constexpr std::string_view mark = " pts:";
  std::vector<int64_t> times;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    const size_t at = line.find(mark);
    int64_t time = 0;
    if (at != std::string::npos &&
        std::from_chars(&line[at + mark.size()], line.data() + line.size(), time).ec == std::errc()) {
      times.push_back(time);
    }
  }
  return times;
}

[[noreturn]] void refuse_video(const fs::path& video, const std::string& log) {
  const auto says = [&](const char* words) { return log.find(words) != std::string::npos; };
  if (says("Unrecognized option")) {
    throw InputError("this ffmpeg is too old to read {}; {}", video.string(), ffmpeg_install_advice);
  }
  if (says("Parsed_crop")) {
    throw InputError(
        "`border` leaves nothing of the frames of {}; it is [top, bottom, left, right], in pixels",
        video.string());
  }
  if (says("No space left") || says("quota exceeded")) {
    throw InputError(
        "there is no room for the frames of {}; lower `fps`, or set SIDELIGHT_CACHE to a folder on "
        "a larger disk",
        video.string());
  }
  throw InputError(
      "{} is truncated, damaged or not a video (ffmpeg: {:.300}); replace it, or save what can be "
      "read with `ffmpeg -i OLD -q:v 2 NEW.mp4`",
      video.string(), log.empty() ? "no frame, and no message" : log.substr(0, log.find('\n')));
}

/// The complaints in a log whose lines show their level, from when decoding began. Before that, ffmpeg tries
/// all streams, and the sound may start in the middle of a frame.
std::string complaints_in(const std::string& log) {
  // A stream that starts at a key frame may still refer to earlier ones, in frames that are not shown.
  const Arguments harmless{"mmco: unref short failure",       "reference picture missing during reorder",
                           "Missing reference picture",       "co located POCs unavailable",
                           "illegal short term buffer state", "number of reference frames"};
  const size_t begin = log.find("Stream mapping:");
  std::string complaints;
  for (const std::string& line :
       split(std::string_view(log).substr(begin == std::string::npos ? 0 : begin), '\n')) {
    const auto says = [&](const std::string& words) { return line.find(words) != std::string::npos; };
    if ((says("[error] ") || says("[fatal] ") || says("corrupt decoded frame")) &&
        std::ranges::none_of(harmless, says)) {
      complaints += line + '\n';
    }
  }
  return complaints;
}

class Extraction {
 public:
  Extraction(const fs::path& video, const FrameChoice& choice, const fs::path& folder)
      : video_(video),
        choice_(choice),
        folder_(folder),
        outputs_{{STDERR_FILENO, folder / "log"},
                 {all_times_descriptor, folder / "all"},
                 {kept_times_descriptor, folder / "kept"}} {}

  FrameTimes run() && {
    const VideoFacts facts = choice_.is_as_first_release ? VideoFacts() : VideoFacts(video_input(video_));
    const std::string_view container = facts.container.text("format_name");
    if (container == "mpegts" && facts.picture.number("index")) {
      add_recordings(facts);
    } else {
      // ffmpeg starts these two at their picture's first frame, as it does a transport stream.
      add_frames({{"-loglevel", "error", "-xerror"}, video_input(video_), {"-map", "0:V:0"}}, facts,
                 container == "mpeg" || container == "ogg" ? facts.delay() : 0);
    }
    const int64_t count = std::ssize(times_.kept);
    if (count == 0) {
      refuse_video(video_, complaints_);
    }
    if (!fs::exists(folder_ / frame_file_name(count - 1, times_.extension)) ||
        fs::exists(folder_ / frame_file_name(count, times_.extension))) {
      refuse_video(video_, "the frames and their times differ in number");
    }
    for (const auto& [descriptor, file] : outputs_) {
      fs::remove(file);
    }
    return std::move(times_);
  }

 private:
  void add_frames(std::vector<Arguments> options, const VideoFacts& facts, double delay) {
    if (const std::string_view format = facts.picture.text("pix_fmt");
        format.starts_with("grayf") || format.starts_with("gray32")) {
      throw InputError("{} has samples that 16 bits cannot hold ({}); save its frames as TIFF files",
                       video_.string(), format);
    }
    if (times_.kept.empty()) {
      times_.extension = facts.measured_bits() > 0 ? ".png" : ".jpg";
    }
    options.push_back({"-nostdin", "-vf",
                       join(time_filters(choice_.fps, delay, times_), ",") + "," +
                           join(pixel_filters(facts, choice_), ",")});
    options.push_back({"-fps_mode", "passthrough", "-enc_time_base", "1/1000000", "-q:v", "2"});
    options.push_back({"-start_number", std::to_string(times_.kept.size()), "-f", "image2",
                       output_pattern(folder_, times_.extension)});
    const bool has_succeeded = run_ffmpeg(options, outputs_);
    const std::string complaints = read_complaints();
    const std::vector<int64_t> all = times_in(outputs_.at(all_times_descriptor));
    // For a Matroska file that ends early, ffmpeg reports an error and still succeeds.
    if (!has_succeeded || !complaints.empty() || all.empty()) {
      refuse_video(video_, complaints);
    }
    std::ranges::copy(times_in(outputs_.at(kept_times_descriptor)), std::back_inserter(times_.kept));
    times_.last = std::ranges::max(all);
  }

  std::string read_complaints() const {
    std::string log = read_file(outputs_.at(STDERR_FILENO));
    if (stream_.empty()) {
      return log;
    }
    if (log.find("New video stream") != std::string::npos) {
      refuse_changing_stream(video_);
    }
    return complaints_in(log);
  }

  void add_recordings(const VideoFacts& facts) {
    stream_ = fmt::format("i:{}", facts.picture.text("id"));
    const double start = facts.picture.number("start_time").value_or(0) - facts.delay();
    for (const Recording& recording :
         find_recordings(video_, std::llround(*facts.picture.number("index")), start)) {
      if (recording.follows_jump) {
        mention("transport streams whose clock jumps, as at a join; their times count on across it");
      }
      add_recording(recording);
    }
  }

  /// A cut may break the first and the last group of frames. Any fault between those is damage.
  void add_recording(const Recording& recording) {
    std::vector<StreamFrame> keys;
    std::ranges::copy_if(recording.frames, std::back_inserter(keys), &StreamFrame::is_key);
    // Not every key frame repeats the parameters that a decoder needs.
    constexpr int most_skipped = 20;
    for (int skipped = 0;
         skipped < most_skipped && keys.size() > 1 && !decodes(recording, keys[0].position, keys[1].position);
         ++skipped) {
      keys.erase(keys.begin());
      if (complaints_.find("PPS") == std::string::npos) {
        break;
      }
    }
    const int64_t end = keys.empty() ? 0 : readable_end(recording, keys);
    if (keys.empty() || keys[0].position != recording.frames[0].position || end != recording.end) {
      mention("transport streams that were cut; the broken frames beside each cut are left out");
    }
    if (keys.empty() || end <= keys[0].position) {
      return;
    }
    if (const StreamFrame* frame = first_loss(recording, keys[0].position, end)) {
      refuse_video(video_, fmt::format("frames are missing before {:.1f} s", frame->time));
    }
    add_frames(options_for(keys[0].position, end),
               VideoFacts(stream_input(video_, keys[0].position, end), stream_), keys[0].time);
  }

  /// Before the last frame if that is broken, or else before the last key frame if any after it is.
  int64_t readable_end(const Recording& recording, const std::vector<StreamFrame>& keys) {
    const int64_t last_key = keys.back().position;
    const int64_t last_frame = recording.frames.back().position;
    if (decodes(recording, last_key, recording.end)) {
      return recording.end;
    }
    const auto next = std::ranges::upper_bound(recording.frames, last_key, {}, &StreamFrame::position);
    const bool stands_alone = next != recording.frames.end() && decodes(recording, last_key, next->position);
    const int64_t from = stands_alone ? last_key : keys[0].position;
    if (from != last_key && decodes(recording, from, recording.end)) {
      return recording.end;
    }
    return last_frame > last_key && decodes(recording, from, last_frame) ? last_frame : last_key;
  }

  static const StreamFrame* first_loss(const Recording& recording, int64_t begin, int64_t end) {
    const auto found = std::ranges::find_if(recording.after_losses, [&](const StreamFrame& frame) {
      return begin < frame.position && frame.position < end;
    });
    return found == recording.after_losses.end() ? nullptr : &*found;
  }

  /// Without -xerror, which would stop at each join of segments that share a clock.
  std::vector<Arguments> options_for(int64_t begin, int64_t end) const {
    return {{"-loglevel", "level+info", "-nostats", "-dts_delta_threshold", "1e6"},
            stream_input(video_, begin, end),
            {"-map", "0:" + stream_}};
  }

  bool decodes(const Recording& recording, int64_t begin, int64_t end) {
    std::vector<Arguments> options = options_for(begin, end);
    // On several threads, a decoder does not always mark a frame that it has patched up.
    options.insert(options.begin(), Arguments{"-threads", "1"});
    options.push_back({"-nostdin", "-f", "null", "-"});
    const bool has_succeeded = run_ffmpeg(options, outputs_);
    complaints_ = read_complaints();
    return has_succeeded && complaints_.empty() && first_loss(recording, begin, end) == nullptr;
  }

  void mention(const std::string& oddity) {
    if (std::ranges::count(times_.oddities, oddity) == 0) {
      times_.oddities.push_back(oddity);
    }
  }

  const fs::path& video_;
  const FrameChoice& choice_;
  const fs::path& folder_;
  std::map<int, fs::path> outputs_;
  /// Names the picture of a transport stream. Empty for other files.
  std::string stream_;
  /// Of the latest trial.
  std::string complaints_;
  FrameTimes times_;
};

}  // namespace

bool probes_as_video(const fs::path& file) {
  const Probed picture = VideoFacts(video_input(file)).picture;
  // Photographs such as HEIC come in a video's container, with one frame.
  return picture.is("stream") && picture.text("nb_frames") != "1";
}

std::string frame_file_name(int64_t index, const std::string& extension) {
  return fmt::format("{:07}{}", index, extension);
}

FrameTimes extract_frames(const fs::path& video, const FrameChoice& choice, const fs::path& folder) {
  return Extraction(video, choice, folder).run();
}

}  // namespace sidelight
