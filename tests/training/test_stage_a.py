import errno
import io
import shutil
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from sklearn.metrics import roc_auc_score

from p2p_models.config.models import stage_a, stage_b
from p2p_models.derivatives import ScanFiles
from p2p_models.errors import StudyError
from p2p_models.files import read_json
from p2p_models.imaging.nifti import new_image, save_image
from p2p_models.nn import precision
from p2p_models.space import to_patches
from p2p_models.training.building import build_stage_a, build_stage_b
from p2p_models.training.cache import embed
from p2p_models.training.layout import Layout
from p2p_models.training.networks import load_stage_a
from p2p_models.training.predict import predict
from p2p_models.training.scans import Scans, scan_files
from tests.training import toy


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    rows = toy.draw_rows()
    scans = toy.write_scans(rows, folder / "scans", darkening=2)
    return toy.Cohort(rows, scans, toy.write_atlas(folder / "atlas.npz"))


@pytest.fixture(scope="module")
def trained(cohort, tmp_path_factory):
    return cohort.train(tmp_path_factory.mktemp("trained"))


def predict_test_people(cohort, folder, cache):
    rows = toy.with_role(cohort.rows, "test")
    embed(rows, cohort.derivatives, folder, cache)
    return predict("sa", folder, rows, cache, None, None)


def weights(folder):
    return load_file(folder / "model.safetensors")


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_a_planted_darkening_is_learnt(cohort, tmp_path, recipe):
    folder = cohort.train(tmp_path / "model", recipe, epochs=10)
    table = predict_test_people(cohort, folder, tmp_path / "cache.safetensors")
    assert roc_auc_score(table["label"], table["probability"]) > 0.95


def test_a_shrinking_that_only_the_transform_shows_is_learnt(cohort, tmp_path):
    same_images = toy.write_scans(cohort.rows, tmp_path, shrinking=0.3, noise=0)
    cohort = replace(cohort, derivatives=same_images)
    folder = cohort.train(tmp_path / "model", epochs=10)
    table = predict_test_people(cohort, folder, tmp_path / "cache.safetensors")
    assert roc_auc_score(table["label"], table["probability"]) > 0.95


def test_head_size_does_not_reach_the_model(cohort, trained, tmp_path):
    larger = toy.write_scans(toy.with_role(cohort.rows, "test"), tmp_path, 2, head_size=0.4)
    before = predict_test_people(cohort, trained, tmp_path / "a")
    after = predict_test_people(replace(cohort, derivatives=larger), trained, tmp_path / "b")
    np.testing.assert_allclose(after["probability"], before["probability"], atol=1e-3)


def test_the_stored_model_follows_from_the_seed_and_owes_nothing_to_test_people(
    cohort, trained, tmp_path
):
    without = replace(cohort, rows=cohort.rows[cohort.rows["role"] != "test"])
    assert toy.stored(without.train(tmp_path / "same")) == toy.stored(trained)
    other = weights(cohort.train(tmp_path / "other", seed=1))
    assert not np.allclose(other["head.first.weight"], weights(trained)["head.first.weight"])


