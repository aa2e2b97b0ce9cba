"""Compares foundation models' architectures and files, small and with random weights: PROGRAM SCRATCH."""

import argparse
import collections
import json
import os
import shutil
import sys

import numpy as np
import timm
import torch
import transformers
from comparison import IMAGENET, Comparison, batch, noise, shaken
from safetensors.torch import load_file, save_file
from timm.layers import SwiGLU, SwiGLUPacked
from timm.models._hub import save_for_hf

comparison = Comparison(*sys.argv[1:])
folder = comparison.scratch / "model"
torch.manual_seed(0)
own_grid, other_grid = noise(32, 32), noise(24, 48)
SMALL_TIMM = {"img_size": 32, "patch_size": 8, "embed_dim": 24, "depth": 2, "num_heads": 3}
SMALL = {
    "image_size": 32,
    "patch_size": 8,
    "hidden_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
}


def check_both_grids(name, features, options=""):
    for grid, images in (("its own grid", own_grid), ("another", other_grid)):
        expected = features(batch(images, *IMAGENET))
        comparison.check(f"{name}, on {grid}", images, "vit", folder, expected, options)
    # A run's own file must say all that the config did.
    own_file = shutil.copy(comparison.run / "encoder.safetensors", comparison.scratch / "own.safetensors")
    comparison.check(f"{name}, from a run", images, "vit", own_file, expected)


def check_timm(name, architecture, joins_mean=False, in_code=None, **arguments):
    """`in_code` are the arguments that a model's card gives, and its config does not."""
    arguments |= SMALL_TIMM
    network = timm.create_model(
        architecture, num_classes=0, dynamic_img_size=True, **arguments, **(in_code or {})
    )
    shaken(network).pretrained_cfg.update(mean=IMAGENET[0], std=IMAGENET[1])
    shutil.rmtree(folder, ignore_errors=True)
    save_for_hf(network, folder, model_args=arguments, safe_serialization=True)

    def joined(pixels):
        tokens = network.forward_features(pixels)
        return torch.cat([tokens[:, 0], tokens[:, network.num_prefix_tokens :].mean(1)], 1)

    check_both_grids(f"timm {name}", *((joined, 'pool = "both"') if joins_mean else (network,)))


def publish(network, **options):
    shutil.rmtree(folder, ignore_errors=True)
    shaken(network).save_pretrained(folder, **options)
    statistics = {"image_mean": IMAGENET[0], "image_std": IMAGENET[1]}
    (folder / "preprocessor_config.json").write_text(json.dumps(statistics))
    return network


def check_transformers(name, network, **arguments):
    tower = getattr(publish(network), "vision_model", network)
    check_both_grids(f"transformers {name}", lambda pixels: tower(pixels, **arguments).pooler_output)


def check_architectures():
    swiglu = {"mlp_layer": SwiGLUPacked, "act_layer": torch.nn.SiLU}
    check_timm("UNI", "vit_large_patch16_224", init_values=1.0)
    check_timm("H-optimus", "vit_giant_patch14_reg4_dinov2")
    check_timm("Prov-GigaPath", "vit_giant_patch14_dinov2")
    uni2 = {"init_values": 1.0, "mlp_ratio": 2.66667 * 2, "no_embed_class": True, "reg_tokens": 8}
    check_timm("UNI2", "vit_giant_patch14_224", in_code=swiglu | uni2)
    virchow = {"init_values": 1.0, "mlp_ratio": 5.3375, "reg_tokens": 4, "global_pool": ""}
    check_timm("Virchow2", "vit_huge_patch14_224", joins_mean=True, in_code=swiglu, **virchow)
    unpacked = swiglu | {"mlp_layer": SwiGLU}
    check_timm("unpacked SwiGLU with query-key norms", "vit_tiny_patch16_224", in_code=unpacked, qk_norm=True)
    check_timm("CLIP with QuickGELU", "vit_base_patch16_clip_quickgelu_224")
    check_timm("CLIP", "vit_base_patch16_clip_224")

    config = transformers.Dinov2Config(use_swiglu_ffn=True, **SMALL)
    check_transformers("Midnight", transformers.Dinov2Model(config))
    small = SMALL | {"intermediate_size": 40}
    gated = {"use_gated_mlp": True, "hidden_act": "silu", "query_bias": False, "value_bias": False}
    for name, variant in {"DINOv3": {}, "DINOv3 with SwiGLU": gated | {"rope_theta": 50.0}}.items():
        config = transformers.DINOv3ViTConfig(num_register_tokens=4, **small, **variant)
        check_transformers(name, transformers.DINOv3ViTModel(config))
    text = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    for name in ("CLIP", "Siglip"):
        config = getattr(transformers, name + "Config")(vision_config=small, text_config=text)
        check_transformers(name, getattr(transformers, name + "Model")(config), interpolate_pos_encoding=True)
    save_file(load_file(folder / "model.safetensors"), bare := comparison.scratch / "tower.safetensors")
    comparison.check_refused(own_grid, bare, "heads = 3", "encoder.activation", "tanh_gelu")


