"""A whole report in Chromium, with saliency maps that lie in one hemisphere each."""

import gzip
from dataclasses import replace
from io import BytesIO

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from p2p_models.files import write_tsv
from p2p_models.imaging.nifti import new_image, save_image
from p2p_models.report import html
from p2p_models.report.sections import viewer
from p2p_models.space import mni_grid
from tests.report import made_up
from tests.report.browser import opened

SCRIPT = '"></option></select></script><img src=x onerror=alert(1)>'
CENTRES = {"left": (-40, -20, 10), "right": (40, -20, 10)}  # RAS mm
NO_WEBGL = "HTMLCanvasElement.prototype.getContext = () => null"
# Lists the letters that NiiVue draws from now on, with their places.
WATCH_LETTERS = """() => {
  const draw = niivue.Niivue.prototype.drawText;
  window.letters = [];
  niivue.Niivue.prototype.drawText = function (place, text, ...rest) {
    letters.push([text, place[0]]);
    return draw.call(this, place, text, ...rest);
  };
}"""


def blob(centre, resolution, order, sign=1):
    grid = mni_grid(resolution)
    places = np.ogrid[tuple(map(slice, grid.shape))]
    steps, origin = np.diag(grid.affine), grid.affine[:, 3]
    squared = sum((places[i] * steps[i] + origin[i] - centre[i]) ** 2 for i in range(3))
    image = new_image(sign * np.maximum(0.04 - squared / 8000, 0).astype(np.float32), grid.affine)
    return nib.as_closest_canonical(image) if order == "RAS" else image


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    save_image(blob(CENTRES["left"], 1, "LAS"), folder / "left.nii.gz")
    save_image(blob(CENTRES["right"], 2, "RAS", sign=-1), folder / "right.nii.gz")
    differences = {"age_bin": ["all", "70-79"], "file": ["left.nii.gz", "absent.nii.gz"]}
    means = {"label": [0], "group": SCRIPT, "age_bin": "all", "file": "right.nii.gz"}
    for name, maps in {"difference_maps": differences, "maps": means}.items():
        write_tsv(pd.DataFrame(maps).assign(model="sl", n_people=9), folder / f"{name}.tsv")
    dataset = made_up.dataset(folder, "clinic", 24, 1, diagnoses=("CN", SCRIPT), failing=1)
    experiment = made_up.experiment(folder, "trial", dataset)
    products = experiment.products | {"explain": folder}
    metrics = experiment.metrics.assign(ci_low=0.7)
    return made_up.study([dataset], [replace(experiment, products=products, metrics=metrics)])


@pytest.fixture(scope="module")
def report(study, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    with pytest.MonkeyPatch.context() as patch:
        patch.delitem(html.SECTIONS, "Explanations")  # The folder holds only the maps.
        html.write_report(study, path)
    return path


def sides_of_the_colour(page, sign):
    """For the axial and the coronal slice, the letter that is nearer to the coloured pixels."""
    pixels = np.asarray(Image.open(BytesIO(page.locator("canvas").screenshot())), int)
    slices = pixels[: int(0.85 * len(pixels))]  # above the colour bar
    coloured = (
        (slices[..., 0] < 40) & (slices[..., 1] > 120)
        if sign < 0
        else slices[..., 0] - slices[..., 2] > 60
    ).nonzero()[1]
    letters = page.evaluate("letters")
    lefts, rights = (sorted({x for text, x in letters if text == side}) for side in "LR")
    assert lefts[0] >= 0
    sides = []
    for left, right in zip(lefts, rights, strict=True):
        inside = coloured[(left < coloured) & (coloured < right)]
        assert len(inside) > 200
        sides.append("L" if inside.mean() < (left + right) / 2 else "R")
    return sides


def test_the_page_is_quiet_and_the_viewer_draws_each_map_on_its_own_side(report):
    with opened(report) as visit:
        page = visit.page
        page.wait_for_selector("canvas[aria-label*=AD]")
        page.evaluate(WATCH_LETTERS)
        for index, group, side, x, value in [
            (1, "onerror", "R", "40 (right)", -0.04),
            (0, "AD", "L", "−40 (left)", 0.04),
        ]:
            page.select_option("select", index=index)
            page.wait_for_selector(f"canvas[aria-label*={group}]")
            assert sides_of_the_colour(page, value) == [side, side]
            assert page.inner_text("output") == f"x = {x}, y = −20, z = 10 mm: {value:.4f}".replace(
                "-", "−"
            )

        assert SCRIPT in page.locator("option").all_text_contents()[1]
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert (visit.errors, visit.requests, visit.dialogs) == ([], [], [])


def test_a_browser_without_webgl_is_told_so(report):
    with opened(report, NO_WEBGL) as visit:
        assert "needs WebGL 2" in visit.page.inner_text("output")
        assert not visit.errors


def test_the_maps_are_bounded_in_number_and_keep_their_values(study, monkeypatch):
    monkeypatch.setattr(viewer, "MAX_MAPS", 1)
    (block,) = viewer.blocks(study)
    (overlay,) = block.overlays
    assert "The first 1 of 2" in block.caption
    packed = nib.Nifti1Image.from_bytes(gzip.decompress(overlay.image)).get_fdata()
    assert np.abs(packed - blob(CENTRES["left"], 2, "LAS").get_fdata()).max() < 0.04 / 500


def test_a_model_at_chance_gets_no_viewer(study):
    (experiment,) = study.experiments
    at_chance = replace(experiment, metrics=experiment.metrics.assign(ci_low=0.48))
    assert not list(viewer.blocks(replace(study, experiments=[at_chance])))


def test_a_phantom_gets_no_viewer(study):
    phantom = replace(study.datasets[0], format="phantom")
    assert not list(viewer.blocks(replace(study, datasets=[phantom])))
