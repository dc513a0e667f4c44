import numpy as np
import pandas as pd
import pytest

from p2p_models.analysis.localisation import SHARES
from p2p_models.config.models import stage_a
from p2p_models.config.phantom import PhantomDataset
from p2p_models.explain.experiment import explain_experiment
from p2p_models.explain.phantom import phantom_tables
from p2p_models.files import read_tsv, write_tsv
from p2p_models.parcels.phantom import NAMES, phantom_parcellation
from p2p_models.simulate.phantom import write_phantom
from p2p_models.simulate.phantom_samples import draw_changes, list_samples, truth_table
from p2p_models.training.cache import embed
from p2p_models.training.stage_a import train_stage_a
from tests.explain.reports import drawn


def test_gates_that_follow_the_truth_hit_and_those_that_avoid_it_miss():
    samples, rng = list_samples(60, "p"), np.random.default_rng(0)
    magnitudes = np.stack([draw_changes(rng, diagnosis) for diagnosis in samples["diagnosis"]])
    truth = truth_table(samples, magnitudes)
    parcels = samples[["subject", "session"]].merge(pd.DataFrame({"parcel": NAMES}), how="cross")
    shares = pd.DataFrame(columns=SHARES)
    for sign, hit in ((1, 1), (-1, 0)):
        gates = parcels.assign(model="sa", gate=sign * np.linalg.norm(magnitudes, axis=2).ravel())
        tables = phantom_tables(gates.sample(frac=1, random_state=0), truth, shares)
        found = dict(tables["localisation"].to_numpy())
        assert found["hit_at_1"] == found["hit_at_3"] == hit
        assert found["chance_hit_at_1"] == pytest.approx((truth["severity"] > 0).sum() / 30 / 16)
        assert (sign * tables["severity_by_rank"]["severity"]).is_monotonic_decreasing


def test_a_small_phantom_gets_its_tables_and_figure_7(tmp_path):
    derivatives, atlas, encoder = tmp_path / "scans", tmp_path / "atlas.npz", tmp_path / "sa"
    cache, truth, qc = (tmp_path / name for name in ("cache.safetensors", "truth.tsv", "qc.tsv"))
    write_phantom(PhantomDataset(format="phantom", samples=8), 0, "p", derivatives, truth, 1)
    phantom_parcellation().save(atlas)
    rows = list_samples(8, "p").assign(label=[0, 1] * 4, months=0.0, role="train", status="pass")
    write_tsv(rows, qc)
    settings = stage_a("fast", "tiny", 2, {"epochs": 1})
    train_stage_a(
        rows[:4], derivatives, atlas, settings, 0, encoder, None, True, jacobian_available=False
    )
    embed(rows, derivatives, encoder, cache)
    fold = {"controls": rows[:4:2], "encoder": encoder, "cache": cache, "folders": {"sa": encoder}}
    fold["training_rows"] = rows[:4]
    job = {
        # The second fold has no altered sample, and the third no sample at all.
        "folds": [fold | {"rows": part} for part in (rows[5:], rows[4:5], rows[:0])],
        "derivatives": derivatives,
        "classes": ("CN", "ATR"),
        "people": None,
        "seed": 0,
    }
    out = tmp_path / "explain"
    explain_experiment(job, {"qc": qc, "parcellation": atlas, "truth": [truth]}, out)

    altered = read_tsv(truth).query("severity > 0").groupby("subject")["parcel"].agg(list)
    tokens = pd.Series(phantom_parcellation().membership.sum(axis=0), NAMES)
    gates = read_tsv(out / "saliency.tsv").set_index(["subject", "parcel"])["gate"]
    shares = read_tsv(out / "rollout_share.tsv")
    assert shares["subject"].tolist() == rows["subject"][[5, 7]].tolist()
    for row in shares.itertuples():
        mass, own = gates[row.subject] * tokens, altered[row.subject]
        assert row.rollout_share == pytest.approx(mass[own].sum() / mass.sum(), rel=0.02)
        assert row.chance_rollout_share == pytest.approx(tokens[own].sum() / tokens.sum())
    figures = drawn("explain", out, derivatives, "phantom")
    assert {"localisation", "phantom-gates", "phantom-ranks", "phantom-rollout"} <= set(figures)
    assert all(exhibit.warning for exhibit in figures.values())
