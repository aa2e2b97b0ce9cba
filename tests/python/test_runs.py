import csv
import json

import numpy as np
import pandas
import pytest
import sidelight
import tiny
import torch
from PIL import Image


def write_pictures(folder, pixels):
    folder.mkdir()
    files = [folder / f"{index:03}.png" for index in range(len(pixels))]
    for file, image in zip(files, pixels, strict=True):
        Image.fromarray(image).save(file)
    return files


def test_arrays_train_to_the_same_bits_as_their_file_does_on_the_command_line(run, tmp_path):
    np.save(tmp_path / "main.npy", tiny.images(48, 1)[0])
    (tmp_path / "run.toml").write_text("""
        data.main.path = "main.npy"
        encoder = { plugin = "resnet", stages = [1], width = 8, stem = "cifar" }
        method = { plugin = "vicreg", projector = [16] }
        train = { epochs = 1, batch_size = 16, precision = "f32" }""")
    tiny.command("train", tmp_path / "run.toml", "--out", tmp_path / "command", "--set=train.epochs=3")
    from_file = sidelight.train(
        tmp_path / "run.toml", out=tmp_path / "file", set={"train.epochs": np.int64(3)}
    )
    assert tiny.weights(run) == tiny.weights(sidelight.Run(tmp_path / "command")) == tiny.weights(from_file)


def test_features_are_the_command_lines_however_the_images_are_given(run, tmp_path):
    pixels, _ = tiny.images(21, 3)
    files = write_pictures(tmp_path / "new", pixels)
    tiny.command("embed", run.folder, tmp_path / "new", "--out", tmp_path / "features.npy")
    wanted = np.load(tmp_path / "features.npy")
    assert wanted.shape == (21, 8) and wanted.std() > 0
    channels_first = torch.from_numpy(pixels).permute(0, 3, 1, 2)
    for images in [
        pixels,
        list(pixels),
        np.asfortranarray(pixels),
        channels_first,
        map(Image.open, files),
        tmp_path / "new",
        files,
        pandas.Series(map(str, files)),
    ]:
        features = run.embed(images)
        assert features.dtype == np.float32 and np.array_equal(features, wanted)
    encoder = run.encoder()
    assert np.array_equal(encoder.embed(files[::-1]), wanted[::-1])
    assert np.array_equal(encoder.embed(pixels[4]), wanted[4:5])
    assert run.names(tmp_path / "new") == [file.name for file in files]


def test_predictions_follow_the_classes_and_equal_the_command_lines(run, tmp_path):
    pixels, labels = tiny.images(12, 4)
    probabilities = run.predict(pixels)
    assert list(np.array(run.classes)[probabilities.argmax(1)]) == list(labels)
    np.save(tmp_path / "new.npy", pixels)
    tiny.command("predict", run.folder, tmp_path / "new.npy", "--out", tmp_path / "p.csv")
    rows = list(csv.DictReader((tmp_path / "p.csv").read_text().splitlines()))
    assert np.allclose(
        [[float(row[f"p_{name}"]) for name in run.classes] for row in rows], probabilities, atol=1e-5
    )


def test_an_unreadable_file_keeps_its_row(run, tmp_path):
    pixels, _ = tiny.images(6, 5)
    files = write_pictures(tmp_path / "new", pixels)
    files[2].write_bytes(b"no picture")
    with pytest.raises(sidelight.InputError, match="002.png"):
        run.embed(files)
    features = run.embed(files, set={"data.images.unreadable": 0.5})
    assert np.isnan(features[2]).all()
    assert np.array_equal(np.delete(features, 2, 0), np.delete(run.embed(pixels), 2, 0))


def test_results_come_as_a_dict_as_tidy_rows_and_as_a_verdict(run):
    assert run.results == json.loads((run.folder / "results.json").read_text())
    table = pandas.DataFrame(run.table())
    assert list(table.columns) == ["evaluation", "classifier", "metric", "value", "low", "high"]
    assert set(table.classifier) == {"linear", "knn", "untrained.linear", "untrained.knn"}
    rows = table.set_index(["evaluation", "classifier", "metric"], verify_integrity=True)
    knn = run.results["eval"]["colours"]["untrained"]["knn"]
    assert list(rows.loc["colours", "untrained.knn", "accuracy"]) == [
        knn["accuracy"],
        *knn["interval"]["accuracy"],
    ]
    headline = run.results["eval"]["colours"]["verdicts"][0]["headline"]
    assert headline in repr(run) and headline in run._repr_html_() and "<b>run" not in run._repr_html_()


