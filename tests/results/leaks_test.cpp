// No score may come from an image whose patient, copy or neighbour was learnt from.
#include <fmt/format.h>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <set>

#include "base/random.hpp"
#include "base/text.hpp"
#include "formats/png.hpp"
#include "program.hpp"
#include "support/errors.hpp"

namespace sidelight::testing {
namespace {

constexpr int patient_count = 40;
const std::string by_folds = "eval.e.folds = 5\n";
const std::string by_halves =
    "data.main.fraction = [0, 0.5]\ndata.test = { like = 'main', fraction = [0.5, 1] }\neval.e.score = "
    "'test'\n";

/// Patients' frames. Each patient has a look of their own and a label that has nothing to do with it.
class Clinic : public ScratchFolder {
 public:
  explicit Clinic(uint64_t seed = 0) : seed_(seed) {}

  static const char* label_of(int patient) { return patient % 2 == 0 ? "a" : "b"; }

  /// `patient_at` says whose each square of 8 pixels is.
  void write_squares(const fs::path& name, int down, int across,
                     const std::function<int(int row, int column)>& patient_at, uint64_t frame) const {
    const ImageShape shape{int64_t{8} * down, int64_t{8} * across, 3};
    std::vector<uint8_t> pixels;
    Random noise(seed_, "noise", patient_at(0, 0), frame);
    for (int at = 0; at < static_cast<int>(shape.bytes()); ++at) {
      const int pixel = at / 3;
      const int patient = patient_at(pixel / (8 * across) / 8, pixel % (8 * across) / 8);
      pixels.push_back(
          static_cast<uint8_t>(Random(seed_, "look", patient, at % 3).below(250) + noise.below(4)));
    }
    write_png(write(name, ""), shape, pixels);
  }

  void write_frame(const fs::path& name, int patient, int frame, int side = 1) const {
    write_squares(name, side, side, [patient](int, int) { return patient; }, frame);
  }

  /// Classes of unrelated images in a folder.
  void write_set(const std::string& folder, int first, int count) const {
    for (int patient = first; patient < first + count; ++patient) {
      write_frame(fmt::format("{}/{}/{}.png", folder, label_of(patient), patient), patient, 0);
    }
  }

  Words train(const std::string& keys, const std::string& run = "run") const {
    const std::string model = R"(encoder = { plugin = "resnet", stages = [1], width = 16, stem = "cifar" }
      method.plugin = "simclr"
      train = { steps = 1, batch_size = 8 }
      monitor.epochs = 0
      )";
    return {"train", write(run + ".toml", model + keys), "--out", path() / run};
  }

  nlohmann::json result(const std::string& run = "run") const {
    return read_json(path() / run / "results.json").at("eval").at("e");
  }

  /// The better of the two classifiers' accuracies.
  double accuracy(const std::string& run = "run") const {
    return std::max(linear_accuracy(result(run)), result(run).at("knn").at("accuracy").get<double>());
  }

  /// The first cell that holds ".png" on each line of a table.
  static std::set<std::string> images_in(const fs::path& table) {
    std::set<std::string> names;
    for (const std::string& line : split(read_file(table), '\n')) {
      const std::vector<std::string> cells = split(line, ',');
      if (const auto name = std::ranges::find_if(
              cells, [](const std::string& cell) { return cell.find(".png") != std::string::npos; });
          name != cells.end()) {
        names.insert(*name);
      }
    }
    return names;
  }

  std::set<std::string> scored() const {
    return images_in(path() / "run/evaluations/e/predictions-linear.csv");
  }

  std::set<std::string> images_of(const std::string& set) const {
    succeed({"embed", path() / "run", set, "--out", path() / (set + "-features.npy")});
    return images_in(path() / (set + "-features.csv"));
  }

