import pytest

from p2p_models.files import write_tsv
from p2p_models.training.cache import embed
from tests.training import toy
from tests.training.conftest import float32  # noqa: F401 - it applies itself.


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The plan's job and files for two folds, in which label 1 has a darker parcel a.

    Both folds have the same models, which none of their test people trained.
    """
    root = tmp_path_factory.mktemp("trained")
    rows = toy.draw_rows(train=24, validation=0, test=20, visits=2)
    derivatives = toy.write_scans(rows, root / "derivatives", darkening=3)
    atlas = toy.write_atlas(root / "atlas.npz")
    encoder = toy.Cohort(rows, derivatives, atlas).train(root / "sa", epochs=6, lr=5e-3)
    cache = root / "cache.safetensors"
    embed(rows, derivatives, encoder, cache)
    folders = {"sa": encoder} | {
        model: toy.train_b(model, rows, cache, root / model, epochs=10, lr=5e-3)
        for model in ("sl", "pl")
    }
    tested = toy.with_role(rows, "test")
    controls = rows.query("role == 'train' and label == 0")
    failed = rows["subject"] == "043"
    write_tsv(rows.assign(status=failed.map({True: "fail", False: "pass"})), root / "qc.tsv")
    job = {
        "folds": [
            {
                "rows": half,
                "training_rows": toy.with_role(rows, "train"),
                "controls": controls,
                "encoder": encoder,
                "cache": cache,
                "folders": folders,
            }
            for half in (tested[:20], tested[20:])
        ],
        "derivatives": derivatives,
        "classes": ("CN", "../AD"),
        "people": ["025", "040", "043"],
        "scans": 2,
        "seed": 0,
    }
    return job, {"qc": root / "qc.tsv", "parcellation": atlas, "truth": []}
