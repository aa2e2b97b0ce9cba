// Unreadable images, streaming, overlapping sets, and the commands under `data`.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>

#include <set>

#include "formats/image_file.hpp"
#include "formats/png.hpp"
#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

const std::string streaming = "--set=train.cache_mib=0";

/// 300 main images and 124 test images, so that three and one may fail.
void enlarge(const TinyProject& project) {
  for (int index = 12; index < 150; ++index) {
    project.write_image(fmt::format("main/dark/{:03}.png", index), 60);
    project.write_image(fmt::format("main/light/{:03}.png", index), 190);
  }
  for (int index = 12; index < 112; ++index) {
    project.write_image(fmt::format("test/light/{:03}.png", index), 190);
  }
}

void damage_three(const TinyProject& project) {
  const std::string whole = read_file(project / "main/dark/01.png");
  project.write("main/dark/01.png", whole.substr(0, whole.size() / 2));
  project.write("main/dark/03.png", "");
  project.write("main/light/05.png", "<html>not found</html>");
}

TEST_CASE("a few unreadable images are skipped, counted and listed, whether or not the set is in memory") {
  const TinyProject project;
  enlarge(project);
  damage_three(project);
  project.write("test/dark/00.png", "");
  const std::string one_epoch = "--set=train.epochs=1";
  CHECK_THAT(succeed(train_words(project, "resident", {one_epoch})),
             says("data.main: skipping 3 of its 300 images") && says("dark/03.png is empty") &&
                 says("1 of the 124 images of data.test could not be read"));
  succeed(train_words(project, "streamed", {one_epoch, streaming, "--stop-at=20"}));
  CHECK_THAT(succeed(train_words(project, "streamed", {one_epoch, streaming})),
             says("3 of the 300 images of data.main"));
  check_same_run(project / "resident", project / "streamed");

  const std::string list = read_file(project / "resident/unreadable.csv");
  CHECK(list == read_file(project / "streamed/unreadable.csv"));
  CHECK(std::ranges::count(list, '\n') == 5);
  CHECK_THAT(list, says("set,image,reason\nmain,dark/01.png,") && says("\nmain,light/05.png,") &&
                       says("\ntest,dark/00.png,"));

  CHECK_THAT(succeed({"embed", project / "resident", project / "test", "--out", project / "f.npy"}),
             says("skipping 1 of its 124") && says("Wrote 123 rows"));
  CHECK(read_file(project / "f.csv").starts_with("id,name,label\n1,dark/01.png,dark\n"));

  // Skipping an image must give what removing it does, with no row shifted or left black.
  fs::remove(project / "test/dark/00.png");
  succeed({"embed", project / "resident", project / "test", "--out", project / "g.npy"});
  CHECK((read_file(project / "f.npy") == read_file(project / "g.npy")));
  succeed({"eval", project / "resident"});
  nlohmann::json removed = read_json(project / "resident/results.json")["eval"]["shade"];
  nlohmann::json skipped = read_json(project / "streamed/results.json")["eval"]["shade"];
  // A digest covers every name in the set, readable or not.
  CHECK(removed["digests"]["score"] != skipped["digests"]["score"]);
  removed["digests"].erase("score");
  skipped["digests"].erase("score");
  CHECK(removed == skipped);
}

TEST_CASE("an unreadable image gives its row to the next one") {
  const TinyProject project;
  const Words words{"--set=data.main.unreadable=0.1", "--set=data.main.normalise=none", "--stop-at=8"};
  project.write("main/dark/03.png", read_file(project / "main/dark/04.png"));
  succeed(train_words(project, "copied", words));
  project.write("main/dark/03.png", "");
  succeed(train_words(project, "skipped", words));
  CHECK((read_file(project / "copied/encoder.safetensors") ==
         read_file(project / "skipped/encoder.safetensors")));
}

TEST_CASE("more than one image in a hundred stops a run, which can go on afterwards") {
  const TinyProject project;
  enlarge(project);
  damage_three(project);
  project.write("main/light/07.png", "");
  const auto check_refused = [](const Words& arguments) {
    CHECK_THAT(refuse(arguments), says("at least 4 of its 300 images") && says("dark/03.png is empty") &&
                                      says("data.main.unreadable"));
  };
  check_refused(train_words(project, "resident"));
  CHECK_FALSE(fs::exists(project / "resident"));

  const Words words{"--set=train.epochs=1", streaming};
  check_refused(train_words(project, "streamed", words));
  CHECK_THAT(read_file(project / "streamed/unreadable.csv"), says("light/07.png"));
  CHECK_THAT(
      succeed(train_words(project, "streamed", {words[0], streaming, "--set=data.main.unreadable=0.02"})),
      says("Resuming"));
  succeed(train_words(project, "unbroken", {words[0], "--set=data.main.unreadable=0.02"}));
  check_same_run(project / "streamed", project / "unbroken");
}