def test_groups_stay_on_one_side_and_missing_labels_are_no_class(tmp_path):
    pixels, _ = tiny.images(60, 6)
    labels = pandas.Series(np.arange(60) % 3, dtype=float).mask(np.arange(60) >= 54)
    main = {"images": pixels, "labels": labels, "groups": np.arange(60) // 6, "fraction": [0, 0.6]}
    data = {"main": main, "test": {"like": "main", "fraction": [0.6, 1]}}
    run = sidelight.train({**tiny.manifest(), "data": data}, out=tmp_path / "run")
    assert run.classes == ["0", "1", "2"]
    scored = pandas.read_csv(run.folder / "evaluations/colours/predictions-linear.csv")
    assert len(scored) < 30 and set(scored.groupby("group").size()) == {6}


def test_a_runs_weights_serve_as_an_encoder(run, tmp_path):
    run.export(tmp_path / "encoder.safetensors")
    pixels, _ = tiny.images(16, 7)
    assert np.array_equal(
        sidelight.Encoder(tmp_path / "encoder.safetensors").embed(pixels), run.embed(pixels)
    )


def test_a_hub_model_gives_the_features_of_transformers():
    from transformers import AutoModel

    pixels = np.random.default_rng(0).integers(0, 256, (2, 224, 224, 3), dtype=np.uint8)
    normalised = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        wanted = AutoModel.from_pretrained("facebook/dinov2-small")(
            torch.tensor(normalised).float().permute(0, 3, 1, 2)
        ).pooler_output
    assert np.allclose(sidelight.Encoder("facebook/dinov2-small").embed(pixels), wanted, atol=2e-3)


def with_main(**keys):
    manifest = tiny.manifest()
    manifest["data"]["main"].update(keys)
    return manifest


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (tiny.manifest(epocs=2), "train.epocs"),
        (tiny.manifest(epochs=None), "train.epochs cannot be NoneType"),
        (with_main(labels=[0, 1]), "48 images but 2 labels"),
        (with_main(labels=[]), "data.main.labels"),
        (with_main(labels=np.zeros((48, 2))), r"shape \(48, 2\)"),
        (with_main(path="elsewhere"), "data.main.path cannot stand beside"),
        (with_main(images=[np.zeros((4, 4)), np.zeros((5, 5))]), "different shapes"),
        (with_main(images=np.zeros((48, 4, 4, 3), complex)), "complex"),
        (with_main(images=np.zeros((0, 4, 4, 3), np.uint8)), "none of them empty"),
        (with_main(images=[]), "empty"),
        ("absent.toml", "absent.toml"),
    ],
)
def test_wrong_input_is_a_value_error_that_names_its_cause(manifest, words, tmp_path):
    with pytest.raises(ValueError, match=words) as raised:
        sidelight.train(manifest, out=tmp_path / "run")
    assert raised.type is sidelight.InputError


def test_other_failures_have_their_own_exceptions(run, tmp_path):
    with pytest.raises(sidelight.Diverged):
        sidelight.train(tiny.manifest(), out=tmp_path / "run", set={"optimiser.learning_rate": 1e30})
    with pytest.raises(sidelight.InputError, match="not a run folder"):
        sidelight.Run(tmp_path)
    with pytest.raises(sidelight.InputError, match="device 'gpu'"):
        sidelight.Run(run.folder, device="gpu").embed(tiny.images(2, 0)[0])
    with pytest.raises(TypeError, match="thread"):
        sidelight.Run(run.folder, thread=1)


def test_a_run_refuses_other_arrays_and_pixels_of_another_scale(run):
    pixels, _ = tiny.images(48, 1)
    changed = pixels.copy()
    changed[47, 11, 11, 2] ^= 1
    with pytest.raises(sidelight.InputError, match="data.main.path was"):
        sidelight.train(with_main(images=changed), out=run.folder)
    for other in [pixels / 255, pixels.astype(np.float32), pixels.astype(np.int64)]:
        assert np.array_equal(run.embed(other), run.embed(pixels))
    for other in [pixels / 128 - 1, pixels * 3.5]:
        with pytest.raises(sidelight.InputError, match="8-bit"):
            run.embed(other)


def test_fit_takes_arrays_and_gives_maps_scores_and_suggestions(run, tmp_path):
    pixels, labels = tiny.images(36, 8)
    weights = run.folder / "encoder.safetensors"
    fitted = sidelight.fit(
        pixels, labels=labels, side=tiny.images(12, 9)[0], weights=weights, out=tmp_path / "fit"
    )
    new, wanted = tiny.images(12, 10)
    assert list(np.array(fitted.classes)[fitted.predict(new).argmax(1)]) == list(wanted)
    assert {row["classifier"] for row in fitted.table()} >= {"linear", "lens.linear", "plain.linear"}
    assert [one.shape for one in fitted.explain(new[:2], fitted.classes[0])] == [new.shape[1:3]] * 2
    odd = np.concatenate([new[:3], np.random.default_rng(0).integers(0, 256, new[:1].shape, np.uint8)])
    assert fitted.unlike_side(odd).argmax() == 3
    assert len(set(fitted.suggest(new, 4))) == 4
    ranked = sidelight.fit(odd, side=pixels, weights=weights, out=tmp_path / "ranked")
    assert pandas.read_csv(ranked.folder / "ranking.csv", dtype=str).name[0] == ranked.names(odd)[3]
