"""One contract for every network: it learns, is stored and loaded, and can be started from."""

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import load_file
from sklearn.metrics import roc_auc_score
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from p2p_models import space
from p2p_models.config.catalogue import CNNS, LONGITUDINAL, NETWORKS, WHOLE_SCAN
from p2p_models.config.models import settings_of, stage_a, stage_b
from p2p_models.nn import precision
from p2p_models.nn.flops import encoder_flops
from p2p_models.nn.monai_compat import nets
from p2p_models.nn.volume_encoder import Volumes
from p2p_models.parcels.parcellation import Parcellation
from p2p_models.training.building import build_backbone, build_stage_b
from p2p_models.training.cache import embed
from p2p_models.training.costs import count_costs
from p2p_models.training.layout import Layout, group_patches
from p2p_models.training.networks import load_backbone, load_stage_b
from p2p_models.training.predict import predict
from p2p_models.training.scan_histories import ScanHistories
from p2p_models.training.scans import Scans
from p2p_models.training.stage_a import train_stage_a
from p2p_models.training.stage_b import train_stage_b
from tests.nn import plain
from tests.plan.tables import plan_of, table_dataset
from tests.training import toy

SMALL = {"width": 16, "mlp_width": 16, "epochs": 6, "lr": 3e-3, "batch_size": 4}
QUICK = {"epochs": 12, "lr": 3e-3}
# A model and its settings. Those that share a backbone and its settings share its training.
CASES = {
    **{model: (model, {}, {}) for model in NETWORKS},
    **{model: (model, {"lr": 1e-3}, {}) for model in NETWORKS if model.startswith("densenet")},
    "densenet tokens": ("sa", {"tokenizer": "densenet"}, {}),
    "parcel cls, mean parcel": ("sa", {"pooling": "cls", "parcel_pooling": "mean"}, {}),
    "late": ("sa", {"grouping": "late"}, {}),
    "random": ("sa", {"grouping": "random", "gem_exponent": 1, "parcel_dropout": 0}, {}),
    "block": ("sa", {"grouping": "block"}, {}),
    "pruned": ("sa", {"pruned": 0.3}, {}),
    "hard": ("sa", {"membership": "hard"}, {}),
    "vit cls": ("vit", {"pooling": "cls"}, {}),
    "sl gru": ("sl", {}, {"temporal": "gru", "age": "relative"}),
    "pl gru": ("pl", {}, {"temporal": "gru", "age": "none"}),
    "sl cls, two scans": ("sl", {}, {"pooling": "cls", "max_visits": 2, "layers": 3}),
}


class Lab:
    """Trains each model once, on one cohort."""

    def __init__(self, folder, rows, **scans):
        self.folder, self.rows, self.trained = folder, rows, {}
        self.scans = toy.write_scans(rows, folder / "scans", **scans)
        self.atlas = toy.write_atlas(folder / "atlas.npz")

    def train(self, model, a, b, parent=None):
        """The model's folder, and the cache that it reads."""
        stages = stage_a("fast", "tiny", 2, SMALL | a), stage_b("fast", "tiny", QUICK | b)
        settings, backbone = settings_of(model, *stages), NETWORKS[model].backbone
        key = model, settings, str(a)
        if key not in self.trained:
            source = self.train(backbone, a, b)[1] if model != backbone else None
            out = self.folder / str(len(self.trained))
            if source:
                train_stage_b(model, self.rows, source, settings, 0, out, parent, False)
            else:
                data = self.rows, self.scans, None if model in WHOLE_SCAN else self.atlas
                train_stage_a(*data, settings, 0, out, parent, False, model=model, resolution=2)
                embed(self.rows, self.scans, out, out / "cache")
            self.trained[key] = out, source or out / "cache"
        return self.trained[key]

    def auc(self, model, a, b, role="test"):
        (folder, cache), rows = self.train(model, a, b), toy.with_role(self.rows, role)
        table = predict(model, folder, rows, cache, None, None)
        return roc_auc_score(table["label"], table["probability"])


