"""Compares published models, loaded by name: PROGRAM SCRATCH CIFAR10_FILE MODEL..."""

import json
import sys
from pathlib import Path

import numpy as np
import timm
from comparison import Comparison, batch
from huggingface_hub import hf_hub_download
from PIL import Image
from transformers import AutoModel

program, scratch, cifar, *models = sys.argv[1:]
records = np.fromfile(cifar, np.uint8, 4 * 3073).reshape(4, 3073)
images = [
    Image.fromarray(pixels).resize((224, 224), Image.Resampling.BICUBIC)
    for pixels in records[:, 1:].reshape(4, 3, 32, 32).transpose(0, 2, 3, 1)
]

comparison = Comparison(program, scratch)
for model in models:
    if model.startswith("timm/"):
        network = timm.create_model(f"hf-hub:{model}", pretrained=True, num_classes=0).eval()
        expected = network(batch(images, network.pretrained_cfg["mean"], network.pretrained_cfg["std"]))
    else:
        preprocessor = json.loads(Path(hf_hub_download(model, "preprocessor_config.json")).read_text())
        network = AutoModel.from_pretrained(model).eval()
        output = network(batch(images, preprocessor["image_mean"], preprocessor["image_std"]))
        expected = output.pooler_output if "resnet" in model else output.last_hidden_state[:, 0]
    comparison.check(model, images, "resnet" if "resnet" in model else "vit", model, expected)
comparison.finish()
