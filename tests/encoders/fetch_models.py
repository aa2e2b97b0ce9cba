"""Puts the models that the peer test compares into the Hugging Face cache."""

from pathlib import Path

from huggingface_hub import hf_hub_download

for model in Path(__file__).with_name("published_models.txt").read_text().split():
    preprocessor = [] if model.startswith("timm/") else ["preprocessor_config.json"]
    for file in ["config.json", "model.safetensors", *preprocessor]:
        hf_hub_download(model, file)
