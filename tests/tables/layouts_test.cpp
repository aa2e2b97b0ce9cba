#include <fmt/format.h>

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <cstring>

#include "data/sets/data_source.hpp"
#include "experiment/data_sets.hpp"
#include "program.hpp"
#include "project.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

class MadeLayouts : public Project {
 public:
  MadeLayouts() {
    const char* python = std::getenv("SIDELIGHT_PYTHON");
    if (python == nullptr) {
      SKIP("needs a Python peer: set SIDELIGHT_PYTHON to a python with NumPy, h5py and tifffile");
    }
    const Outcome outcome =
        Process(python, {SIDELIGHT_SOURCE "/tests/tables/make_layouts.py", path()}).wait();
    INFO(outcome.output);
    REQUIRE(outcome.status == 0);
  }
};

std::string layout_at(const std::string& layout, const fs::path& path) {
  return fmt::format("layout = '{}'\npath = '{}'\n", layout, path.string());
}

/// The channels of one pixel of a 16-bit image.
std::vector<uint16_t> pixel_of(const ImageSet& set, int64_t index, int64_t y, int64_t x) {
  const ImageShape shape = set.shape();
  REQUIRE(shape.samples == DType::u16);
  std::vector<uint8_t> bytes(shape.bytes());
  set.read(index, bytes);
  std::vector<uint16_t> pixel(shape.channels);
  std::memcpy(pixel.data(), &bytes[2 * shape.channels * (y * shape.width + x)], 2 * shape.channels);
  return pixel;
}

/// Trains a shipped manifest for two epochs, and returns the run's folder.
fs::path train_briefly(const Project& project, const std::string& manifest, const Words& overrides) {
  Words words{"train",         SIDELIGHT_SOURCE "/configs/" + manifest, "--out", project / "run", "--set",
              "train.epochs=2"};
  for (const std::string& setting : overrides) {
    words.insert(words.end(), {"--set", setting});
  }
  succeed(words);
  return project / "run";
}

TEST_CASE("MMEarth's bands meet EuroSAT's by name") {
  const MadeLayouts made;
  Settings settings(load_manifest(SIDELIGHT_SOURCE "/configs/mmearth/sweep.toml",
                                  {"row=splicer", "data.main.path=" + (made / "mmearth").string(),
                                   "data.eurosat_fit.path=" + (made / "eurosat").string()}));
  const DataSets sets(settings);
  CHECK(pixel_of(*sets.open("main"), 0, 5, 5) ==
        std::vector<uint16_t>{1, 2, 3, 4, 5, 6, 7, 80, 8, 9, 10, 11, 12});
  CHECK(pixel_of(*sets.open("eurosat_score"), 0, 5, 5) == pixel_of(*sets.open("main"), 0, 5, 5));
  CHECK(pixel_of(*sets.open("main"), 4, 0, 0)[7] == 4080);
  CHECK(sets.open("eurosat_fit")->size() == 4);
  CHECK_THAT(warnings_of(made.rows(layout_at("eurosat", "eurosat"))), says("1 files") && says("left out"));

  const std::string train = layout_at("mmearth", "mmearth") + "split = 'train'";
  CHECK(cells(made.rows(train), column::item) == Names{"0", "2", "4"});
  made.write("mmearth/data_1M_v001_64_splits.json", R"({"train": [5], "val": [], "test": []})");
  CHECK_THAT(made.refusal(train), says("_splits.json") && says("one of the 5 tiles"));
  made.write_images({"eurosat/EuroSAT_MS/Forest/Forest_9.jpg"});
  CHECK_THAT(made.refusal(layout_at("eurosat", "eurosat")), says("mixes 13-band tiles with RGB"));
}

TEST_CASE("an Orion-CRC folder gives a patch around each cell, with the markers' names") {
  const MadeLayouts made;
  const std::string keys = layout_at("orion_crc", "orion/CRC01");
  Settings settings(
      load_manifest(made.write("o.toml", "[data.main]\n" + keys + "channels = ['Pan-CK', 'CD3e']")));
  const auto set = DataSets(settings).open("main");
  CHECK(set->shape() == ImageShape{64, 64, 2, DType::u16});
  CHECK(set->id(0) == "8");
  CHECK(pixel_of(*set, 0, 32, 32) == std::vector<uint16_t>{2007, 1007});
  CHECK(pixel_of(*set, 0, 32, 31) == std::vector<uint16_t>{2000, 1000});
  CHECK(cells(made.rows(keys + "classes = ['T: CD3e > 500', 'tumour: Pan-CK > 500']"), column::label) ==
        Names{"T", "tumour"});

  made.write("orion/CRC01/markers.csv", "cycle,marker_name\n1,a\n1,b\n");
  CHECK_THAT(made.refusal(keys), says("names 2 markers") && says("3 channels"));
  CHECK_THAT(made.refusal(layout_at("orion_crc", "orion")), says("should hold one multiplexed slide"));
}

