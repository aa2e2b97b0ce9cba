"""`fit` on generated spots: its scores are scikit-learn's, and its maps and masks lie on the spots."""

import csv
import json
from pathlib import Path

import numpy as np
from PIL import Image
from program import sidelight
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score, mean_absolute_error, r2_score, roc_auc_score

random = np.random.default_rng(0)
Path("images").mkdir()
Path("masks").mkdir()
Path("side").mkdir()


def background():
    return random.integers(100, 120, 3) + random.integers(0, 6, (48, 48, 3))


lines, masks = ["path,label,patient,site,extent,mask"], []
for index in range(90):
    pixels, mask = background(), np.zeros((48, 48), bool)
    extent = random.integers(10, 20)
    top, left = random.integers(0, 48 - extent, 2)
    mask[top : top + extent, left : left + extent] = True
    is_red = index // 3 % 2 == 0
    # One site cannot tell the colours apart.
    pixels[mask] += [60, 0, 60] if index >= 72 else [80, 0, 0] if is_red else [0, 0, 80]
    Image.fromarray(pixels.astype(np.uint8)).save(f"images/{index:02}.png")
    Image.fromarray(mask.astype(np.uint8)).save(f"masks/{index:02}.png")
    Image.fromarray(background().astype(np.uint8)).save(f"side/{index:02}.png")
    label, site = "red" if is_red else "blue", "dim" if index >= 72 else "bright"
    lines.append(f"images/{index:02}.png,{label},p{index // 3},{site},{extent},masks/{index:02}.png")
    masks.append(mask)
Path("rows.csv").write_text("\n".join(lines))
Path("start.toml").write_text("""
data.main.path = "images"
encoder = { plugin = "resnet", stages = [1, 1, 1], width = 8, stem = "cifar" }
method = { plugin = "barlow_twins", projector = [8] }
""")
sidelight("train", "start.toml", "--out", "start", "--stop-at", "0")


def fit(run, images, *settings, side=("--side", "side")):
    keys = [f"--set={setting}" for setting in settings]
    sidelight("fit", images, *side, "--weights", "start/encoder.safetensors", "--out", run, *keys)
    return json.loads(Path(run, "results.json").read_text())["eval"].get("fit")


def column(file, name, kind=str):
    return np.array([kind(row[name]) for row in csv.DictReader(Path(file).read_text().splitlines())])


# Classes, by site and by patient.
result = fit("classes", "rows.csv", "eval.fit.by=site")
scored = "classes/evaluations/fit/predictions-linear.csv"
labels, predicted, groups = (column(scored, name) for name in ("label", "prediction", "group"))
assert np.isclose(result["linear"]["mean_per_class"], balanced_accuracy_score(labels, predicted))
assert all(len(set(column(scored, "fold")[groups == group])) == 1 for group in groups)
worst, best = result["details"]["by_value"]
assert (worst["value"], worst["images"], best["value"]) == ("dim", 18, "bright") and best["score"] > 0.9
assert np.isclose(worst["score"], balanced_accuracy_score(labels[72:], predicted[72:]))
red = column(scored, "p_red", float)
pooled = np.where(red.reshape(30, 3).mean(1) > 0.5, "red", "blue")
assert np.isclose(result["details"]["pooled"][0]["score"], balanced_accuracy_score(labels[::3], pooled))
threshold = result["details"]["thresholds"][1]["threshold"]
assert np.isclose(threshold, np.sort(red[labels == "red"])[2], atol=1e-5)
assert sum(row["images"] for row in result["details"]["calibration"]) == 90
assert [row["labels_a_class"] for row in result["details"]["learning_curve"]] == [1, 2, 5, 10, 20]

for words in ([], ["--class", "red"]):
    sidelight("explain", "classes", "images", "--out", "maps", *words)
    maps = [np.load(f"maps/{index:02}.npy") for index in (0, 1, 2, 6, 7, 8)]
    aucs = [
        roc_auc_score(masks[index].ravel(), one.ravel())
        for index, one in zip((0, 1, 2, 6, 7, 8), maps, strict=True)
    ]
    assert np.mean(aucs) > 0.75 and Image.open("maps/00.png").size == (48, 48), (words, aucs)

# Numbers.
result = fit("numbers", "rows.csv", "eval.fit.regression=extent", "eval.fit.choose_lens=false")
scored = "numbers/evaluations/fit/predictions-ridge.csv"
targets, predicted = column(scored, "target", float), column(scored, "prediction", float)
wanted = [
    r2_score(targets, predicted),
    mean_absolute_error(targets, predicted),
    spearmanr(targets, predicted)[0],
]
assert np.allclose(
    [result["ridge"][name] for name in ("r2", "mean_absolute_error", "spearman")], wanted, atol=1e-4
)
sidelight("embed", "numbers", "images", "--out", "features.npy")
sidelight("predict", "numbers", "images", "--out", "numbers.csv")
features = np.load("features.npy").astype(float)
features /= np.linalg.norm(features, axis=1, keepdims=True)
features = (features - features.mean(0)) / (features.std(0, ddof=1) + 1e-6)
ridge = Ridge(result["ridge"]["selected"]["ridge"]).fit(features, targets)
assert np.allclose(column("numbers.csv", "prediction", float), ridge.predict(features), atol=2e-3)

# Outlines, whose masks are named by a column, a folder or a pattern.
results = [
    fit(f"outlines{number}", images, f"eval.fit.outlines={place}", "data.main.columns.group=''", side=())[
        "linear"
    ]
    for number, (images, place) in enumerate(
        [("rows.csv", "mask"), ("images", "../masks"), ("images", "../masks/{stem}.png")]
    )
]
assert results[0]["dice"] == results[1]["dice"] == results[2]["dice"] > 0.75, results[0]["dice"]
# The same masks as black paint on a transparent layer, stretched to twice their height.
Path("layers").mkdir()
for index, mask in enumerate(masks):
    alpha = 255 * mask.repeat(2, axis=0).astype(np.uint8)
    Image.fromarray(np.dstack([0 * alpha, alpha])).save(f"layers/{index:02}.png")
keys = "eval.fit.outlines=../layers", "eval.fit.stretch_masks=true", "data.main.columns.group=''"
assert fit("layered", "images", *keys, side=())["linear"]["dice"] == results[0]["dice"]
sidelight("predict", "outlines0", "images", "--out", "outlined.csv")
drawn = [np.array(Image.open(file)) > 0 for file in column("outlined.csv", "mask")]
dice = [2 * (one & mask).sum() / (one.sum() + mask.sum()) for one, mask in zip(drawn, masks, strict=True)]
assert abs(np.mean(dice) - results[0]["dice"]) < 0.03
sidelight("embed", "outlines0", "images", "--patches", "--out", "patches.npy")
assert np.load("patches.npy").shape == (90, 24, 24, 8 + 16 + 32)

# No labels: the three images with a spot come first.
Path("mixed").mkdir()
for index in range(20):
    pixels = np.array(Image.open(f"images/{index:02}.png")) if index < 3 else background().astype(np.uint8)
    Image.fromarray(pixels).save(f"mixed/{index:02}.png")
assert fit("ranked", "mixed") is None
assert sorted(column("ranked/ranking.csv", "name")[:3]) == ["00.png", "01.png", "02.png"]
sidelight("predict", "ranked", "mixed", "--out", "scores.csv")
assert np.allclose(
    np.sort(column("scores.csv", "unlike_side", float))[::-1],
    column("ranked/ranking.csv", "unlike_side", float),
)
