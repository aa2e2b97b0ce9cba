// Each shipped method and encoder at a size for TinyProject.
#pragma once

#include <fmt/format.h>

#include <map>
#include <string>

namespace sidelight::testing {

/// By plugin, options that make it tiny.
using OptionTable = std::map<std::string, std::string>;

inline const OptionTable encoders{
    {"convnext", "stages = [1, 1]\nwidths = [4, 8]\npatch = 1\ndrop_path = 0.3\nlayer_scale = 0.5"},
    {"resnet", "stages = [1, 1]\nwidth = 4\nstem = 'cifar'"},
    {"vit", "width = 8\ndepth = 2\nheads = 2\npatch = 2\ndrop_path = 0.3\nregisters = 1\nlayer_scale = 0.5"}};

inline const OptionTable methods{
    {"barlow_twins", "projector = [16, 4]"},
    {"byol", "projector = [16, 4]\npredictor = 8"},
    {"corinfomax", "projector = [16, 4]"},
    {"dino", "projector = [16, 4]\nprototypes = 6\nlocal_views = 2"},
    {"dinov2", "projector = [16, 4]\nprototypes = 6\nlocal_views = 1"},
    {"distill", "[teacher]\nplugin = 'vit'\nwidth = 8\ndepth = 1\nheads = 2\npatch = 2\nimage_size = 6"},
    {"mae", "decoder_width = 8\ndecoder_depth = 1"},
    {"moco", "projector = [16, 4]\nqueue = 20"},
    {"msn", "projector = [16, 4]\nprototypes = 6\nfocal_views = 2"},
    {"paired", "projector = [16, 4]\n[components.size]\nregion = [0, 0, 4, 8]"},
    {"sepclr", "projector = [16, 4]\nfeatures = 6"},
    {"sigma_je", "projector = [16, 4]\nloss = 'infonce'\npairs = 'all'\nshared_projector = true"},
    {"simclr", "projector = [16, 4]"},
    {"splicer", "projector = [16, 6]"},
    {"supervised", ""},
    {"trident", "projector = [16, 4]\n[components.first]\nchannels = [0, 1]"},
    {"vicreg", "projector = [16, 4]"}};

inline bool needs_tokens(const std::string& method) {
  return method == "mae" || method == "dinov2";
}

inline std::string manifest_text(const std::string& method, const std::string& encoder, bool has_side) {
  return fmt::format(
      R"(
    data.main.path = "main"
    data.test.path = "test"
    train = {{ epochs = 2, batch_size = 8 }}
    eval.shade = {{ score = "test", linear.epochs = 5 }}
    {}
    [encoder]
    plugin = "{}"
    {}
    [method]
    plugin = "{}"
    {})",
      has_side ? "data.side = { path = 'side', ratio = 0.25 }\n[regularizer.side_information]\n" : "",
      encoder, encoders.at(encoder), method, methods.at(method));
}

}  // namespace sidelight::testing
