#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <array>
#include <future>

#include "base/text.hpp"
#include "collection.hpp"
#include "data/sets/data_source.hpp"
#include "data/video/frame_cache.hpp"
#include "formats/image_file.hpp"
#include "program.hpp"

namespace sidelight::testing {
namespace {

const std::string ranged = "path = 'videos'\nranges = 'ranges.csv'\nmargin = 1\n";

Bitmap frame_of(const Rows& rows, int64_t row) {
  return open_image_file(rows.root / (*rows.table.find(column::path))[row])->read({});
}

/// Checks that each frame shows the time that its row claims, and returns the times.
std::string checked_times(const Rows& rows) {
  std::string text;
  const Lines times = cells_in(rows, {"time"});
  for (int64_t row = 0; row < std::ssize(times); ++row) {
    INFO("at " << times[row]);
    CHECK(std::abs(frame_of(rows, row).pixels[0] - 20 * std::stod(times[row])) < 2);
    text += (row == 0 ? "" : " ") + times[row];
  }
  return text;
}

std::string video_refusal(const Collection& files, const std::string& keys) {
  return error_of([&] { files.rows("main", keys); });
}

TEST_CASE("frames come at the chosen rate, with their exact times") {
  const Collection files;
  files.write_video("a.mp4", 4);
  const Rows rows = files.rows("main", "path = 'a.mp4'");
  CHECK(checked_times(rows) == "0 1 2 3");
  CHECK(cells_in(rows, {column::name, column::group, "video"})[2] == "a.mp4@2.000s a a");
  CHECK(checked_times(files.rows("main", "path = 'a.mp4'\nfps = 0.4")) == "0 2.5");
  CHECK(checked_times(files.rows("main", "path = 'a.mp4'\nfps = 1.5")) == "0 0.7 1.4 2 2.7 3.4");
  CHECK(files.rows("main", "path = 'a.mp4'\nfps = 10").table.rows() == 40);
  CHECK(files.rows("main", "path = 'a.mp4'\nfps = 60").table.rows() == 40);
}

TEST_CASE("the videos in a patient's folder are one group") {
  const Collection files;
  const std::string video = read_file(files.write_video("a.mp4", 1));
  for (const char* name : {"patient 1/a.mp4", "patient 1/b.mp4", "patient 2/a.mp4"}) {
    files.write(fs::path("videos") / name, video);
  }
  CHECK_THAT(succeed({"data", "inspect", files / "videos"}), says("patient 1 (2), patient 2 (1)"));
}

TEST_CASE("only their owner can reach cached frames, also those that an earlier release left open") {
  const Collection files;
  files.write_video("a.mp4", 1);
  for (int time = 0; time < 2; ++time) {
    const fs::path cache = files.rows("main", "path = 'a.mp4'").root;
    CHECK((fs::status(cache).permissions() & fs::perms::all) == fs::perms::owner_all);
    fs::permissions(cache, fs::perms::all);
  }
}

TEST_CASE("times hold with a variable frame rate and a late start") {
  const Collection files;
  for (const std::string name : {"a.mp4", "a.mkv", "a.ts"}) {
    INFO(name);
    files.write_video(name, 6, "select='lt(n,3)+between(n,27,31)+gt(n,54)'", {"-output_ts_offset", "7"});
    CHECK(checked_times(files.rows("main", fmt::format("path = '{}'", name))) == "0 2.7 3 5.5");
  }
}

TEST_CASE("the border is cut off, and colours are kept") {
  const Collection files;
  files.write_video("a.mkv", 1);
  const Bitmap frame = frame_of(files.rows("main", "path = 'a.mkv'\nborder = [1, 4, 41, 2]"), 0);
  CHECK(frame.shape == ImageShape{43, 21, 3});
  const std::array pink{200, 50, 100};
  for (size_t channel = 0; channel < pink.size(); ++channel) {
    CHECK(std::abs(frame.pixels[channel] - pink[channel]) <= 4);
  }
  CHECK_THAT(video_refusal(files, "path = 'a.mkv'\nborder = [0, 0, 40, 40]"),
             says("`border` leaves nothing"));
}

TEST_CASE("videos are found by content and under any name") {
  const Collection files;
  const fs::path video = files.write_video("a.mp4", 1);
  for (const char* name : {"-i 100%d.MP4", "a:b, 'é'.dat", "sub/no extension", "._a.mp4"}) {
    files.write(fs::path("videos") / name, read_file(video));
  }
  files.write("videos/notes.txt", "Good preparation");
  CHECK(cells_in(files.rows("main", "path = 'videos'"), {column::group}) ==
        Lines{"-i 100%d", "a:b, 'é'", "sub/no extension"});

  files.write("videos/cut.dat", read_file(video).substr(0, 100));
  CHECK_THAT(warnings_of(files.rows("main", "path = 'videos'")),
             says("ffprobe finds no video") && says("cut.dat"));

  files.write_frame("videos/1.jpg");
  CHECK_THAT(video_refusal(files, "path = 'videos'"),
             says("both videos (3) and images (1)") && says("`fps`"));
  CHECK_THAT(warnings_of(files.rows("main", "path = 'videos'\nfps = 1")), says("images among the videos"));
  for (const char* name : {"videos/2.jpg", "videos/3.jpg", "videos/4.jpg", "stills/1.jpg"}) {
    files.write_frame(name);
  }
  CHECK(files.lister("main", "path = 'videos'") == nullptr);
  CHECK_THAT(video_refusal(files, "path = 'stills'\nfps = 1"), says("there are no videos in"));
  CHECK_THAT(error_of<MissingData>([&] { files.rows("main", "path = 'gone'\nfps = 1"); }), says("gone"));
}

TEST_CASE("a video that cannot be read whole is an error that names it") {
  const Collection files;
  const auto first_part = [](const fs::path& file) {
    const std::string bytes = read_file(file);
    return bytes.substr(0, bytes.size() * 7 / 10);
  };
  files.write("cut.mp4", first_part(files.write_video("a.mp4", 6)));
  files.write("streamed.mp4", first_part(files.write_video("b.mp4", 6, "null", {"-movflags", "+faststart"})));
  files.write("cut.mkv", first_part(files.write_video("a.mkv", 6)));
  files.write("empty.mp4", "");
  files.write("list.mp4", "ffconcat version 1.0\nfile a.mp4\n");
  for (const std::string name : {"cut.mp4", "streamed.mp4", "cut.mkv", "empty.mp4", "list.mp4"}) {
    CHECK_THAT(video_refusal(files, fmt::format("path = '{}'", name)),
               says(name + " is truncated, damaged or not"));
  }
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(frame_cache_root())) {
    CHECK(entry.path().extension() != ".jpg");
  }
}

TEST_CASE("grey video of more than 8 bits keeps its values") {
  const Collection files;
  for (const int bits : {10, 12, 16}) {
    INFO(bits);
    std::vector<uint16_t> values(size_t{32} * 32);
    for (size_t index = 0; index < values.size(); ++index) {
      values[index] = static_cast<uint16_t>(index * ((1 << bits) - 1) / (values.size() - 1));
    }
    const fs::path raw =
        files.write("raw", std::string(reinterpret_cast<const char*>(values.data()), 2 * values.size()));
    run_ffmpeg_with(fmt::format("-f rawvideo -pix_fmt gray{}le -s 32x32 -i", bits),
                    {raw, "-c:v", "ffv1", files / "a.mkv"});
    for (int time = 0; time < 2; ++time) {
      const Bitmap frame = frame_of(files.rows("main", "path = 'a.mkv'\nborder = [1, 0, 0, 0]"), 0);
      REQUIRE(frame.shape == ImageShape{31, 32, 1, DType::u16});
      CHECK(std::ranges::equal(sidelight::samples_in<const uint16_t>(std::span(frame.pixels)),
                               std::span(values).subspan(32)));
    }
  }
}

TEST_CASE("a video without a colour tag has the matrix that players give its size") {
  const Collection files;
  const auto error_in = [&](const char* size, const char* matrix, const char* tag, bool is_old = false) {
    run_ffmpeg_with(
        fmt::format("-f lavfi -i color=c=0xC83264:s={}:d=0.04,format=rgb24,scale=out_color_matrix={},"
                    "format=yuv420p,setparams=colorspace={} -c:v ffv1",
                    size, matrix, tag),
        {files / "a.mkv"});
    const fs::path folder =
        frame_cache_root() / cached_frames(files / "a.mkv", {.is_as_first_release = is_old}).folder;
    const Bitmap frame = open_image_file(folder / "0000000.jpg")->read({});
    return std::abs(frame.pixels[0] - 200) + std::abs(frame.pixels[1] - 50) + std::abs(frame.pixels[2] - 100);
  };
  CHECK(error_in("1280x536", "bt709", "unknown") < 9);
  CHECK(error_in("960x720", "bt709", "unknown") < 9);
  CHECK(error_in("720x576", "bt601", "unknown") < 9);
  CHECK(error_in("1280x720", "bt601", "smpte170m") < 9);
  CHECK(error_in("1280x720", "bt601", "unknown", true) < 9);
  CHECK(cached_frames(files / "a.mkv", {}).folder !=
        cached_frames(files / "a.mkv", {.is_as_first_release = true}).folder);
}

/// Six seconds of write_video()'s picture, with a key frame in each, and with sound.
std::string with_sound(const Collection& files, const std::string& name, const std::string& options = "",
                       int delay = 0) {
  const fs::path picture = files.write_video("silent.mkv", 6, "noise=c0s=2:c0f=t");
  run_ffmpeg_with(fmt::format("-f lavfi -i sine=d={} -i", 6 + delay), {picture},
                  fmt::format("-map 1 -map 0 -vf setpts=PTS+{}/TB -fps_mode passthrough -c:v mpeg2video -q:v "
                              "1 -g 10 -bf 2 -sc_threshold 1000000000 -c:a mp2 -b:a 32k {}",
                              delay, options),
                  {files / name});
  return read_file(files / name);
}

/// Each frame's time, and the time in write_video() that it shows.
std::string times_and_pictures(const Rows& rows) {
  Lines pairs = cells_in(rows, {"time"});
  for (int64_t row = 0; row < std::ssize(pairs); ++row) {
    pairs[row] += fmt::format("={:.0f}", frame_of(rows, row).pixels[0] / 20.0);
  }
  return join(pairs, " ");
}

TEST_CASE("times count from the start of the sound, in any container") {
  const Collection files;
  for (const std::string name : {"a.mkv", "a.ts", "a.m2ts", "a.mpg"}) {
    INFO(name);
    with_sound(files, name, "", 3);
    files.write("ranges.csv", "start,end\n0:04.5,0:06.5\n");
    const Rows rows = files.rows("main", fmt::format("path = '{}'\nranges = 'ranges.csv'", name));
    REQUIRE(rows.table.rows() == 2);
    CHECK(std::abs(frame_of(rows, 0).pixels[0] - 40) < 5);
    CHECK(rows.warnings.empty());
  }
}

TEST_CASE("transport streams that were cut or joined are read, and damaged ones refused") {
  const Collection files;
  const std::string whole = with_sound(files, "a.ts");
  const auto rows_of = [&](const std::string& bytes, const std::string& keys = "") {
    files.write("b.ts", bytes);
    return files.rows("main", "path = 'b.ts'\n" + keys);
  };
  CHECK(rows_of(whole, "fps = 10").table.rows() == 60);
  const std::string once = "0=0 1=1 2=2 3=3 4=4 5=5";
  for (const std::string& second : {whole, with_sound(files, "c.ts", "-output_ts_offset 500")}) {
    const Rows rows = rows_of(whole + second);
    CHECK(times_and_pictures(rows) == once + " 6=0 7=1 8=2 9=3 10=4 11=5");
    CHECK_THAT(warnings_of(rows), says("clock jumps") && says("b.ts"));
  }
  CHECK(times_and_pictures(rows_of(whole + with_sound(files, "c.ts", "-output_ts_offset 6.1")))
            .starts_with(once + " 6"));

  const std::string head = whole.substr(0, whole.size() * 6 / 10 + 1);
  const std::string tail = whole.substr(whole.size() * 4 / 10 + 1);
  CHECK(times_and_pictures(rows_of(head)).starts_with("0=0 1=1 2=2"));
  const Rows late = rows_of(tail, "fps = 10");
  CHECK_THAT(warnings_of(late), says("were cut"));
  CHECK(std::abs(frame_of(late, late.table.rows() - 1).pixels[0] - 118) < 5);
  CHECK(rows_of(head + tail, "fps = 10").table.rows() > late.table.rows() + 25);

  const auto overwritten = [&](size_t share) {
    return std::string(whole).replace(whole.size() * 4 / 10, whole.size() / share, whole.size() / share,
                                      '\0');
  };
  for (const std::string& bytes : {overwritten(15), overwritten(4), whole.substr(0, 700)}) {
    CHECK_THAT(error_of([&] { rows_of(bytes); }), says("b.ts is truncated, damaged"));
  }
  CHECK_THAT(error_of([&] { rows_of(whole + with_sound(files, "c.ts", "-mpegts_start_pid 300")); }),
             says("different streams"));
}

TEST_CASE("times that could be seconds or minutes are refused until the set says which") {
  const Collection files;
  run_ffmpeg_with("-f lavfi -i color=s=16x16:r=1:d=150 -c:v mpeg4", {files / "a.mp4"});
  const auto span_of = [&](const std::string& table, const std::string& keys = "") {
    files.write("ranges.csv", table);
    const Lines times =
        cells_in(files.rows("main", "path = 'a.mp4'\nranges = 'ranges.csv'\n" + keys), {"time"});
    return times.front() + " to " + times.back();
  };
  for (const std::string rows :
       {"0.50;1.10\n1.30;2.05", "0,5;1,1", "1;2.3", "0:50;1.10", "0:10;0:20\n1.30;2.05"}) {
    INFO(rows);
    CHECK_THAT(error_of([&] { span_of("start;end\n" + rows); }),
               says("ranges.csv:") && says("m:ss") && says("time_unit"));
  }
  CHECK(span_of("start,end\n0.5,2.05", "time_unit = 'm.ss'") == "50 to 125");
  CHECK(span_of("start,end\n0.5,2.05", "time_unit = 'seconds'") == "1 to 2");
  CHECK(span_of("start (s),end\n0.5,2.05", "range_columns.start = 'start (s)'") == "1 to 2");
  CHECK(span_of("start,end\n0.5,2.75") == "1 to 2");
  CHECK(span_of("start,end\n1.0,2.0") == "1 to 2");
  CHECK(span_of("start,end\n0.5,30.5") == "1 to 30");
  CHECK_THAT(error_of([&] { span_of("start,end\n0.5,2.75", "time_unit = 'm.ss'"); }),
             says("'2.75' is not minutes"));
}

TEST_CASE("without ffmpeg, the message says how to install it") {
  const Collection files;
  files.write("a.mp4", "video");
  const ScopedVariable nowhere("PATH", files.path().string());
  CHECK_THAT(video_refusal(files, "path = 'a.mp4'"), says("apt install ffmpeg"));
}

TEST_CASE("frames are extracted once, and again if the video or the cache has changed") {
  const Collection files;
  const fs::path video = files.write_video("a.mp4", 3);
  const auto extract = [&] { return cached_frames(video, {}); };
  std::future<CachedFrames> rival = std::async(std::launch::async, extract);
  const CachedFrames first = extract();
  CHECK(rival.get().folder == first.folder);
  CHECK(first.times.kept == std::vector<int64_t>{0, 1'000'000, 2'000'000});
  CHECK(first.times.last == 2'900'000);
  {
    const ScopedVariable nowhere("PATH", files.path().string());
    CHECK(checked_times(files.rows("main", "path = 'a.mp4'")) == "0 1 2");
  }
  fs::remove(frame_cache_root() / first.folder / frame_file_name(1, ".jpg"));
  CHECK(checked_times(files.rows("main", "path = 'a.mp4'")) == "0 1 2");
  files.write_video("a.mp4", 2);
  CHECK(checked_times(files.rows("main", "path = 'a.mp4'")) == "0 1");
}

TEST_CASE("frames inside a range are main, and those beyond the margin side") {
  const Collection files;
  files.write_video("videos/Case 01.mp4", 12);
  files.write_video("videos/other.mp4", 2);
  for (const auto& [table, columns] : std::vector<std::array<std::string, 2>>{
           {"video,start,end,label,size\nCase 01,2,3.5,flat,4\nCase 01.mp4,8,9,raised,7\n", ""},
           {"\xEF\xBB\xBF"
            "Findings\r\n\r\nFile;Start;End;Label;size\r\nD:\\clips\\case 01.MP4;0:00:02;0:00:03,5;flat;4\r\n"
            ";;;;\r\ncase 01;0:08;9,0;raised;7\r\n",
            ""},
           {"Clip\tA\tB\tKind\tsize\nCase 01\t2\t3.5\tflat\t4\nCase 01\t8\t9\traised\t7",
            "range_columns = {video = 'clip', start = 'A', end = 'B', label = 'kind'}\n"}}) {
    INFO(table);
    files.write("ranges.csv", table);
    const Rows main = files.rows("main", ranged + columns);
    CHECK(checked_times(main) == "2 3 8 9");
    CHECK(cells_in(main, {column::group, column::label, "size"}) ==
          Lines{"Case 01 flat 4", "Case 01 flat 4", "Case 01 raised 7", "Case 01 raised 7"});
    const Rows side = files.rows("side", ranged + columns);
    CHECK(checked_times(side) == "0 5 6 11");
    CHECK_THAT(warnings_of(side), says("left out as unknown") && says("1 (such as other.mp4)"));
    CHECK(checked_times(files.rows("side", ranged + columns + "unannotated = 'empty'")) == "0 5 6 11 0 1");
  }
  files.write("ranges.csv", "start,end\n0,0\n");
  CHECK(checked_times(files.rows("main", "path = 'videos/other.mp4'\nranges = 'ranges.csv'")) == "0");
}

TEST_CASE("no odd range passes in silence") {
  const Collection files;
  files.write_video("videos/a.mp4", 6);
  files.write_video("videos/x/b.mp4", 1);
  files.write_video("videos/y/b.mp4", 1);
  CHECK_THAT(error_of<MissingData>([&] { files.rows("main", ranged); }), says("ranges.csv"));
  for (const auto& [rows, cause] : std::vector<std::array<std::string, 2>>{
           {"aa,1,2", "'aa' names no video (the nearest is a.mp4)"},
           {",1,2", "names no video"},
           {"b,0,1", "could be x/b.mp4 or y/b.mp4"},
           {"a,3,2", "is before the start"},
           {"a,1,", "is not a time"},
           {"a,1:00:00,2:00:00", "starts at 3600 s, but a.mp4 ends at 5.9 s"}}) {
    files.write("ranges.csv", "video,start,end\na,0,1\n" + rows);
    CHECK_THAT(video_refusal(files, ranged), says("ranges.csv:3") && says(cause));
  }
  files.write("ranges.csv", "video,start,end,label\na,0.2,0.4,p\na,3,4,p\na,4,20,q\n");
  const Rows main = files.rows("main", ranged);
  CHECK(checked_times(main) == "3 5");
  CHECK_THAT(warnings_of(main), says("too short to hold a frame") && says("pass the end of their video: 1") &&
                                    says("different labels, left out: 1"));
  CHECK_THAT(error_of([&] { files.rows("side", "path = 'videos'\nranges = 'ranges.csv'"); }),
             says("`margin`"));
  files.write("ranges.csv", "video,on,off\na,0,1\n");
  CHECK_THAT(video_refusal(files, ranged), says("range_columns.start") && says("on, off"));
}

}  // namespace
}  // namespace sidelight::testing
