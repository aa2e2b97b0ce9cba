"""Compares small networks with random weights, as each library saves them: PROGRAM SCRATCH."""

import json
import sys

import numpy as np
import timm
import torch
import torchvision
import transformers
from comparison import IMAGENET, Comparison, batch, noise, shaken
from safetensors.torch import load_file, save_file
from timm.models._hub import save_for_hf
from timm.models._manipulate import adapt_input_conv
from torchvision.models.convnext import CNBlockConfig, ConvNeXt

OTHER = ([0.3, 0.5, 0.6], [0.2, 0.4, 0.3])

comparison = Comparison(*sys.argv[1:])
folder = comparison.scratch / "model"
bare_file = comparison.scratch / "bare.safetensors"
torch.manual_seed(0)


def check_timm(name, plugin, images, architecture, **arguments):
    network = shaken(timm.create_model(architecture, **arguments))
    network.pretrained_cfg.update(mean=OTHER[0], std=OTHER[1])
    save_for_hf(network, folder, model_args=arguments, safe_serialization=True)
    network.reset_classifier(0)
    comparison.check(f"timm {name}", images, plugin, folder, network(batch(images, *OTHER)))
    return network


def check_export(network):
    exported, expected = load_file(comparison.run / "encoder.safetensors"), network.state_dict()
    torch.testing.assert_close(exported, dict(expected), rtol=0, atol=0)


def check_transformers(name, plugin, images, network, **arguments):
    shaken(network).save_pretrained(folder)
    preprocessor = {"image_mean": OTHER[0], "image_std": OTHER[1]}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    output = network.base_model(batch(images, *OTHER), **arguments)
    expected = output.last_hidden_state[:, 0] if plugin == "vit" else output.pooler_output
    comparison.check(f"transformers {name}", images, plugin, folder, expected)


def check_torchvision(name, plugin, images, network, head, dtype=torch.float32, options=""):
    save_file(shaken(network).to(dtype).state_dict(), bare_file)
    network.float().set_submodule(head, torch.nn.Identity())
    expected = network(batch(images, *IMAGENET))
    comparison.check(f"torchvision {name}", images, plugin, bare_file, expected, options)


def check_grey():
    network = shaken(timm.create_model("resnet18", num_classes=0))
    save_file(network.state_dict(), bare_file)
    network.conv1.weight.data = adapt_input_conv(1, network.conv1.weight.data)
    images = [image.convert("L") for image in noise(32, 32)]
    expected = network(batch(images, *(np.mean(statistic) for statistic in IMAGENET)))
    comparison.check("timm ResNet-18 on grey images", images, "resnet", bare_file, expected)


square, oblong = noise(32, 32), noise(32, 48)

stages = {"depths": [1, 2, 1, 1], "dims": [8, 12, 16, 24]}
check_export(check_timm("ConvNeXt", "convnext", noise(70, 45), "convnext_tiny", **stages))
check_timm("ConvNeXt with 1x1 convolutions", "convnext", square, "convnext_atto", **stages)
check_export(check_timm("DINO ViT-S/16", "vit", noise(224, 224), "vit_small_patch16_224.dino"))
blocks = {"img_size": [32, 48], "patch_size": 8, "embed_dim": 24, "depth": 2, "num_heads": 3}
for name, variant in {
    "ViT with registers and layer scale": {"reg_tokens": 2, "init_values": 0.5, "mlp_ratio": 2.6},
    "ViT with no position for its registers": {"reg_tokens": 2, "no_embed_class": True},
}.items():
    check_export(check_timm(name, "vit", oblong, "vit_tiny_patch16_224", **blocks, **variant))
check_timm(
    "ViT on another grid", "vit", noise(48, 24), "vit_tiny_patch16_224", **blocks, dynamic_img_size=True
)

blocks = {
    "image_size": 32,
    "patch_size": 8,
    "hidden_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
}
network = transformers.ViTModel(transformers.ViTConfig(intermediate_size=40, **blocks))
check_transformers("ViT on another grid", "vit", oblong, network, interpolate_pos_encoding=True)
network = transformers.Dinov2WithRegistersModel(transformers.Dinov2WithRegistersConfig(**blocks))
check_transformers("DINOv2 with registers", "vit", square, network)
check_transformers("DINOv2 with registers on a smaller grid", "vit", noise(16, 24), network)
config = transformers.ConvNextConfig(patch_size=2, depths=stages["depths"], hidden_sizes=stages["dims"])
check_transformers("ConvNeXt", "convnext", oblong, transformers.ConvNextForImageClassification(config))
config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[2, 1], layer_type="basic")
check_transformers("ResNet", "resnet", oblong, transformers.ResNetModel(config))

check_torchvision("ResNet-18 in F16", "resnet", oblong, torchvision.models.resnet18(), "fc", torch.float16)
network = ConvNeXt([CNBlockConfig(8, 16, 2), CNBlockConfig(16, None, 1)])
check_torchvision("ConvNeXt in BF16", "convnext", oblong, network, "classifier.2", torch.bfloat16)
network = torchvision.models.VisionTransformer(32, 8, 2, 3, 24, 48)
check_torchvision("ViT", "vit", square, network, "heads", options="heads = 3")
check_grey()
comparison.finish()
