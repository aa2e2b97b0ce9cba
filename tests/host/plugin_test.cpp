#include <catch2/catch_test_macros.hpp>

#include <sidelight/gradients.hpp>

#include "base/shared_library.hpp"
#include "small_manifest.hpp"
#include "support/computation.hpp"
#include "support/errors.hpp"
#include "support/tiny_project.hpp"
#include "train/step_graph.hpp"

namespace sidelight::testing {
namespace {

std::string failure_to_plan(const std::string& method, const std::vector<std::string>& overrides = {}) {
  return error_of([&] {
    plan_step(Experiment(manifest_for(method, overrides)), {backend_named("reference"), DType::f32, 1});
  });
}

int64_t encoder_parameters(const std::vector<std::string>& overrides) {
  const Experiment experiment(manifest_for("barlow_twins", overrides));
  int64_t count = 0;
  for (const StateDeclaration& state : experiment.model.states()) {
    count += state.is_trained && state.name.starts_with("encoder.") ? element_count(state.shape) : 0;
  }
  return count;
}

TEST_CASE("resnet has as many parameters as torchvision's networks without their classifier") {
  CHECK(encoder_parameters({"encoder.depth=10"}) == 4'905'792);
  CHECK(encoder_parameters({"encoder.depth=18"}) == 11'176'512);
  CHECK(encoder_parameters({"encoder.depth=34"}) == 21'284'672);
  CHECK(encoder_parameters({"encoder.depth=50"}) == 23'508'032);
  CHECK(encoder_parameters({"encoder.depth=50", "encoder.stages=[3, 4, 23, 3]"}) == 42'500'160);
  CHECK(encoder_parameters({"data.main.channels=1"}) == 11'176'512 - 2 * 64 * 7 * 7);
}

TEST_CASE("each stem leaves the first stage its own map size") {
  for (const auto& [stem, size] :
       std::map<std::string, int64_t>{{"standard", 8}, {"small", 16}, {"cifar", 32}}) {
    const Experiment experiment(manifest_for("barlow_twins", {"encoder.stem=" + stem}));
    Tracer tracer(DType::f32);
    const Tensor images = tracer.input("images", Shape{4, 32, 32, 3});
    std::map<std::string, Shape> shapes;
    experiment.model.trace_step(tracer, {images, images}, [&](const ModuleCall& call) {
      shapes[call.path] = call.output.shape();
      return call.output;
    });
    CHECK(shapes.at("encoder.layer1.1") == Shape{4, size, size, 64});
    CHECK(shapes.at("encoder") == Shape{4, 512});
  }
}

TEST_CASE("the host sees each module's input, and can add a trained branch from it to the output") {
  for (const auto& [encoder, layer] : std::map<std::string, std::string>{
           {"encoder={plugin='vit', width=8, heads=2, depth=1}", "encoder.blocks.0.mlp.fc1"},
           {"encoder={plugin='convnext', stages=[1], widths=[8]}", "encoder.stages.0.blocks.0.mlp.fc1"}}) {
    INFO(encoder);
    const Experiment experiment(manifest_for("barlow_twins", {encoder}));
    Tracer tracer(DType::f32);
    const Tensor images = tracer.input("images", Shape{4, 32, 32, 3});
    const Tensor adapter = tracer.input("adapter", Shape{32, 8});
    std::map<std::string, ModuleCall> calls;
    const StepTrace step = experiment.model.trace_step(tracer, {images, images}, [&](const ModuleCall& call) {
      calls[call.path] = call;
      return call.path == layer ? call.output + linear(call.input, adapter) : call.output;
    });
    CHECK(calls.at("encoder").input.handle().id == images.handle().id);
    CHECK(calls.at("projector").input.handle().id == calls.at("encoder").output.handle().id);
    CHECK(calls.at("projector.1").input.handle().id == calls.at("projector.0").output.handle().id);
    CHECK(calls.at(layer).input.size(-1) == 8);
    CHECK(sl::grad(step.loss, {adapter})[0].shape() == adapter.shape());
  }
}

TEST_CASE("starting weights follow their distribution and depend on the seed and the name alone") {
  const StateDeclaration normal("a", {{"shape", Shape{20000}}, {"normal", 0.5}});
  const StateDeclaration uniform("a", {{"shape", Shape{20000}}, {"uniform", 0.5}});
  const auto mean_square = [](const HostTensor& values) {
    double total = 0;
    for (const double value : values.numbers()) {
      total += value * value / 20000;
    }
    return total;
  };
  CHECK(std::abs(mean_square(normal.initial_value(0, DType::f32)) - 0.25) < 0.01);
  CHECK(std::abs(mean_square(uniform.initial_value(0, DType::f32)) - 0.25 / 3) < 0.003);
  CHECK((normal.initial_value(1, DType::f32) == normal.initial_value(1, DType::f32)));
  CHECK((normal.initial_value(1, DType::f32) != normal.initial_value(2, DType::f32)));
  const StateDeclaration other("b", {{"shape", Shape{20000}}, {"normal", 0.5}});
  CHECK((normal.initial_value(1, DType::f32) != other.initial_value(1, DType::f32)));
}

TEST_CASE("a plugin's fault is reported with its file and the remedy") {
  const TinyProject project;
  const std::map<std::string, std::string> messages{
      {"throws", "no luck"},
      {"state twice", "the state steps is declared twice"},
      {"early tensor", "only while a step is traced"},
      {"third view", "the method has 2"},
      {"no loss", "adds no loss"},
      {"not copied", "'teacher' has no copy of steps"},
      {"shape", "matmul in probe needs equal inner sizes"},
      {"vector loss", "'rows' must be one number, not [4, 512]"},
      {"name twice", "'spread' is already logged"},
      {"late state", "only in the plugin's constructor"},
      {"keeps a tensor", "earlier trace"}};
  for (const auto& [fault, message] : messages) {
    INFO(fault);
    CHECK_THAT(failure_to_plan("probe", {"method.fault=" + fault}), says("probe_method.so") && says(message));
  }
  CHECK_THAT(failure_to_plan("probe", {"method.fault=bad suggestion"}), says("views.flop"));
}

TEST_CASE("a method names its own views, and suggests their defaults") {
  const TinyProject project;
  const Experiment experiment(manifest_for("probe", {"views.narrow.size=16"}));
  REQUIRE(experiment.views.size() == 2);
  CHECK(experiment.views[0].height == 32);
  CHECK(experiment.views[0].crop_scale[1] == 1);
  CHECK(experiment.views[1].height == 16);
  CHECK(experiment.views[1].crop_scale[1] == 0.5);
}

TEST_CASE("corinfomax refuses a batch whose covariance would be singular") {
  CHECK_THAT(failure_to_plan("corinfomax", {"method.projector=[64]"}),
             says("raise train.batch_size above 64"));
}

TEST_CASE("a counter kept in C++ is caught by tracing twice") {
  const TinyProject project;
  CHECK_THAT(failure_to_plan("probe", {"method.fault=counts"}),
             says("different graphs, first at the op affine in probe"));
}

TEST_CASE("side information needs an embedding, or else the backbone's features") {
  const TinyProject project;
  std::vector<std::string> overrides{"data.side.path=absent", "data.side.ratio=0.5",
                                     "regularizer.side_information.gamma=1"};
  CHECK_THAT(failure_to_plan("probe", overrides), says("publishes no 'embedding'"));
  overrides.emplace_back("regularizer.side_information.softmax_input=backbone");
  const Experiment experiment(manifest_for("probe", overrides));
  CHECK(plan_step(experiment, {backend_named("reference"), DType::f32, 1}).outputs.terms ==
        std::vector<std::string>{"spread", "side_information"});
}

TEST_CASE("a file that does not load is named, but stops only a run that needs it") {
  const ScratchFolder folder;
  folder.write("junk.so", "not a library");
  fs::copy(library_folder() / "backends/reference.so", folder / "other.so");
  fs::copy(library_folder() / "test_plugins/future_abi.so", folder.path());
  const ScopedVariable plugins("SIDELIGHT_PLUGINS",
                               folder.path().string() + ":" + (folder / "absent").string());

  CHECK(encoder_parameters({}) > 0);
  CHECK_THAT(failure_to_plan("future"),
             says("future_abi.so was built for plugin ABI 2, and this program has ABI 1"));
  CHECK_THAT(failure_to_plan("unheard_of"),
             says("junk.so is not a plugin") && says("other.so is not a plugin") && says("cannot list"));
}

TEST_CASE("two plugins of one name are refused with both files") {
  const ScratchFolder folder;
  fs::copy(library_folder() / "plugins/resnet.so", folder / "mine.so");
  const ScopedVariable plugins("SIDELIGHT_PLUGINS", folder.path().string());
  CHECK_THAT(failure_to_plan("barlow_twins"), says("mine.so") && says("plugins/resnet.so"));
}

}  // namespace
}  // namespace sidelight::testing
