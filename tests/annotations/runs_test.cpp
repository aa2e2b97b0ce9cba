// From a shipped manifest and generated files to a finished run.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <set>

#include "collection.hpp"
#include "experiment/source_settings.hpp"
#include "program.hpp"

namespace sidelight::testing {
namespace {

const fs::path configs = SIDELIGHT_SOURCE "/configs";

const Words tiny_msn{"data.main.size=16",        "views.size=16",       "encoder.width=8",
                     "encoder.depth=1",          "encoder.heads=2",     "encoder.patch=4",
                     "method.projector=[16, 4]", "method.prototypes=6", "method.focal_views=0",
                     "train.epochs=2",           "train.batch_size=4"};

std::string train(const Collection& files, const fs::path& manifest, const Words& overrides) {
  Words words{"train", configs / manifest, "--out", files / "run"};
  for (const Words& list : {tiny_msn, overrides}) {
    for (const std::string& setting : list) {
      words.insert(words.end(), {"--set", setting});
    }
  }
  return succeed(words);
}

Rows rows_of(const fs::path& manifest, const std::string& set, const Words& overrides = {}) {
  Settings settings(load_manifest(manifest, overrides));
  return read_source(settings, "data." + set).list_rows();
}

std::string path_setting(const std::string& key, const fs::path& path) {
  return fmt::format("data.{}={}", key, path.string());
}

void check_trained_with_side_information(const Collection& files) {
  const std::vector<nlohmann::json> log = read_json_lines(files / "run/metrics.jsonl");
  REQUIRE(!log.empty());
  INFO(log.back().dump());
  CHECK(std::isfinite(log.back().at("loss").get<double>()));
  CHECK(log.back().at("gamma").get<double>() > 0);
  CHECK(fs::exists(files / "run/encoder.safetensors"));
}

TEST_CASE("MSN trains with side information on frames in REAL-Colon's layout") {
  const Collection files;
  files.write_real_colon("set");
  train(files, "annotated/real-colon.toml", {path_setting("main.path", files / "set")});
  check_trained_with_side_information(files);
  const fs::path written = files / "run/manifest.toml";
  CHECK(cells_in(rows_of(written, "main"), {column::group, column::height}) == Lines(6, "001-001 30"));
  CHECK(cells_in(rows_of(written, "side"), {column::group}) == Lines(12, "001-001"));
  CHECK(cells_in(rows_of(written, "test"), {column::group, column::label}) == Lines(3, "001-013 AD"));
}

TEST_CASE("MSN trains with side information on a video and a table of time ranges") {
  const Collection files;
  const fs::path video = files.write_video("case 1.mp4", 12);
  const fs::path table =
      files.write("findings.csv", "Video;Start;End;patient\r\ncase 1;0:00:01;0:00:04;P7\r\n");
  const std::string output = train(files, "annotated/video.toml",
                                   {path_setting("main.path", video), path_setting("main.ranges", table)});
  CHECK_THAT(output, says("Extracting the frames of " + video.string()));
  check_trained_with_side_information(files);
  CHECK(cells_in(rows_of(files / "run/manifest.toml", "main"), {"time"}) ==
        Lines{"1", "1.5", "2", "2.5", "3", "3.5", "4"});
  CHECK(cells_in(rows_of(files / "run/manifest.toml", "side"), {"time"}) ==
        Lines{"9.5", "10", "10.5", "11", "11.5"});
  CHECK(cells_in(rows_of(files / "run/manifest.toml", "side"), {"patient"}) == Lines(5, "P7"));
  // At the run's two frames a second.
  CHECK_THAT(succeed({"embed", files / "run", video, "--out", files / "f.npy"}), says("Wrote 24 rows"));
}

TEST_CASE("the manifests of PolypsSet and SUN keep their test frames out of training") {
  const Collection files;
  files.write_polypsset("polypsset", 2);
  files.write_sun("sun", 20);
  for (const std::string name : {"polypsset", "sun"}) {
    const auto groups_of = [&](const char* set) {
      const fs::path manifest = configs / "annotated" / (name + ".toml");
      return cells_in(rows_of(manifest, set, {path_setting("main.path", files / name)}), {column::group});
    };
    const Lines tested = groups_of("test");
    for (const char* set : {"main", "side"}) {
      const Lines trained = groups_of(set);
      CHECK(std::ranges::find_first_of(trained, tested) == trained.end());
    }
  }
}

TEST_CASE("REAL-Colon's tables can be joined and filtered on") {
  const Collection files;
  files.write_real_colon("set");
  const auto lesions = [&](const std::string& keys) {
    const fs::path manifest =
        files.write("m.toml", "[data.main]\npath = 'set'\nlayout = 'real_colon'\n" + keys);
    return cells_in(rows_of(manifest, "main"), {"unique_object_id"});
  };
  CHECK(lesions("join = 'set/lesion_info.csv'\njoin_on = 'unique_object_id'\nwhere = 'site in caecum'") ==
        Lines(3, "001-001_2"));
  CHECK(lesions("join = 'set/video_info.csv'\njoin_on = 'unique_video_name'\nwhere = 'age > 65'").size() ==
        6);
}

TEST_CASE("the colonoscopy manifests split PolypsSet by sequence and SUN by polyp") {
  const Collection files;
  files.write_polypsset("polypsset", 10);
  files.write_sun("sun", 100);
  for (const auto& [name, counts] :
       {std::pair<std::string, std::vector<double>>{"polypsset", {45, 6, 9}}, {"sun", {60, 20, 20}}}) {
    std::set<std::string> seen;
    const Words parts{"train", "validation", "test"};
    for (size_t part = 0; part < parts.size(); ++part) {
      INFO(name << " " << parts[part]);
      const Rows rows = rows_of(configs / "colonoscopy/base.toml", name + "_" + parts[part],
                                {path_setting(name + "_train.path", files / name)});
      const Lines groups = cells_in(rows, {column::group});
      const std::set distinct(groups.begin(), groups.end());
      CHECK(std::abs(static_cast<double>(distinct.size()) - counts[part]) <= 1);
      for (const std::string& group : distinct) {
        CHECK(seen.insert(group).second);
      }
      const Lines labels = cells_in(rows, {column::label});
      CHECK(std::set(labels.begin(), labels.end()).size() == 2);
    }
    CHECK(static_cast<double>(seen.size()) == counts[0] + counts[1] + counts[2]);
  }
}

}  // namespace
}  // namespace sidelight::testing