@pytest.fixture(scope="module")
def small_grid():
    """The least that a DenseNet can halve five times, with the toy parcels moved into it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(space.FSL_SHAPES, 2, (32, 32, 32))
        patch.setattr(toy, "GRID", space.mni_grid(2))
        patch.setattr(toy, "BOX", np.s_[:32, 8:24, 8:16])
        for name, span in {"a": np.s_[0:8], "b": np.s_[12:28], "c": np.s_[24:32]}.items():
            patch.setitem(toy.PARCELS, name, span)
        yield


@pytest.fixture(scope="module")
def lab(tmp_path_factory, small_grid):
    return Lab(tmp_path_factory.mktemp("lab"), toy.draw_rows(16, 0, 8, visits=2), darkening=5)


def base_encoder(model):
    settings = settings_of(model, stage_a("paper", "base", 1, {}), stage_b("paper", "base", {}))
    layout = Layout.whole_scan(1)
    membership = layout.one_group()
    with torch.device("meta"):
        return build_backbone(model, settings, layout, membership, jacobian=False).encoder


def counted(network, *inputs):
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(*inputs)
    return counter.get_total_flops()


@pytest.mark.parametrize("case", CASES)
def test_a_planted_darkening_is_learnt(lab, case):
    assert lab.auc(*CASES[case]) > 0.95


@pytest.mark.parametrize("case", CASES)
def test_costs_are_those_that_torch_counts_in_a_real_prediction(lab, case):
    model, a, b = CASES[case]
    backbone = NETWORKS[model].backbone
    folders = {name: lab.train(name, a, b)[0] for name in (model, backbone)}
    (costs,) = count_costs([model], folders).itertuples()
    network, layout = load_backbone(folders[backbone])
    scan = Scans(lab.rows, lab.scans, layout, network.encoder)[np.array([0])]
    if model in LONGITUDINAL:
        encoder, head = network.encoder, load_stage_b(folders[model])
        visits = b.get("max_visits", 15)
        z = torch.zeros(visits, encoder.n_parcels, encoder.width)
        flops = counted(head, z, 70.0 + torch.arange(visits), torch.tensor([visits]))
        flops, used = flops + visits * counted(encoder, *scan), [encoder, head]
    else:
        flops, used = counted(network, *scan), [network]
    assert costs.flops == flops
    assert costs.parameters == sum(p.numel() for module in used for p in module.parameters())


@pytest.mark.parametrize("case", [*CNNS, "vit cls", "sl_e2e", "late", "pl_b", "densenet_gru"])
def test_init_from_another_task_renews_the_head_alone(lab, case):
    model, a, b = CASES[case]
    frozen = {"lr": 1e-9, "min_lr": 0, "epochs": 1}
    own = (a | frozen, b) if NETWORKS[model].backbone == model else (a, b | frozen)
    parent = lab.train(model, a, b)[0]
    child = lab.train(model, *own, parent)[0]
    ours, theirs = (load_file(folder / "model.safetensors") for folder in (child, parent))
    for name in ours:
        assert np.allclose(ours[name], theirs[name], atol=1e-6) != name.startswith("head.")


@pytest.mark.parametrize("case", [*CNNS, "densenet tokens", "late", "vit cls"])
def test_a_batch_cut_into_single_scans_gives_the_same_outputs_and_gradients(lab, case):
    model, a, b = CASES[case]
    network, layout = load_backbone(lab.train(model, a, b)[0])
    encoder = network.encoder.train()
    for module in encoder.modules():
        if isinstance(module, torch.nn.Dropout):
            module.eval()
    scans = Scans(lab.rows, lab.scans, layout, encoder)
    pieces = torch.cat([encoder(*scans[np.array([index])]) for index in (0, 2)])
    whole = encoder(*scans[np.array([0, 2])])
    plain.assert_same_with_gradients(whole, pieces, list(encoder.parameters()))


@pytest.mark.parametrize("case", CASES)
def test_a_step_in_bfloat16_gives_float32_outputs_and_finite_gradients(lab, monkeypatch, case):
    model, a, b = CASES[case]
    settings = settings_of(
        model, stage_a("fast", "tiny", 2, SMALL | a), stage_b("fast", "tiny", QUICK | b)
    )
    history = torch.tensor([70.0, 71.0]), torch.tensor([2])
    if NETWORKS[model].backbone != model:
        network, inputs = build_stage_b(model, settings, 16), (torch.randn(2, 3, 16), *history)
    else:
        layout = Layout.whole_scan(2)
        groups = layout, layout.one_group()
        if model not in WHOLE_SCAN:
            groups = group_patches(Parcellation.load(lab.atlas), settings)
        network = build_backbone(model, settings, *groups, jacobian=True)
        scans = Scans(lab.rows, lab.scans, groups[0], network.encoder)
        inputs = (*history, *scans[[0, 1]]) if model in LONGITUDINAL else scans[[0]]
    monkeypatch.setattr(precision, "has_bfloat16", lambda _: True)
    plain.scrambled(network).train()
    # As beside a GPU, a tensor made without the inputs' device lands on another, and fails.
    with precision.autocast(torch.device("cpu")), torch.device("meta"):
        summary = network.summarise(*inputs)
        logits = network.classify(summary)
    logits[:, 1].sum().backward()
    assert summary.dtype == logits.dtype == torch.float32
    assert all(weights.grad.isfinite().all() for weights in network.parameters())


@pytest.mark.parametrize("case", [*CNNS, "densenet tokens"])
def test_convolutions_on_a_cpu_have_float32s_gradients_under_bfloat16(lab, case):
    network, layout = load_backbone(lab.train(*CASES[case])[0])
    patches, log_jacobian = Scans(lab.rows, lab.scans, layout, network.encoder)[np.arange(2)]
    cnn, inputs = network.encoder, (patches, log_jacobian)
    if case not in CNNS:
        cnn, inputs = cnn.tokenizer.patch.train(), (patches,)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = cnn(*inputs)
    plain.assert_same_with_gradients(mixed, cnn(*inputs), list(cnn.parameters()))


def test_late_grouping_is_attention_over_all_patches_and_then_weighted_means(lab):
    encoder = load_backbone(lab.train(*CASES["late"])[0])[0].encoder
    assert encoder.membership[-1].tolist() == pytest.approx([0, 1 / 3, 2 / 3])
    scan = torch.randn(1, 8, 512), torch.randn(1, 8)
    y = plain.transformer(encoder.transformer, encoder.tokenizer(*scan)[0])
    u = torch.stack([weights @ y / weights.sum() for weights in encoder.membership.T])
    torch.testing.assert_close(encoder(*scan)[0], plain.layer_norm(encoder.norm, u))


def test_end_to_end_trains_on_what_its_two_halves_later_predict_from(lab):
    folder, cache = lab.train("sl_e2e", {}, {})
    (network, layout), rows = load_backbone(folder), lab.rows[:4]
    inputs = ScanHistories(Scans(rows, lab.scans, layout, network.encoder), None)[np.arange(4)]
    logits = network(*inputs)
    halves = predict("sl_e2e", folder, rows, cache, None, None)["probability"]
    np.testing.assert_allclose(logits.softmax(1)[:, 1].detach(), halves, atol=1e-5)
    network.training = True  # Scans are recomputed as in training, with no dropout.
    plain.assert_same_with_gradients(network(*inputs), logits, list(network.parameters()))


@pytest.mark.parametrize(("model", "millions"), [("densenet121", 12), ("resnet152", 119)])
def test_the_base_cnns_are_monais_own(model, millions):
    reference = {
        "densenet121": lambda: nets.DenseNet121(3, 1, 768),
        "resnet152": lambda: nets.resnet152(n_input_channels=1, num_classes=768),
    }
    with torch.device("meta"):
        networks = base_encoder(model).network, reference[model]()
    ours, theirs = ([p.shape for p in network.parameters()] for network in networks)
    assert ours == theirs
    assert round(sum(shape.numel() for shape in ours) / 1e6) == millions


def test_the_base_vit_has_the_flops_of_the_papers_table_a4():
    assert encoder_flops(base_encoder("vit")) == pytest.approx(10.12e12, rel=0.005)


def test_patches_go_back_to_where_they_came_from():
    volume = np.random.default_rng(0).random((16, 24, 8), np.float32)
    log_jacobian = torch.arange(6.0)[None]
    patches = torch.from_numpy(space.to_patches(volume))[None]
    image, change = Volumes((2, 3, 1), 8, False, True)(patches, log_jacobian)[0].numpy()
    assert np.array_equal(image, volume)
    assert (space.to_patches(change) == log_jacobian.T.numpy()).all()


def test_random_labels_and_near_copies_of_each_scan_give_chance(tmp_path, small_grid):
    """A person's three scans are one image of noise, which the networks learn by heart."""
    diagnoses = np.random.default_rng(0).permutation(["CN", "AD"] * 30)
    visits = [(p, f"{p}-{v}.nii", 70 + v, diagnoses[p]) for p in range(60) for v in range(3)]
    table = pd.DataFrame(visits, columns=["subject", "path", "age", "diagnosis"])
    table.to_csv(tmp_path / "scans.csv", index=False)
    for path in table["path"]:
        (tmp_path / path).write_text(path)
    plan = plan_of(tmp_path, datasets={"a": table_dataset(tmp_path)}, experiments={"e": {}})
    lab = Lab(tmp_path, plan.experiments["e"].rows(0).assign(months=0))  # Months seed the noise.
    for model in ("sa", "sl"):
        settings = {"batch_size": 16, "epochs": 8}, {"epochs": 6}
        assert lab.auc(model, *settings, "train") > 0.95
        assert 0.25 < lab.auc(model, *settings) < 0.75