 private:
  uint64_t seed_;
};

template <typename Item>
Item pick(Random& random, const std::vector<Item>& items) {
  return items[random.below(std::ssize(items))];
}

enum class Arrangement { class_then_patient, patient_then_class, file_names, column, slides, copies };

/// Writes three frames of each patient, and returns the set's keys.
std::string arrange(const Clinic& clinic, Arrangement arrangement, Random& random) {
  using enum Arrangement;
  const auto folder = pick<std::string>(random, {"patient_", "Subject ", "k", "2021-"});
  const auto heading =
      pick<std::string>(random, {"patient", "Patient ID", "subject", "case", "slide", "video", "group"});
  const Integers order = random.permutation(int64_t{3} * patient_count);
  std::string table = arrangement == slides ? "path,label,x,y\n" : "path,label," + heading + "\n";
  for (int row = 0; row < 3 * patient_count; ++row) {
    const int patient = row / 3;
    const char* label = Clinic::label_of(patient);
    const std::map<Arrangement, std::string> names{
        {class_then_patient, fmt::format("{}/{}{}/{}.png", label, folder, patient, row)},
        {patient_then_class, fmt::format("{}{}/{}/{}.png", folder, patient, label, row)},
        {file_names, fmt::format("{}/Case{:03}_{}.png", label, patient, row)},
        {column, fmt::format("{}.png", order[row])},
        {slides, fmt::format("{}.png", patient)},
        {copies, fmt::format("{}/{}.png", label, order[row])}};
    const std::string name = "set/" + names.at(arrangement);
    clinic.write_frame(name, patient, arrangement == copies ? 0 : row, arrangement == slides ? 3 : 1);
    const auto spelling = pick<std::string>(
        random,
        {fmt::format("P{:02}", patient), fmt::format("p{} ", patient), fmt::format("P-{:03}", patient)});
    table += fmt::format("{},{},{}\n", name, label,
                         arrangement == slides ? fmt::format("{},4", 4 + 8 * (row % 3)) : spelling);
  }
  clinic.write("set.csv", table);
  const std::map<Arrangement, std::string> keys{
      {patient_then_class, "data.main.path = 'set'\ndata.main.columns.label = 'folder2'\n"},
      {column, "data.main.path = 'set.csv'\n"},
      {slides,
       "data.main.path = 'set.csv'\ndata.main.patch = 8\ndata.main.columns.x = 'x'\ndata.main.columns.y = "
       "'y'\n"}};
  return keys.contains(arrangement) ? keys.at(arrangement) : "data.main.path = 'set'\n";
}

TEST_CASE(
    "in random layouts where only the patient predicts the label, every default evaluation is at chance") {
  constexpr int arrangements = 6;
  constexpr int trials = 12;
  double sum = 0;
  for (int trial = 0; trial < trials; ++trial) {
    INFO("trial " << trial);
    const Clinic clinic(trial);
    Random random(trial, "layout");
    const auto arrangement = static_cast<Arrangement>(trial % arrangements);
    const std::string set = arrange(clinic, arrangement, random);
    const bool has_folds = trial < arrangements;
    // Halves of copies would leave almost nothing to score.
    succeed(clinic.train(set + (has_folds || arrangement == Arrangement::copies ? by_folds : by_halves)));
    CHECK(clinic.accuracy() < 0.8);
    CHECK(clinic.result().at("images").get<int>() == 3 * clinic.result().at("groups").get<int>());
    sum += linear_accuracy(clinic.result());
    if (has_folds && arrangement != Arrangement::copies) {
      // So the leak is there to be found.
      succeed(clinic.train(set + by_folds + "data.main.columns.group = ''\neval.e.knn.neighbours = 1\n",
                           "leaky"));
      CHECK(clinic.accuracy("leaky") > 0.85);
    }
  }
  CHECK(std::abs(sum / trials - 0.5) < 0.1);
}

TEST_CASE("patches of one slide are split by blocks, and none that overlaps a scored one is fitted on") {
  const Clinic clinic;
  clinic.write_squares("slide.png", 16, 16, [](int row, int column) { return row / 2 * 8 + column / 2; }, 0);
  std::string table = "x,y,label\n";
  for (int spot = 0; spot < 64; ++spot) {
    for (int shift = 0; shift < 4; ++shift) {
      table += fmt::format("{},{},{}\n", spot % 8 * 16 + 7 + shift % 2, spot / 8 * 16 + 7 + shift / 2,
                           Clinic::label_of(spot));
    }
  }
  clinic.write("cells.csv", table);
  const std::string set =
      "data.main.path = 'cells.csv'\ndata.main.images = 'slide.png'\ndata.main.patch = 8\n"
      "data.main.columns.x = 'x'\ndata.main.columns.y = 'y'\neval.e.knn.neighbours = 1\n";
  CHECK_THAT(succeed(clinic.train(set + GENERATE(by_folds, by_halves))), says("grouped by blocks of"));
  CHECK(clinic.accuracy() < 0.8);
  succeed(clinic.train(set + by_folds + "data.main.columns.group = ''\n", "ungrouped"));
  CHECK(clinic.accuracy("ungrouped") < 0.8);
}

TEST_CASE("a patch that overlaps a fitted one is not scored, from packs either") {
  const Clinic clinic;
  clinic.write_squares("slide.png", 1, 24, [](int /*row*/, int column) { return column; }, 0);
  std::string table = "x,y,label,split\n";
  for (int spot = 0; spot < 24; ++spot) {
    // The first scored patch reaches one pixel into the last fitted one.
    table += fmt::format("{},4,{},{}\n", 8 * spot + (spot == 12 ? 3 : 4), Clinic::label_of(spot),
                         spot < 12 ? "train" : "test");
  }
  clinic.write("cells.csv", table);
  succeed(
      clinic.train("data.main = { path = 'cells.csv', images = 'slide.png', patch = 8, split = 'train', "
                   "columns = { x = 'x', y = 'y', group = '' } }\n"
                   "data.test = { like = 'main', split = 'test' }\neval.e.score = 'test'\n"));
  CHECK(clinic.result().at("images") == 11);
  succeed({"data", "pack", clinic / "run.toml", "--out", clinic / "packs"});
  succeed({"train", clinic / "packs/manifest.toml", "--out", clinic / "packed"});
  CHECK(clinic.result("packed").at("images") == 11);
}

TEST_CASE("copies of fitted images are not scored, unless `overlap` asks for it") {
  const Clinic clinic;
  clinic.write_set("fit", 0, 20);
  clinic.write_set("held", 14, 20);
  const std::string sets = "data.main.path = 'fit'\ndata.test.path = 'held'\neval.e.score = 'test'\n";
  CHECK_THAT(succeed(clinic.train(sets)),
             says("6 of the 20 images of data.test") && says("have copies in data.main"));
  CHECK(clinic.result().at("images") == 14);
  CHECK(!clinic.scored().contains("a/14.png"));
  CHECK_THAT(succeed(clinic.train(sets + "eval.e.overlap = 'any'\n", "all")), says("may be too high"));
  CHECK(clinic.result("all").at("images") == 20);
}

TEST_CASE("an evaluation with nothing new to score or choose on is refused before training") {
  const Clinic clinic;
  clinic.write_set("fit", 0, 20);
  clinic.write_set("held", 20, 20);
  clinic.write_set("copied", 0, 20);
  const auto [keys, words] = GENERATE(table<std::string, std::string>(
      {{"eval.e.score = 'main'", "eval.e.score has no image that is new"},
       {"eval.e.score = 'copied'", "have copies in data.main"},
       {"eval.e = { score = 'test', validate = 'main' }", "eval.e.validate has no image that is new"},
       {"eval.e = { score = 'test', validate = 'test' }", "settings are chosen on data.test"},
       {"eval.e = { fit = 'test', score = 'main' }", "overlap = \"unlabelled\""}}));
  CHECK_THAT(refuse(clinic.train(
                 "data = { main.path = 'fit', test.path = 'held', copied.path = 'copied' }\n" + keys)),
             says(words));
  CHECK(!fs::exists(clinic / "run/checkpoint.safetensors"));
}

TEST_CASE("a method that trains on labels is not scored by folds of those images") {
  const Clinic clinic;
  clinic.write_set("fit", 0, 20);
  Words words = clinic.train("data.main.path = 'fit'\n" + by_folds);
  words.emplace_back("--set=method.plugin=supervised");
  CHECK_THAT(refuse(words), says("eval.e.folds has no image that is new") && says("trains on the labels"));
}

TEST_CASE("patients of one name in two tables are refused, and `overlap` or `columns.group` settles it") {
  const Clinic clinic;
  for (const auto& [name, first] : {std::pair{"fit", 0}, {"held", 20}}) {
    std::string table = "path,label,patient\n";
    for (int image = first; image < first + 20; ++image) {
      clinic.write_frame(fmt::format("{}.png", image), image, 0);
      table +=
          fmt::format("{}.png,{},{:0{}}\n", image, Clinic::label_of(image), image - first / 5, first / 5);
    }
    clinic.write(std::string(name) + ".csv", table);
  }
  const std::string sets = "data.main.path = 'fit.csv'\ndata.test.path = 'held.csv'\neval.e.score = 'test'\n";
  CHECK_THAT(refuse(clinic.train(sets)),
             says("4 of the 20 images of data.test") && says("overlap = \"drop\""));
  succeed(clinic.train(sets + "eval.e.overlap = 'drop'\n"));
  CHECK(clinic.result().at("images") == 16);
  succeed(clinic.train(sets + "data.test.columns.group = 'test {patient}'\n", "renamed"));
  CHECK(clinic.result("renamed").at("images") == 20);
}

TEST_CASE("a side set from the main set's frames has none of the scored patients") {
  const Clinic clinic;
  for (int frame = 0; frame < 36; ++frame) {
    const std::string name = fmt::format("p{}/{}", frame / 3, frame % 3);
    clinic.write_frame("frames/" + name + ".png", frame / 3, frame, 2);
    clinic.write("boxes/" + name + ".txt",
                 frame % 3 == 0 ? "" : fmt::format("{} 0.25 0.25 0.5 0.5\n", frame / 3 % 2));
  }
  succeed(clinic.train("data.main.path = 'frames'\ndata.main.boxes = 'boxes'\ndata.side.like = 'main'\n" +
                       by_halves));
  std::set<std::string> side;
  for (const std::string& patch : clinic.images_of("side")) {
    side.insert(patch.substr(0, patch.find('@')));
  }
  CHECK(side.size() == 18);
  for (const std::string& name : clinic.scored()) {
    CHECK(!side.contains(name.substr(0, name.find('/')) + "/0.png"));
  }
  CHECK(clinic.scored().size() == 12);
}

TEST_CASE("a fraction or folds across a set's own splits are refused, unless `split` lists them") {
  const Clinic clinic;
  clinic.write_set("set/train", 0, 20);
  clinic.write_set("set/Test", 20, 10);
  const std::string keys = "data.main.path = 'set'\n" + GENERATE(by_folds, by_halves);
  CHECK_THAT(refuse(clinic.train(keys)), says("data.main.split is required") && says("test, train"));
  succeed(clinic.train(keys + "data.main.split = ['train', 'test']\n"));
  CHECK(clinic.result().at("classes") == nlohmann::json{"a", "b"});
}

TEST_CASE("a run keeps its rows when its folder grows, and scores none that it trained on in a new set") {
  const Clinic clinic;
  clinic.write_set("set", 10, 40);
  Words words = clinic.train("data.main.path = 'set'\n" + by_halves);
  words.emplace_back("--set=train.steps=2");
  Words paused = words;
  paused.emplace_back("--stop-at=1");
  succeed(paused);
  const std::set<std::string> trained = clinic.images_of("main");
  clinic.write_set("set", 100, 6);
  succeed(words);
  const std::set<std::string> scored = clinic.scored();
  CHECK(scored.size() == 20);

  clinic.write_set("set", 200, 6);
  succeed({"eval", clinic / "run"});
  CHECK(clinic.scored() == scored);
  CHECK(clinic.images_of("main") == trained);

  succeed({"eval", clinic / "run", "--set=data.test.fraction=[0, 1]"});
  CHECK(clinic.scored().size() == 32);
  CHECK(
      std::ranges::none_of(clinic.scored(), [&](const std::string& name) { return trained.contains(name); }));

  // As a run of the first release would be.
  fs::remove(clinic / "run/rows.safetensors");
  CHECK_THAT(refuse({"eval", clinic / "run"}), says("no longer what") && says("overlap=any"));
}

TEST_CASE("images without a label are passed over, classes match across spellings, and they sort by number") {
  const Clinic clinic;
  for (const auto& [name, word] : {std::pair{"fit", "Grade"}, {"held", "grade "}}) {
    std::string table = "path,label\n";
    for (int row = 0; row < 18; ++row) {
      clinic.write_frame(fmt::format("{}/{}.png", name, row), row, name[0]);
      table += fmt::format("{}/{}.png,{}\n", name, row,
                           row == 0   ? ""
                           : row == 1 ? "N/A"
                                      : fmt::format("{}{}", word, 2 + row % 2 * 8));
    }
    clinic.write(std::string(name) + ".csv", table);
  }
  succeed(clinic.train("data.main.path = 'fit.csv'\ndata.test.path = 'held.csv'\neval.e.score = 'test'\n"));
  CHECK(clinic.result().at("classes") == nlohmann::json{"Grade2", "Grade10"});
  CHECK(clinic.result().at("images") == 16);
  CHECK(clinic.images_of("test").size() == 18);
}

}  // namespace
}  // namespace sidelight::testing
