"""Validates manifests against the program's schema: PROGRAM."""

import json
import tomllib

from jsonschema import Draft7Validator
from program import SOURCE, sidelight

schema = json.loads(sidelight("schema"))
Draft7Validator.check_schema(schema)
validator = Draft7Validator(schema)

files = [
    file
    for folder in ("configs", "examples", "plugins", "bench")
    for file in (SOURCE / folder).rglob("*.toml")
] + list((SOURCE / "tests/fixtures").rglob("manifest.toml"))
assert len(files) > 100
faults = [
    f"{file}: {error.json_path}: {error.message}"
    for file in files
    for error in validator.iter_errors(tomllib.loads(file.read_text()))
]
assert not faults, "\n".join(faults)

for mistake in (
    "train.epoch = 3",
    "train.epochs = 2.5",
    "data.side.ratio = 2",
    "data.test.ratio = 0.1",
    "optimiser.name = 'adma'",
    "views.first.flip = 'yes'",
    "encoder = { plugin = 'resnet', stem = 'big' }",
    "method = { plugin = 'simclr', off_diagonal = 1 }",
    "regularizer.side_information.gamma = 'large'",
):
    assert not validator.is_valid(tomllib.loads(mistake)), mistake