def test_patches_are_standardised_by_the_training_people_alone(cohort, trained):
    files = scan_files(toy.with_role(cohort.rows, "train"), cohort.derivatives)
    patches = np.stack([to_patches(nib.load(f.preprocessed).get_fdata()[toy.BOX]) for f in files])
    scaler = load_stage_a(trained)[0].encoder.tokenizer.patch_scaler
    np.testing.assert_allclose(scaler.mean, patches.mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(scaler.scale, patches.std(axis=0) + 0.5, rtol=1e-5)


def test_held_and_unheld_scans_are_the_same_and_holding_has_a_limit(cohort, trained, tmp_path):
    network, layout = load_stage_a(trained)
    rows, order = cohort.rows[:4], np.array([3, 0, 2, 1])
    scans = Scans(rows, toy.write_scans(rows, tmp_path), layout, network.encoder)
    unheld = scans[order]
    scans.hold(limit=2 * unheld[0][0].nbytes)
    torch.testing.assert_close(scans[order], unheld, atol=0, rtol=0)
    shutil.rmtree(tmp_path)
    assert len(scans[np.array([0, 1])][0]) == 2
    with pytest.raises(FileNotFoundError):
        scans[np.array([2])]


def test_the_cache_holds_what_the_network_gives_for_each_scan_alone(cohort, trained, tmp_path):
    rows, cache = cohort.rows[:5], tmp_path / "cache.safetensors"
    embed(rows, cohort.derivatives, trained, cache)
    network, layout = load_stage_a(trained)
    inputs = Scans(rows, cohort.derivatives, layout, network.encoder)[np.array([3])]
    with torch.no_grad():
        z, probability = network.encoder(*inputs)[0], network(*inputs).softmax(1)[0, 1]
    np.testing.assert_allclose(load_file(cache)["embeddings"][3], z, atol=1e-5)
    table = predict("sa", trained, rows[3:4], cache, None, None)
    assert table["probability"].item() == pytest.approx(probability.item(), abs=1e-6)


@pytest.mark.parametrize("model", ["sl", "pl"])
def test_both_stages_run_in_bfloat16_and_stay_near_float32(cohort, tmp_path, monkeypatch, model):
    def run(folder):
        rows, cache = cohort.rows[:8], folder / "cache"
        embed(rows, cohort.derivatives, replace(cohort, rows=rows).train(folder), cache)
        trained = toy.train_b(model, rows, cache, folder / model, lr=0.01)
        return predict(model, trained, rows, cache, None, None)["probability"]

    exact = run(tmp_path / "float32")
    monkeypatch.setattr(precision, "has_bfloat16", lambda _: True)
    assert 0 < (run(tmp_path / "bfloat16") - exact).abs().max() < 0.02


def test_in_bfloat16_a_scans_batch_changes_its_embedding_by_rounding_alone(
    cohort, trained, tmp_path, monkeypatch
):
    monkeypatch.setattr(precision, "has_bfloat16", lambda _: True)
    embed(cohort.rows[:8], cohort.derivatives, trained, tmp_path / "all")
    embed(cohort.rows[3:4], cohort.derivatives, trained, tmp_path / "one")
    together, alone = (load_file(tmp_path / name)["embeddings"] for name in ("all", "one"))
    errors = np.abs(together - alone).max(axis=(1, 2))
    assert errors[3] < 0.03 < np.delete(errors, 3).min()


@pytest.mark.parametrize(("second_key", "expected_start"), [("first", 4), ("second", 0)])
def test_interrupted_embedding_resumes_under_the_same_key(
    cohort, trained, tmp_path, monkeypatch, second_key, expected_start
):
    rows, batch_starts = cohort.rows[:7], []
    read_batch = Scans.__getitem__

    def read_batch_or_interrupt(scans, indices):
        batch_starts.append(rows.index.get_loc(scans.rows.index[indices[0]]))
        if batch_starts == [0, 2, 4]:
            raise KeyboardInterrupt
        return read_batch(scans, indices)

    def split_in_pairs(examples, indices, limit):
        return [indices[start : start + 2] for start in range(0, len(indices), 2)]

    monkeypatch.setattr("p2p_models.training.inference.micro_batches", split_in_pairs)
    monkeypatch.setattr("p2p_models.training.cache.CHECKPOINT_INTERVAL_SECONDS", 0)
    embed(rows, cohort.derivatives, trained, tmp_path / "expected")
    monkeypatch.setattr(Scans, "__getitem__", read_batch_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        embed(rows, cohort.derivatives, trained, tmp_path / "cache", "first")
    with (tmp_path / ".cache.scratch").open("ab") as scratch:
        scratch.write(b"part of a batch")
    embed(rows, cohort.derivatives, trained, tmp_path / "cache", second_key)
    assert batch_starts[3:] == list(range(expected_start, 7, 2))
    assert (tmp_path / "cache").read_bytes() == (tmp_path / "expected").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"cache", "expected"}


def test_a_full_disk_stops_embedding_with_an_error(cohort, trained, tmp_path, monkeypatch):
    class FullDisk(io.FileIO):
        def write(self, data):
            if len(data) > 1:  # A sparse file still fits.
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    def open_file(path, mode="r", *arguments, **options):
        is_scratch = path.suffix == ".scratch"
        return FullDisk(path, mode) if is_scratch else open(path, mode, *arguments, **options)

    monkeypatch.setattr("pathlib.Path.open", open_file)
    with pytest.raises(OSError, match="No space left"):
        embed(cohort.rows[:2], cohort.derivatives, trained, tmp_path / "cache")
    assert not (tmp_path / "cache").exists()


def test_no_scans_give_no_predictions(cohort, trained, tmp_path):
    assert predict_test_people(replace(cohort, rows=cohort.rows[:0]), trained, tmp_path / "c").empty


def test_the_log_jacobian_is_required_unless_the_plan_has_none(cohort, trained, tmp_path):
    bare = replace(cohort, derivatives=toy.write_scans(cohort.rows, tmp_path, transforms=False))
    assert read_json(trained / "settings.json")["jacobian"]
    with pytest.raises(StudyError, match=r"16 of 16 scans have none.*sub-028"):
        predict_test_people(bare, trained, tmp_path / "cache")
    with pytest.raises(StudyError, match="have none"):
        bare.train(tmp_path / "child", parent=trained)

    with pytest.raises(StudyError, match="have none"):
        bare.train(tmp_path / "missing")

    without = replace(bare, jacobian_available=False).train(tmp_path / "without")
    assert not read_json(without / "settings.json")["jacobian"]
    assert len(predict_test_people(cohort, without, tmp_path / "cache")) == 16
    with pytest.raises(StudyError, match="trained with jacobian = False"):
        cohort.train(tmp_path / "child", parent=without)
    child = replace(cohort, jacobian_available=False).train(tmp_path / "child", parent=without)
    assert not read_json(child / "settings.json")["jacobian"]


def test_a_scan_on_another_grid_is_refused(cohort, trained, tmp_path):
    rows = cohort.rows[:1]
    toy.write_scans(rows, tmp_path)
    mirrored = new_image(np.ones(toy.GRID.shape, np.int8), np.diag([-1, 1, 1, 1]) @ toy.GRID.affine)
    save_image(mirrored, ScanFiles(tmp_path, "000", "v0").preprocessed)
    with pytest.raises(StudyError, match="not on the model's grid"):
        embed(rows, tmp_path, trained, tmp_path / "cache")


@pytest.mark.parametrize("same_task", [True, False])
def test_init_from_carries_all_but_another_tasks_head(cohort, trained, tmp_path, same_task):
    fewer = replace(cohort, rows=cohort.rows[10:])  # Whose own standardisation would differ.
    child = fewer.train(tmp_path, seed=1, parent=trained, same_task=same_task, lr=1e-9, min_lr=0)
    ours, theirs = weights(child), weights(trained)
    changed = {name for name in ours if not np.allclose(ours[name], theirs[name], atol=1e-6)}
    assert changed == {name for name in ours if name.startswith("head.") and not same_task}


def test_init_from_refuses_another_architecture_or_atlas(cohort, trained, tmp_path):
    with pytest.raises(StudyError, match="heads = 2, and this model has 4"):
        cohort.train(tmp_path, parent=trained, heads=4)
    atlas = toy.write_atlas(tmp_path / "atlas.npz", toy.PARCELS | {"a": np.s_[32:48]})
    with pytest.raises(StudyError, match="another atlas"):
        replace(cohort, atlas=atlas).train(tmp_path, parent=trained)


def test_a_class_with_no_training_scan_is_named(cohort, tmp_path):
    rows = cohort.rows.query("label == 0 or role != 'train'")
    with pytest.raises(StudyError, match="no training person with label 1"):
        replace(cohort, rows=rows).train(tmp_path)


def test_patch_coordinates_are_in_mni_space():
    # The first patch's centre is 3.5 voxels from the corner at (94, -128, -76), and x runs left.
    assert (40 * Layout(2, ["a"], [0, 1]).coordinates()).round().tolist() == [
        [87, -121, -69],
        [87, -121, -53],
    ]


def test_the_base_size_has_the_parameters_of_the_papers_tables():
    def count(*modules):
        return sum(p.numel() for module in modules for p in module.parameters())

    with torch.device("meta"):
        settings = stage_a("paper", "base", 1, {})
        a = build_stage_a(settings, Layout(1, ["a"], [0]), torch.ones(1, 1), jacobian=False)
        b = build_stage_b("sl", stage_b("paper", "base", {}), 768)
        layer_a = torch.nn.TransformerEncoderLayer(768, 12, 2048)
        layer_b = torch.nn.TransformerEncoderLayer(768, 8, 8 * 768)
    assert count(a.encoder.transformer.blocks) == 12 * count(layer_a) == 66_167_808
    assert count(b.transformer.blocks) == 2 * count(layer_b) == 23_619_072
    assert round(count(a.encoder, b) / 1e6) == 93
