"""The faithfulness test on synthetic embeddings, with and without a planted effect."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch

from p2p_models.analysis.saliency import evaluate_faithfulness
from p2p_models.explain.faithfulness import compute_insertion_effects
from p2p_models.explain.fold import FoldModel
from p2p_models.explain.reference import compute_reference
from p2p_models.explain.saliency import Attribution
from p2p_models.training.store import save_arrays
from tests.explain.networks import WIDTH, random_network
from tests.training import toy

PARCEL_COUNT, PLANTED_PARCELS = 20, [3, 11]


def compute_effects(directory, seed, effect, is_trained):
    """The insertion experiment of a model with 60 training and 50 test subjects."""
    scans = toy.draw_rows(train=60, validation=0, test=50)
    network, labels = random_network("sa", seed), torch.tensor(scans["label"].to_numpy())
    z = torch.randn(len(scans), PARCEL_COUNT, WIDTH)
    z[:, PLANTED_PARCELS, 0] += effect * labels[:, None]
    optimiser = torch.optim.Adam(network.parameters(), 0.03)
    for _ in range(60 * is_trained):
        optimiser.zero_grad()
        logits = network.classify(network.scorer(z[:60]))
        torch.nn.functional.cross_entropy(logits, labels[:60]).backward()
        optimiser.step()
    record = {
        "parcels": list(map(str, range(PARCEL_COUNT))),
        "scans": scans[["subject", "session"]].to_numpy().tolist(),
    }
    save_arrays({"embeddings": z.numpy()}, record, cache := directory / f"{seed}.safetensors")
    reference = compute_reference(scans[:60].query("label == 0"), cache)
    np.testing.assert_allclose(reference, z[:60:2].mean(dim=0), atol=1e-6)
    model = FoldModel("sa", 0, directory, cache, scans[60:], reference)
    with mock.patch.object(FoldModel, "network", network):
        return compute_insertion_effects(model, seed)


def check_criteria(effects):
    return evaluate_faithfulness(effects, seed=0).set_index("criterion")["passed"]


@pytest.mark.parametrize("seed", range(2))
def test_a_model_of_a_planted_effect_passes(tmp_path, seed):
    passed = check_criteria(compute_effects(tmp_path, seed, effect=4, is_trained=True))
    assert passed.tolist() == [True] * 3


@pytest.mark.parametrize("is_trained", [False, True], ids=["random head", "overfitted"])
def test_a_model_of_noise_fails_at_the_nominal_rate(tmp_path, is_trained):
    """Any labelling of noise is as likely as any other, and 1 in 40 may pass by chance."""
    effects = compute_effects(tmp_path, seed=0, effect=0, is_trained=is_trained)
    indices, rng = pd.factorize(effects["subject"])[0], np.random.default_rng(0)
    labellings = (rng.permutation(np.arange(50) % 2)[indices] for _ in range(30))
    assert sum(check_criteria(effects.assign(label=labels)).all() for labels in labellings) <= 2


def test_a_saliency_that_ignores_the_weights_fails_only_the_randomised_control(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(Attribution, "compute_saliency", lambda self: self.parcels[..., 0])
    passed = check_criteria(compute_effects(tmp_path, seed=0, effect=4, is_trained=True))
    assert passed.index[~passed].tolist() == ["gain_over_randomised_weights"]