TEST_CASE("streamed components are those of a set in memory") {
  const TinyProject project;
  succeed(train_words(project, "resident", {"--set=method.plugin=splicer"}));
  succeed(train_words(project, "streamed", {"--set=method.plugin=splicer", streaming}));
  check_same_run(project / "resident", project / "streamed");
}

TEST_CASE("a scored image that is also trained on is not scored, and nor is a copy of one") {
  const TinyProject project;
  CHECK_THAT(succeed(train_words(project, "apart")), !says("left out"));
  const std::string same = "--set=data.test.path=" + (project / "test/../main").string();
  CHECK_THAT(refuse({"check", project.manifest(), same}),
             says("24 of the 24 images of data.test") && says("are in data.main too"));

  fs::copy_file(project / "side/04.png", project / "test/dark/copy.png");
  CHECK_THAT(succeed(train_words(project, "copied")),
             says("1 of the 25 images of data.test, such as dark/copy.png") && says("copies in data.side") &&
                 !says("copies in data.main"));
}

TEST_CASE("a side set may not be the main set") {
  const TinyProject project;
  const std::string side = "--set=data.side.path=" + (project / "main").string();
  CHECK_THAT(refuse({"check", project.manifest(), side}), says("has the very images of data.main"));
  CHECK_THAT(succeed({"check", project.manifest(), side + "/dark"}),
             says("12 of the 12 images of data.side are in data.main"));
}

TEST_CASE("a fraction keeps the boxes of a frame together") {
  const TinyProject project;
  std::string table = "path,x,y,w,h\n";
  for (int frame = 0; frame < 12; ++frame) {
    table += fmt::format("side/{0:02}.png,0,0,6,6\nside/{0:02}.png,1,1,6,6\n", frame);
  }
  CHECK_THAT(
      succeed({"data", "inspect", project.write("boxes.csv", table), "--set=data.main.fraction=[0, 0.5]",
               "--set=data.main.columns={left='x', top='y', width='w', height='h'}"}),
      says("images      12") && says(".png (2)") && !says(".png (1)"));
}

TEST_CASE("a slide's patches pair with those of its mask by id") {
  const TinyProject project;
  project.write("cells.csv", "cell,x,y\n007,2,2\n3,5,5\n9,2,5\n");
  const fs::path manifest = project.write("cells.toml", R"(
    data.main = { path = "cells.csv", images = "side/00.png", columns = { id = "cell", x = "x", y = "y" }, patch = 4 }
    data.masks = { like = "main", images = "side/01.png" }
    components.cell.mask = "masks"
    encoder = { plugin = "resnet", stages = [1], width = 2, stem = "cifar" }
    method = { plugin = "paired", projector = [4] }
    train.epochs = 1)");
  succeed({"train", manifest, "--out", project / "run"});
  CHECK_THAT(refuse({"check", manifest, "--set=data.masks.where=x < 3"}),
             says("the id '3'") && says("has no partner"));

  succeed({"embed", project / "run", project / "cells.csv", "--out", project / "f.npy",
           "--set=data.images.like=main", "--set=data.images.images=" + (project / "side/02.png").string()});
  CHECK_THAT(read_file(project / "f.csv"),
             says("id,name,label\n007,02.png@4x4") && says("\n3,") && says("\n9,"));
}

TEST_CASE("a pack is split and grouped as its folder is") {
  const TinyProject project;
  succeed(train_words(project, "run", {"--stop-at=0"}));
  succeed({"data", "pack", project / "main", "--out", project / "main.pack"});
  for (const std::string group : {"", "stem"}) {
    std::set<std::string> tables;
    for (const char* images : {"main", "main.pack"}) {
      succeed({"embed", project / "run", project / images, "--out", project / "f.npy",
               "--set=data.images.fraction=[0, 0.5]", "--set=data.images.columns.group='" + group + "'"});
      tables.insert(read_file(project / "f.csv"));
    }
    CHECK(tables.size() == 1);
  }
}