def under(prefix, states):
    return {prefix + name: tensor for name, tensor in states.items()}


def check_checkpoints():
    teacher, student = (
        shaken(timm.create_model("vit_giant_patch14_reg4_dinov2", num_classes=0, **SMALL_TIMM))
        for _ in range(2)
    )
    states, expected = teacher.state_dict(), teacher(batch(own_grid, *IMAGENET))
    file = comparison.scratch / "checkpoint.pth"

    def check(name, content, options="", **saving):
        torch.save(content, file, **saving)
        comparison.check(name, own_grid, "vit", file, expected, f"heads = 3\n{options}")

    head = torch.nn.Linear(24, 5).state_dict()
    lightning = {
        "state_dict": under("backbone.", states) | under("projection_head.", head),
        "optimizer_states": [{"state": {0: {"step": torch.tensor(3), "exp_avg": torch.ones(5)}}}],
        "args": argparse.Namespace(rate=0.1, names={"a"}, seed=2**70),
        "random": np.random.get_state(),
        "history": collections.defaultdict(list, loss=[1.5, None, b"bytes"]),
    }
    lightning["itself"] = [lightning["history"]] * 2
    check("a state dict", states)
    check("parameters", {"model": under("module.", dict(teacher.named_parameters()))})
    check("a whole checkpoint", lightning)
    check("the same in protocol 4", lightning, pickle_protocol=4)
    check("the same before PyTorch 1.6", lightning, _use_new_zipfile_serialization=False)
    flat = torch.cat(
        [tensor.double().permute(*reversed(range(tensor.ndim))).flatten() for tensor in states.values()]
    )
    parts = flat.split([tensor.numel() for tensor in states.values()])
    strided = {
        name: part.view(tensor.shape[::-1]).permute(*reversed(range(tensor.ndim)))
        for (name, tensor), part in zip(states.items(), parts, strict=True)
    }
    check("transposed views of one storage", strided)

    original = {"mask_token": torch.ones(1, 24)}
    for name, tensor in states.items():
        for ours, theirs in {
            "reg_token": "register_tokens",
            "fc1": "w12",
            "fc2": "w3",
            "blocks.1.": "blocks.1.1.",
            "blocks.0.": "blocks.0.0.",
        }.items():
            name = name.replace(ours, theirs)
        original[name] = tensor
    check("DINOv2's own names", {"teacher": under("backbone.", original) | under("dino_head.", head)})

    both = {"student": under("module.backbone.", student.state_dict()), "teacher": under("backbone.", states)}
    check("the teacher of two", both, "weights_prefix = 'teacher'")
    comparison.check_refused(own_grid, file, "heads = 3", '"student.module.backbone", "teacher.backbone"')
    comparison.check_refused(own_grid, file, "weights_prefix = 'techer'", "starts no tensor's name")
    check("the top one of two", states | under("ema.", student.state_dict()), "weights_prefix = ''")
    comparison.check_refused(own_grid, file, "heads = 3", "several encoders")

    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(comparison.scratch / "ran"),)

    check("a checkpoint with code", {"state_dict": states, "hook": MakesAFolder()})
    assert not (comparison.scratch / "ran").exists()
    torch.save(teacher, file)
    comparison.check_refused(own_grid, file, "heads = 3", "checkpoint.pth", "state_dict()")

    for dtype in (torch.float16, torch.bfloat16):
        torch.save(teacher.to(dtype).state_dict(), file)
        expected = teacher.float()(batch(own_grid, *IMAGENET))
        comparison.check(f"a state dict in {dtype}", own_grid, "vit", file, expected, "heads = 3")


def check_folders():
    network = transformers.Dinov2Model(transformers.Dinov2Config(**SMALL))
    expected = publish(network, max_shard_size="20KB")(batch(own_grid, *IMAGENET)).pooler_output
    shards = sorted(folder.glob("*.safetensors"))
    assert len(shards) > 1
    comparison.check("shards", own_grid, "vit", folder, expected)
    states = {name: tensor for shard in shards for name, tensor in load_file(shard).items()}
    shards[0].unlink()
    comparison.check_refused(own_grid, folder, "", shards[0].name)
    (folder / "model.safetensors.index.json").unlink()
    torch.save(states, folder / "pytorch_model.bin")
    comparison.check("pytorch_model.bin", own_grid, "vit", folder, expected)


check_architectures()
check_checkpoints()
check_folders()
comparison.finish()
