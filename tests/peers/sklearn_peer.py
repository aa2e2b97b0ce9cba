"""Recomputes results.json from the saved predictions and features with scikit-learn: PROGRAM."""

from pathlib import Path

import numpy as np
from program import TINY, embed, read_evaluations, read_table, train, write_noise
from scipy import special, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

COLOURS = {"red": (150, 120, 120), "green": (120, 150, 120), "blue": (120, 120, 150), "grey": (125, 125, 125)}
FLAGS = ["a", "b", "c"]
random = np.random.default_rng(0)


def write_set(name, count):
    lines = ["path,label,patient,pair,a,b,c"]
    for index in range(count):
        label = random.choice(list(COLOURS), p=[0.5, 0.25, 0.15, 0.1])
        flags = random.random(3) < [0.5, 0.3, 0.2]
        write_noise(f"pictures/{name}-{index}.png", np.array(COLOURS[label]) + 25 * flags, random)
        cells = [
            f"pictures/{name}-{index}.png",
            label,
            f"{name}-{index // 15}",
            "red" if label == "red" else "other",
            *1 * flags,
        ]
        lines.append(",".join(map(str, cells)))
    Path(f"{name}.csv").write_text("\n".join(lines))


def indicators(rows, column, classes):
    return np.array([[name in row[column].split("|") for name in classes] for row in rows])


def expected_metrics(rows, classes, is_multi_label):
    truth, predicted = (indicators(rows, column, classes) for column in ("label", "prediction"))
    scores = np.array([[float(row["p_" + name]) for name in classes] for row in rows])
    assert (predicted == (scores > 0.5 if is_multi_label else np.eye(len(classes))[scores.argmax(1)])).all()
    auc = metrics.roc_auc_score(truth, scores)
    if not is_multi_label:
        truth, predicted = truth.argmax(1), predicted.argmax(1)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, predicted, average="macro", zero_division=0
    )
    expected = {"macro_precision": precision, "macro_recall": recall, "macro_f1": f1, "auc": auc}
    expected["accuracy"] = metrics.accuracy_score(truth, predicted)
    if not is_multi_label:
        expected["mean_per_class"] = metrics.balanced_accuracy_score(truth, predicted)
        expected["confusion"] = metrics.confusion_matrix(truth, predicted)
    return expected


def predictions(name, classifier="linear"):
    return read_table(f"run/evaluations/{name}/predictions-{classifier}.csv")


def probe(is_multi_label=False, **options):
    regression = LogisticRegression(max_iter=2000, **options)
    return make_pipeline(
        Normalizer(), StandardScaler(), OneVsRestClassifier(regression) if is_multi_label else regression
    )


def check_probe(name, fit, score, **options):
    is_multi_label = results[name]["multi_label"]

    def labelled(images):
        features, _ = embed("run", images)
        rows = read_table("fit.csv" if images == fit else "test.csv")
        if is_multi_label:
            return features, [[int(row[flag]) for flag in FLAGS] for row in rows]
        return features, [row["pair" if name == "pair" else "label"] for row in rows]

    options["C"] = 1 / results[name]["linear"]["selected"]["l2"]
    theirs = probe(is_multi_label, **options).fit(*labelled(fit)).score(*labelled(score))
    ours = results[name]["linear"]["accuracy"]
    print(f"{name}: our probe {100 * ours:.2f}%, scikit-learn's {100 * theirs:.2f}%")
    assert abs(ours - theirs) <= 0.01


def check_folds():
    rows = predictions("folds")
    folds, groups, labels, ours = (
        np.array([row[key] for row in rows]) for key in ("fold", "group", "label", "prediction")
    )
    assert len(set(folds)) == 5 and all(len(set(folds[groups == group])) == 1 for group in set(groups))
    features, _ = embed("run", "main")
    for index, fold in enumerate(sorted(set(folds))):
        inside = folds == fold
        theirs = probe().fit(features[~inside], labels[~inside]).predict(features[inside])
        assert (theirs == ours[inside]).mean() > 0.97
        accuracy = results["folds"]["linear"]["folds"]["accuracy"]["values"][index]
        np.testing.assert_allclose(accuracy, (ours == labels)[inside].mean())


def check_interval(name):
    """The classes of `by_class` are its groups, which makes its interval far wider."""
    rows = predictions(name)
    groups = np.unique([row["group"] for row in rows], return_inverse=True)[1]
    hits = np.bincount(groups, [row["label"] == row["prediction"] for row in rows])
    drawn = random.integers(0, len(hits), (20000, len(hits)))
    sizes = np.bincount(groups)
    worth, share = sizes.sum() ** 2 / (sizes**2).sum(), hits.sum() / sizes.sum()
    deviation = np.std(hits[drawn].sum(1) / sizes[drawn].sum(1)) * np.sqrt(worth / (worth - 1))
    margins = stats.t.ppf([0.025, 0.975], worth - 1) * deviation / (share * (1 - share))
    theirs = special.expit(special.logit(share) + margins)
    ours = results[name]["linear"]["interval"]["accuracy"]
    np.testing.assert_allclose(ours, theirs, atol=0.1 * (theirs[1] - theirs[0]))


write_set("fit", 600)
write_set("test", 600)
sets = """
[data]
main = { path = "fit.csv", columns.group = "patient" }
test = { path = "test.csv", columns.group = "patient" }
by_class = { path = "test.csv", columns.group = "label" }
pair_fit = { path = "fit.csv", columns.label = "pair" }
pair_test = { path = "test.csv", columns.label = "pair" }
flags_fit = { path = "fit.csv", label_columns = ["a", "b", "c"] }
flags_test = { path = "test.csv", label_columns = ["a", "b", "c"] }
[eval]
plain = { score = "test", finetune.epochs = 1 }
balanced = { score = "test", class_weights = "balanced" }
by_class = { score = "by_class" }
pair = { fit = "pair_fit", score = "pair_test" }
flags = { fit = "flags_fit", score = "flags_test" }
folds = { folds = 5, linear.l2 = 1.0 }
"""
train("run", TINY + sets)
results = read_evaluations("run")
assert len(results) == 6 and "finetuned" in results["plain"]
for name, result in results.items():
    for classifier in {"linear", "knn", "finetuned"} & result.keys():
        expected = expected_metrics(predictions(name, classifier), result["classes"], result["multi_label"])
        for metric, value in expected.items():
            np.testing.assert_allclose(
                result[classifier][metric], value, rtol=0, atol=1e-12, err_msg=name + metric
            )

check_probe("plain", "main", "test")
check_probe("balanced", "main", "test", class_weight="balanced")
check_probe("pair", "pair_fit", "pair_test")
check_probe("flags", "flags_fit", "flags_test")
check_folds()
check_interval("plain")
check_interval("by_class")