TEST_CASE("masks that do not pair or leave nothing are refused") {
  const TinyProject project;
  const Words masked{"--set=method.plugin=paired", "--set=data.side.ratio=0",
                     "--set=components.part.mask=masks"};
  const auto words = [&](const char* command, const char* masks, const Words& more) {
    Words all{command, project.manifest(), "--set=data.masks.path=" + (project / masks).string()};
    all.insert(all.end(), masked.begin(), masked.end());
    all.insert(all.end(), more.begin(), more.end());
    return all;
  };
  CHECK_THAT(refuse(words("check", "side", {})), says("has no partner"));
  CHECK_THAT(succeed(words("check", "test", {})), says("part: 8x8, 3 channels"));
  CHECK_THAT(
      refuse(words("train", "test", {"--out", project / "run", "--set=components.part.mask_above=255"})),
      says("components.part.mask leaves nothing"));
}

TEST_CASE("data inspect prints counts, classes, sizes, depths and every unreadable file") {
  const TinyProject project;
  damage_three(project);
  project.write("main/light/07.png", "");
  write_png(project / "main/dark/grey.png", {2, 5, 1}, std::vector<uint8_t>(10));
  CHECK_THAT(succeed({"data", "inspect", project / "main"}),
             says("images      25") && says("dark (13), light (12)") && says("8x8 (20), 2x5 (1)") &&
                 says("3 x u8 (20), 1 x u8 (1)") && says("unreadable  4") && says("dark/01.png") &&
                 says("dark/03.png") && says("light/05.png") && says("light/07.png"));
  CHECK_THAT(succeed({"data", "inspect", project.manifest()}),
             says("data.side\n  images      12") && says("12 images have none"));
  CHECK_THAT(refuse({"data", "inspect", project / "absent"}), says("does not exist"));
}

TEST_CASE("data preview draws main images above side images, each beside its views") {
  const TinyProject project;
  CHECK_THAT(succeed({"data", "preview", project.manifest(), "--out", project / "new/sheet.png",
                      "--set=views.jitter=0", "--set=views.solarize=0", "--set=views.second.solarize=1"}),
             says("the image, first, second") && says("main: dark/00.png (dark)") && says("side: 10.png"));
  const Bitmap sheet = open_image_file(project / "new/sheet.png")->read({});
  REQUIRE(sheet.shape == ImageShape{12 * 132 + 4, 3 * 132 + 4, 3});
  const auto level = [&](int64_t row, int64_t column) {
    int64_t sum = 0;
    for (int64_t at = 0; at < int64_t{128} * 128; ++at) {
      sum +=
          sheet
              .pixels[((row * 132 + 4 + at / 128) * sheet.shape.width + column * 132 + 4 + at % 128) * 3 + 1];
    }
    return sum / 128 / 128;
  };
  CHECK(std::abs(level(0, 0) - 60) < 10);
  CHECK(std::abs(level(5, 1) - 190) < 20);
  CHECK(std::abs(level(5, 2) - (255 - 190)) < 20);
  CHECK(std::abs(level(6, 0) - 125) < 10);
  CHECK_THAT(refuse({"data", "preview", project.manifest(), "--out", project / "tiny.toml"}),
             says("ends in .png"));
}

TEST_CASE("a run on packs has the same bits as one on the files, which it no longer needs") {
  const TinyProject project;
  const Words settings{"--set=data.main.size=6", "--set=data.main.limit=20", "--set=views.flip=0",
                       "--set=regularizer.side_information={}"};
  Words train{"train", project.manifest(), "--out", project / "files"};
  Words pack{"data", "pack", project.manifest(), "--out", project / "packs"};
  for (Words* words : {&train, &pack}) {
    words->insert(words->end(), settings.begin(), settings.end());
    succeed(*words);
  }
  CHECK_THAT(succeed(pack), says("Wrote 20 images"));
  succeed({"embed", project / "files", project / "test", "--out", project / "files.npy"});
  for (const char* set : {"main", "side", "test"}) {
    fs::remove_all(project / set);
  }
  fs::rename(project / "packs", project / "moved");
  succeed({"train", project / "moved/manifest.toml", "--out", project / "packed", streaming});
  check_same_run(project / "files", project / "packed");
  succeed({"embed", project / "packed", project / "moved/test.pack", "--out", project / "packed.npy"});
  CHECK((read_file(project / "files.npy") == read_file(project / "packed.npy")));
  CHECK(read_file(project / "files.csv") == read_file(project / "packed.csv"));
}

