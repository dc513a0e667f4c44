import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from p2p_models.explain.faithfulness import randomise_weights
from p2p_models.explain.saliency import Attribution, explain_visits
from tests.explain.networks import WIDTH, random_history, random_network

MODELS = ["sa", "sl", "pl"]
REFERENCE = np.random.default_rng(0).normal(size=(5, WIDTH)).astype(np.float32)


@torch.no_grad()
def compute_plain_margin(model, network, z, ages):
    """The network's own margin for one history."""
    if model == "sa":
        logits = network.classify(network.scorer(z[-1:]))[0]
    else:
        logits = network(z, ages, torch.tensor([len(z)]))[0]
    return float(logits[1] - logits[0])


@settings(max_examples=12)
@given(st.sampled_from(MODELS), st.integers(0, 1000))
def test_saliency_sums_to_the_margin_less_the_references_at_each_visit(model, seed):
    network = random_network(model, seed)
    z, ages = random_history(3)
    control = torch.tensor(REFERENCE).expand_as(z)
    expected = [
        compute_plain_margin(model, network, z[:t], ages[:t])
        - compute_plain_margin(model, network, control[:t], ages[:t])
        for t in (1, 2, 3)
    ]
    saliency = explain_visits(network, z, ages, REFERENCE)
    np.testing.assert_allclose(saliency.sum(axis=1), expected, atol=2e-3, rtol=0.01)


@pytest.mark.parametrize("model", MODELS)
def test_a_parcel_that_equals_the_reference_has_no_saliency(model):
    network = random_network(model)
    z, ages = random_history(3)
    z[:, [0, 3]] = torch.tensor(REFERENCE[[0, 3]])
    saliency = explain_visits(network, z, ages, REFERENCE)
    np.testing.assert_allclose(saliency[:, [0, 3]], 0, atol=1e-6)
    assert (np.abs(saliency[:, [1, 2, 4]]) > 1e-6).all()


def test_a_linear_model_gets_its_signed_terms_whichever_class_it_predicts():
    network = random_network("sa")
    network.scorer.score, network.head = None, torch.nn.Linear(WIDTH, 2)
    z, ages = random_history(2)
    slope = (network.head.weight[1] - network.head.weight[0]).detach().numpy()
    expected = (z.numpy() - REFERENCE) @ slope / 5
    assert expected.min() < 0 < expected.max()
    for bias in (-20.0, 20.0):
        network.head.bias.data = torch.tensor([0, bias])
        np.testing.assert_allclose(explain_visits(network, z, ages, REFERENCE), expected, atol=1e-5)


def test_autocast_does_not_round_the_saliency():
    network = random_network("sl")
    z, ages = random_history(2)
    expected = explain_visits(network, z, ages, REFERENCE)
    with torch.autocast("cpu", torch.bfloat16):
        np.testing.assert_allclose(explain_visits(network, z, ages, REFERENCE), expected, atol=1e-6)


def test_saliency_stays_additive_when_a_gate_switches_abruptly():
    network = random_network("sa")
    network.scorer.score.second.weight.data *= 30
    z, ages = random_history(1)
    control = torch.tensor(REFERENCE)[None]
    margin, reference_margin = (compute_plain_margin("sa", network, x, ages) for x in (z, control))
    total = explain_visits(network, z, ages, REFERENCE).sum()
    assert total == pytest.approx(margin - reference_margin, rel=0.01)


@pytest.mark.parametrize("model", MODELS)
def test_a_gain_is_that_of_predicting_with_the_reference_in_the_other_parcels(model):
    network = random_network(model)
    z, ages = random_history(5)
    control = torch.tensor(REFERENCE).expand_as(z)
    restored = torch.tensor([[1, 0, 1, 1, 0], [0, 1, 0, 0, 0]], dtype=torch.bool)
    attribution = Attribution(network, REFERENCE, z, ages, torch.tensor([2, 3]))
    expected = [
        compute_plain_margin(model, network, z.where(mask[:, None], control)[visits], ages[visits])
        - compute_plain_margin(model, network, control[visits], ages[visits])
        for visits, mask in zip((np.s_[:2], np.s_[2:]), restored, strict=True)
    ]
    np.testing.assert_allclose(attribution.compute_gains(restored), expected, atol=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_randomising_changes_the_copys_saliency_and_not_the_trained_network(model):
    network = random_network(model)
    z, ages = random_history(2)
    expected = explain_visits(network, z, ages, REFERENCE)
    randomised = randomise_weights(network, np.random.default_rng(0))
    assert not np.allclose(explain_visits(randomised, z, ages, REFERENCE), expected, atol=1e-3)
    np.testing.assert_array_equal(explain_visits(network, z, ages, REFERENCE), expected)
