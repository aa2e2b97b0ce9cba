#include "collection.hpp"

#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <sstream>

#include "base/random.hpp"
#include "base/text.hpp"
#include "experiment/annotation_settings.hpp"
#include "program.hpp"
#include "samples.hpp"

namespace sidelight::testing {
namespace {

fs::path ffmpeg_or_skip() {
  const char* variable = std::getenv("PATH");
  std::istringstream folders(variable == nullptr ? "" : variable);
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (fs::exists(fs::path(folder) / "ffmpeg")) {
      return fs::path(folder) / "ffmpeg";
    }
  }
  SKIP("ffmpeg is not on PATH");
  return {};
}

}  // namespace

void run_ffmpeg_with(const std::string& text, const Lines& words, const std::string& more_text,
                     const Lines& more_words) {
  Words all{"-nostdin", "-v", "error", "-y"};
  for (const Lines& part : {split(text, ' '), words, split(more_text, ' '), more_words}) {
    all.insert(all.end(), part.begin(), part.end());
  }
  const Outcome outcome = Process(ffmpeg_or_skip(), all).wait();
  INFO(outcome.output);
  REQUIRE(outcome.status == 0);
}

Collection::Collection() : cache_("SIDELIGHT_CACHE", (path() / "cache 100%d").string()) {}

void Collection::write_frame(const fs::path& inside, int64_t width, int64_t height) const {
  Random random(1, inside.string());
  Values pixels(width * height);
  for (int& pixel : pixels) {
    pixel = static_cast<int>(random.below(256));
  }
  write(inside, jpeg_file({height, width, 1}, pixels));
}

fs::path Collection::write_video(const fs::path& inside, int seconds, const std::string& filters,
                                 const Lines& options) const {
  const fs::path file = write(inside, "");
  const std::string source = fmt::format(
      "color=s=64x48:r=10:d={},format=gbrp,geq=r='if(lt(X,32),2*N,200)':g='if(lt(X,32),2*N,50)':"
      "b='if(lt(X,32),2*N,100)',scale=out_color_matrix=bt709,format=yuv420p,{}",
      seconds, filters);
  Lines words = options;
  words.push_back("file:" + file.string());
  run_ffmpeg_with("-f lavfi -i", {source}, "-fps_mode passthrough -c:v mpeg4 -q:v 1 -colorspace bt709",
                  words);
  return file;
}

void Collection::write_real_colon(const fs::path& root) const {
  for (const std::string video : {"001-001", "001-013"}) {
    for (int time = 0; time < 12; ++time) {
      const std::string lesion = fmt::format(
          "<object><name>lesion</name><unique_id>{}_{}</unique_id><box_id>1</box_id><bndbox><xmin>10.4</xmin>"
          "<xmax>40</xmax><ymin>20</ymin><ymax>49.6</ymax></bndbox></object>",
          video, time < 6 ? 1 : 2);
      write_frame(root / fmt::format("{0}_frames/{0}_{1}.jpg", video, time));
      write(root / fmt::format("{0}_annotations/{0}_{1}.xml", video, time),
            voc_file(time % 2 == 1 ? lesion : ""));
    }
  }
  write(root / "lesion_info.csv",
        "unique_object_id,unique_video_name,size [mm],site,histology_extended,histology_class\n"
        "001-001_1,001-001,3,rectum,adenoma,AD\n001-001_2,001-001,12,caecum,hyperplastic,HP\n"
        "001-013_1,001-013,4,rectum,adenoma,AD\n001-013_2,001-013,2,rectum,no polyp,NO POLYP\n");
  write(root / "video_info.csv",
        "unique_video_name,age,endoscope_brand\n001-001,60,Olympus\n001-013,70,Fujifilm\n");
}

void Collection::write_polypsset(const fs::path& root, int sequences) const {
  for (const std::string part : {"train2019", "val2019", "test2019"}) {
    for (int index = 0; index < 4 * sequences; ++index) {
      const int sequence = index / 2 + 1;
      const std::string name =
          part == "train2019" ? std::to_string(index) : fmt::format("{}/{}", sequence, index % 2 + 1);
      // The path names the image in some sequences, and its folder in others.
      const std::string origin = sequence % 2 == 1
                                     ? fmt::format("<path>/data/{}</path>", sequence)
                                     : fmt::format("<path>D:\\{}\\{}.png</path>", sequence, index);
      write_frame(root / part / "Image" / (name + ".jpg"));
      write(root / part / "Annotation" / (name + ".xml"),
            voc_file(origin + voc_object("10 20 40 50", sequence % 2 == 1 ? "adenomatous" : "hyperplastic")));
    }
  }
}

void Collection::write_sun(const fs::path& root, int polyps) const {
  for (int polyp = 1; polyp <= polyps; ++polyp) {
    const fs::path part = root / fmt::format("sundatabase_positive_part{}", polyp < 3 ? 1 : 2);
    write_frame(part / fmt::format("case{}/a2_image0001.jpg", polyp));
    write_frame(part / fmt::format("case{}/a2_image0002.jpg", polyp));
    write(root / fmt::format("sundatabase_positive_part1/annotation_txt/case{}.txt", polyp),
          fmt::format("a2_image0001.jpg {},20,40,50,0\r\na2_image0002.jpg 10,20,40,50,0\r\n", polyp));
  }
  write_frame(root / "sundatabase_negative_part1/case1/a2_image0001.jpg");
  write_frame(root / "sundatabase_negative_part1/case1/a2_image0002.jpg");
}

RowLister Collection::lister(const std::string& set, const std::string& keys) const {
  const std::string table = "data." + set;
  const auto read = [&](Settings& settings) {
    const auto layout = settings.get<std::string>(table + ".layout", "");
    const auto found = read_annotated_rows(settings, table, settings.required_path(table + ".path"), layout);
    settings.refuse_unknown_keys();
    return found.value_or(nullptr);
  };
  Settings settings(load_manifest(write("set.toml", fmt::format("[{}]\n{}", table, keys))));
  read(settings);
  // Every test thus goes through the manifest as a run writes it out.
  Settings again(parse_manifest(format_manifest(settings.resolved()), "set.toml"));
  return read(again);
}

std::string voc_object(const std::string& edges, const std::string& name, const std::string& more) {
  std::istringstream words(edges);
  std::string box;
  for (const char* edge : {"xmin", "ymin", "xmax", "ymax"}) {
    std::string number;
    words >> number;
    box += fmt::format("<{0}>{1}</{0}>", edge, number);
  }
  return fmt::format("<object><name>{}</name>{}<bndbox>{}</bndbox></object>", name, more, box);
}

std::string voc_file(const std::string& content, int width, int height) {
  return fmt::format("<annotation><size><width>{}</width><height>{}</height></size>{}</annotation>", width,
                     height, content);
}

Lines cells_in(const Rows& rows, const Lines& columns) {
  Lines lines;
  for (int64_t row = 0; row < rows.table.rows(); ++row) {
    Lines cells;
    for (const std::string& name : columns) {
      if (const Table::Column* column = rows.table.find(name); column != nullptr && !(*column)[row].empty()) {
        cells.emplace_back((*column)[row]);
      }
    }
    lines.push_back(join(cells, " "));
  }
  return lines;
}

Lines samples_in(const Rows& rows) {
  return cells_in(rows,
                  {column::path, column::top, column::left, column::height, column::width, column::label});
}

std::string warnings_of(const Rows& rows) {
  return join(rows.warnings, "\n");
}

}  // namespace sidelight::testing
