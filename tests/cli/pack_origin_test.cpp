#include <catch2/catch_test_macros.hpp>

#include "program.hpp"
#include "support/errors.hpp"
#include "train/run_lock.hpp"

namespace sidelight::testing {
namespace {

class PackedProject : public TinyProject {
 public:
  Words pack(const Words& more = {}) const {
    Words words{"data", "pack", manifest(), "--out", path() / "packs"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }
  Words check() const { return {"check", path() / "packs/manifest.toml"}; }
};

TEST_CASE("a pack is refused once its folder has other images, classes or pixels") {
  const PackedProject project;
  const auto refusal_after = [&](const std::function<void()>& change) {
    succeed(project.pack());
    CHECK_THAT(succeed(project.check()), !says("touched"));
    change();
    return refuse(project.check());
  };
  CHECK_THAT(refusal_after([&] { project.write_image("main/light/99.png", 190); }),
             says("data.main.path is a pack of") && says("light/99.png is new"));
  CHECK_THAT(refusal_after([&] { fs::remove(project / "main/light/99.png"); }), says("light/99.png is gone"));
  CHECK_THAT(refusal_after([&] { fs::rename(project / "test/light", project / "test/pale"); }),
             says("it has pale/00.png where the pack has light/00.png"));
  CHECK_THAT(refusal_after([&] { project.write_image("side/05.png", 50); }),
             says("05.png has other pixels") && says("data.side.check_source = false"));
  succeed({"check", project / "packs/manifest.toml", "--set=data.side.check_source=false"});
}

TEST_CASE("a pack is refused once its table gives other labels") {
  const PackedProject project;
  const std::string rows = "path,label\ntest/dark/00.png,a\ntest/light/00.png,b\ntest/light/01.png,";
  succeed(project.pack({"--set=data.test.path=" + project.write("test.csv", rows + "b").string()}));
  project.write("test.csv", rows + "a");
  CHECK_THAT(refuse(project.check()), says("the label of test/light/01.png was 'b' and is 'a'"));
}

TEST_CASE("a pack serves if its source was only touched, or has an image that it had to leave out") {
  const PackedProject project;
  project.write("main/dark/03.png", "");
  succeed(project.pack({"--set=data.main.unreadable=0.1"}));
  succeed(project.check());
  const fs::path image = project / "main/dark/00.png";
  fs::last_write_time(image, fs::last_write_time(image) + std::chrono::hours(1));
  CHECK_THAT(succeed(project.check()), says("have been touched"));
  project.write_image("main/dark/03.png", 60);
  CHECK_THAT(refuse(project.check()), says("dark/03.png"));
}

TEST_CASE("only one process packs into a folder, and an idle key of a base file stays behind") {
  const PackedProject project;
  {
    const RunLock other(project / "packs");
    CHECK_THAT(refuse(project.pack()), says("another process"));
  }
  project.write("base.toml", "views.blur_sigma = [1, 2]\n" + read_file(project.manifest()));
  project.write("tiny.toml", "extends = 'base.toml'");
  succeed(project.pack());
  succeed(project.check());
}

}  // namespace
}  // namespace sidelight::testing