TEST_CASE("an archive's labels come from a second array") {
  const MadeLayouts made;
  const std::string pneumonia = layout_at("medmnist", "pneumoniamnist_64.npz");
  CHECK(cells(made.rows(pneumonia), column::label) == Names{"pneumonia", "normal", "pneumonia"});
  CHECK(cells(made.rows(pneumonia + "split = 'test'"), column::name) ==
        Names{"pneumoniamnist_64.npz/test_images#0", "pneumoniamnist_64.npz/test_images#1"});

  const std::string chest = "path = 'chestmnist.npz'\narray = 'train_images'\nlabel_array = 'train_labels'\n";
  CHECK(cells(made.rows(chest), column::label) == Names{"label0", "label1", "label2"});
  CHECK_THAT(cells(made.rows(chest + "multi_label = true"), column::labels).at(2), says("label2|"));
  CHECK(cells(made.rows(chest + "columns.label = 'label2'"), column::label) == Names{"0", "0", "1"});
  CHECK_THAT(made.refusal(chest, {"data.main.label_array=test_labels"}), says("[2, 14]") && says("3 images"));
}

TEST_CASE("NCT-CRC's split picks one of its two archives") {
  const Project project;
  project.write_images({"NCT-CRC-HE-100K/ADI/ADI-AAAA.tif", "CRC-VAL-HE-7K/TUM/TUM-TCGA-AAAA.tif"});
  CHECK(cells(project.rows(layout_at("nct_crc", ".")), column::path) == Names{"ADI/ADI-AAAA.tif"});
  CHECK(cells(project.rows(layout_at("nct_crc", ".") + "split = 'test'"), column::label) == Names{"TUM"});
  CHECK(cells(project.rows(layout_at("nct_crc", "CRC-VAL-HE-7K") + "split = 'test'"), column::label) ==
        Names{"TUM"});
  CHECK_THAT(project.refusal(layout_at("nct_crc", "CRC-VAL-HE-7K") + "split = 'train'"), says("no splits"));
  CHECK_THAT(project.refusal(layout_at("eurosat", ".")), says("not in one of this layout's class folders"));
  CHECK_THAT(project.refusal(layout_at("nct", ".")), says("did you mean 'nct_crc'?"));
}

TEST_CASE("Camelyon17 offers the benchmark's split and the hospitals") {
  const Project project;
  std::string table = ",patient,node,x_coord,y_coord,tumor,slide,center,split\n";
  for (int row = 0; row < 10; ++row) {
    table += fmt::format("{0},{0:03},4,32,64,{1},0,{2},{1}\n", row, row % 2, row / 2);
    project.write_images(
        {fmt::format("patches/patient_{0:03}_node_4/patch_patient_{0:03}_node_4_x_32_y_64.png", row)});
  }
  project.write("metadata.csv", table);
  const auto patients = [&](const char* line) {
    return cells(project.rows(layout_at("camelyon17", ".") + line), column::group);
  };
  CHECK(patients("split = 'train'") == Names{"000", "006", "008"});
  CHECK(patients("split = 'id_val'") == Names{"001", "007", "009"});
  CHECK(patients("split = 'val'") == Names{"002", "003"});
  CHECK(patients("split = 'test'") == Names{"004", "005"});
  CHECK(patients("where = 'center == 4 and label == tumour'") == Names{"009"});
}

TEST_CASE("the real samples fit their layouts") {
  const Project project;
  const Rows pictures = project.rows(layout_at("eurosat", real_data_or_skip("eurosat_rgb")));
  CHECK(pictures.table.rows() == 5);
  CHECK(pictures.channel_names.empty());
  CHECK(cells(project.rows(layout_at("nct_crc", real_data_or_skip("nct_crc_png"))), column::label) ==
        Names(4, "TUM"));
  const Names breast =
      cells(project.rows(layout_at("medmnist", real_data_or_skip("medmnist"))), column::label);
  CHECK(breast.size() == 546);
  CHECK(std::ranges::count(breast, "malignant") == 147);
}

TEST_CASE("SpliCER trains on the real EuroSAT tiles, from a manifest alone") {
  const Project project;
  const fs::path run = train_briefly(project, "eurosat-small/splicer.toml",
                                     {"data.main.path=" + real_data_or_skip("eurosat_ms").string()});
  CHECK_THAT(succeed({"check", run / "manifest.toml"}), says("70 images") && says("30 images"));
  CHECK(read_json(run / "results.json")["eval"]["land_use"]["linear"]["accuracy"] > 0.3);
}

TEST_CASE("SpliCER trains on a real OME-TIFF and its tables of cells, from a manifest alone") {
  const Project project;
  const auto file = [root = real_data_or_skip("ome_tiff_imc")](const char* folder, const char* extension) {
    return (root / folder / "20210305_NE_mockData1_003").string() + extension;
  };
  const fs::path run = train_briefly(project, "cells-small/splicer.toml",
                                     {"data.main.path=" + file("regionprops_deepcell", ".csv"),
                                      "data.main.join=" + file("intensities_deepcell", ".csv"),
                                      "data.main.images=" + file("ome", ".ome.tiff")});
  CHECK_THAT(succeed({"check", run / "manifest.toml"}),
             says("16 images") && says("9 images") && says("grouped by blocks"));
  CHECK(read_json(run / "results.json")["eval"]["cytokeratin"]["linear"]["accuracy"] > 0.5);
}

}  // namespace
}  // namespace sidelight::testing