TEST_CASE("data pack leaves out unreadable images, and overwrites only its own files") {
  const TinyProject project;
  project.write("main/dark/03.png", "");
  const Words pack{"data", "pack", project / "main", "--out", project / "main.pack"};
  CHECK_THAT(refuse(pack), says("dark/03.png is empty"));
  CHECK_FALSE(fs::exists(project / "main.pack"));
  CHECK_THAT(succeed({"data", "pack", project / "main", "--out", project / "main.pack",
                      "--set=data.main.unreadable=0.1"}),
             says("left out") && says("Wrote 23 images"));
  CHECK_THAT(succeed({"data", "inspect", project / "main.pack"}),
             says("light (12), dark (11)") && says("unreadable  0"));

  CHECK_THAT(refuse({"data", "pack", project / "side", "--out", project.manifest()}),
             says("was not written by `data pack`"));
  CHECK_THAT(refuse({"data", "pack", project / "main.pack", "--out", project / "main.pack"}),
             says("is an input"));
  project.write("mine/manifest.toml", "seed = 1");
  CHECK_THAT(refuse({"data", "pack", project.manifest(), "--out", project / "mine"}),
             says("was not written by"));
}

TEST_CASE("a supervised run embeds whatever has become of its training folder") {
  const TinyProject project;
  project.write("labelled.toml", R"(
    data.main.path = "main"
    encoder = { plugin = "resnet", stages = [1], width = 2 }
    method.plugin = "supervised"
    train = { epochs = 1, batch_size = 8 })");
  succeed({"train", project / "labelled.toml", "--out", project / "run"});
  project.write_image("main/third/a.png", 100);
  CHECK_THAT(succeed({"embed", project / "run", project / "test", "--out", project / "f.npy"}),
             says("Wrote 24 rows"));
}

TEST_CASE("SepCLR keeps the normalisation and the last layer of the weights that it starts from") {
  const TinyProject project;
  succeed(
      train_words(project, "first", {"--set=method.plugin=sepclr", "--set=data.main.normalise=standard"}));
  succeed(train_words(project, "second",
                      {"--set=method.plugin=sepclr", "--set=seed=1", "--stop-at=0",
                       "--set=encoder.weights=" + (project / "first/encoder.safetensors").string()}));
  for (const std::string run : {"first", "second"}) {
    succeed({"embed", project / run, "test", "--out", project / (run + ".npy")});
  }
  CHECK((read_file(project / "first.npy") == read_file(project / "second.npy")));
}

TEST_CASE("a run on shrunken, framed and weighted images resumes, packs and hands on its framing") {
  const TinyProject project;
  std::string table = "path,label,worth\n";
  for (int index = 0; index < 10; ++index) {
    table += fmt::format("main/dark/0{0}.png,dark,1\nmain/light/0{0}.png,light,{0}\n", index);
  }
  project.write("main.csv", table);
  const fs::path manifest = project.write("framed.toml", R"(extends = "tiny.toml"
data.main = { path = "main.csv", size = [4, 6], resize = "pad" }
train.sample_weight = "worth"
views.preset = "histology"
)");
  CHECK_THAT(succeed({"check", manifest}), says("cut from 8x12"));
  succeed({"train", manifest, "--out", project / "whole"});
  succeed({"train", manifest, "--out", project / "paused", "--stop-at", "4"});
  succeed({"train", project / "paused/manifest.toml", "--out", project / "paused"});
  check_same_run(project / "whole", project / "paused");

  succeed({"data", "pack", manifest, "--out", project / "packed"});
  succeed({"train", project / "packed/manifest.toml", "--out", project / "of_pack"});
  CHECK(read_file(project / "whole/encoder.safetensors") ==
        read_file(project / "of_pack/encoder.safetensors"));

  succeed({"train", project.manifest(), "--out", project / "next", "--stop-at", "0", "--set",
           "encoder.weights=" + (project / "whole").string()});
  CHECK_THAT(read_file(project / "next/manifest.toml"), says("resize = \"pad\""));

  project.write("main.csv", table.replace(table.find("dark,1"), 6, "dark,2"));
  CHECK_THAT(refuse({"train", manifest, "--out", project / "whole"}), says("have changed"));
}

}  // namespace
}  // namespace sidelight::testing
