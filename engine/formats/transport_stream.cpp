#include "formats/transport_stream.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.hpp"
#include "formats/ffmpeg_programs.hpp"
#include "formats/input_file.hpp"

namespace sidelight {
namespace {

/// In seconds. A player waits through a shorter gap, and takes a longer one for a new clock, as ffmpeg does.
constexpr double longest_pause = 10;
/// A shorter gap in the middle of a group of frames is damage, and a longer one a cut.
constexpr double longest_loss = 1;
constexpr double longest_lead_of_sound = 60;

struct Packet {
  /// With the file's own clock.
  StreamFrame frame;
  double decoded_at = 0;
  /// Whether the count of the stream's parts skips in or near it.
  bool is_interrupted = false;
  /// The clock of the latest sound, and when and where that began to run without a break.
  double sound = NAN;
  double sound_since = NAN;
  size_t frames_before_sound = 0;
};

std::vector<Packet> list_packets(const fs::path& video, int64_t stream) {
  std::vector<Packet> packets;
  Packet next;
  std::optional<double> sound_stream;
  std::set<double> other_pictures;
  int64_t last_new_picture = 0;
  const auto take = [&](const Probed& line) {
    const std::optional<double> index = line.number("stream_index");
    const std::optional<double> time = line.number("pts_time");
    const std::optional<double> position = line.number("pos");
    if (!index || !time) {
      return;
    }
    if (line.text("codec_type") == "audio" && sound_stream.value_or(*index) == index) {
      const bool goes_on = *time >= next.sound && *time < next.sound + longest_loss;
      if (!goes_on) {
        next.sound_since = *time;
        next.frames_before_sound = packets.size();
      }
      next.sound = *time;
      sound_stream = index;
    } else if (index == stream && position) {
      next.frame = {std::llround(*position), *time, line.text("flags").starts_with('K')};
      next.decoded_at = line.number("dts_time").value_or(*time);
      next.is_interrupted = line.text("flags").find('C') != std::string_view::npos;
      packets.push_back(next);
    } else if (index != stream && line.text("codec_type") == "video" &&
               other_pictures.insert(*index).second) {
      last_new_picture = std::llround(position.value_or(0));
    }
  };
  run_ffprobe({video_input(video)}, "packet=codec_type,stream_index,pts_time,dts_time,pos,flags", take);
  if (!packets.empty() && last_new_picture > packets.back().frame.position) {
    refuse_changing_stream(video);
  }
  return packets;
}

double usual_step(const std::vector<Packet>& packets) {
  std::vector<double> steps;
  for (size_t index = 1; index < packets.size(); ++index) {
    steps.push_back(packets[index].decoded_at - packets[index - 1].decoded_at);
  }
  std::ranges::sort(steps);
  return steps.empty() ? 0 : std::max(0.0, steps[steps.size() / 2]);
}

/// How long the sound that began after the previous frame plays before this one is shown.
double lead_of_sound(const std::vector<Packet>& packets, size_t index) {
  const Packet& packet = packets[index];
  const double lead = packet.frame.time - packet.sound_since;
  return packet.frames_before_sound + 2 >= index && lead > longest_loss / 2 && lead < longest_lead_of_sound
             ? lead
             : 0;
}

/// Whether something else was written over the stream between two frames. A cut leaves at most two part
/// packets.
bool is_overwritten(const InputFile& file, int64_t begin, int64_t end) {
  constexpr size_t packet = 188;
  const std::string bytes = file.read(begin, std::clamp<int64_t>(end - begin, 0, 16 << 20));
  size_t stray = 0;
  for (size_t at = 0; at + packet + 4 < bytes.size() && stray < 4 * packet;) {
    // A camcorder puts four bytes between packets.
    const bool is_packet = bytes[at] == 'G' && (bytes[at + packet] == 'G' || bytes[at + packet + 4] == 'G');
    at += is_packet ? packet : 1;
    stray = is_packet ? 0 : stray + 1;
  }
  return stray == 4 * packet;
}

}  // namespace

void refuse_changing_stream(const fs::path& video) {
  throw InputError(
      "{} is joined from recordings that keep their pictures in different streams; give the recordings as "
      "files of their own",
      video.string());
}

std::vector<Recording> find_recordings(const fs::path& video, int64_t stream, double start) {
  const std::vector<Packet> packets = list_packets(video, stream);
  const InputFile file(video);
  const double usual = usual_step(packets);
  std::vector<Recording> recordings(1);
  double latest = 0;
  for (size_t index = 0; index < packets.size(); ++index) {
    const Packet& packet = packets[index];
    const double step = index == 0 ? 0 : packet.decoded_at - packets[index - 1].decoded_at;
    // ffprobe marks a frame up to two before the one that was interrupted.
    const bool is_interrupted =
        std::any_of(packets.begin() + std::max<int64_t>(0, static_cast<int64_t>(index) - 2),
                    packets.begin() + static_cast<int64_t>(index) + 1,
                    [](const Packet& near) { return near.is_interrupted; });
    const bool sound_went_on = index > 0 &&
                               packet.sound_since <= packets[index - 1].frame.time + longest_loss &&
                               packet.frames_before_sound + 2 < index &&
                               std::abs(packet.sound - packet.frame.time) < longest_pause / 2;
    const bool jumps = step < 0 || (step > std::max(longest_pause, 3 * usual) && !sound_went_on);
    const bool skips = is_interrupted && step > 1.6 * usual;
    const bool breaks =
        jumps || (skips && (packet.frame.is_key || step > longest_loss) &&
                  !is_overwritten(file, packets[index - 1].frame.position, packet.frame.position));
    if (jumps) {
      start = packet.frame.time - (latest + usual + lead_of_sound(packets, index));
    }
    if (breaks) {
      recordings.back().end = packet.frame.position;
      recordings.push_back({.follows_jump = jumps});
    }
    StreamFrame frame = packet.frame;
    frame.time -= start;
    latest = std::max(latest, frame.time);
    recordings.back().frames.push_back(frame);
    if (skips && !breaks) {
      recordings.back().after_losses.push_back(frame);
    }
  }
  recordings.back().end = static_cast<int64_t>(file.size());
  return recordings;
}

}  // namespace sidelight
