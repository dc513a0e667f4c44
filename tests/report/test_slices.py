import nibabel as nib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from p2p_models.report.slices import Volume, draw_slice, mark_sides, place
from p2p_models.space import mni_grid

SPOT = np.array([-40.0, 30, 40])  # left, anterior and superior


def marked(axes):
    """An even head and a heat map with a spot, both stored in the order `axes`."""
    grid = mni_grid(2)
    heat = np.zeros(grid.shape, np.float32)
    x, y, z = nib.affines.apply_affine(np.linalg.inv(grid.affine), SPOT).round().astype(int)
    heat[x - 2 : x + 3, y - 2 : y + 3, z - 2 : z + 3] = 1
    turn = nib.orientations.ornt_transform(
        nib.io_orientation(grid.affine), nib.orientations.axcodes2ornt(axes)
    )
    image = nib.Nifti1Image(heat, grid.affine).as_reoriented(turn)
    return Volume(np.ones(image.shape), image.affine), Volume(image.get_fdata(), image.affine)


@pytest.mark.parametrize("axes", ["LAS", "RAS", "PIL"])
@pytest.mark.parametrize(("view", "side"), [("coronal", "L"), ("axial", "L"), ("sagittal", "A")])
def test_a_spot_is_drawn_on_the_side_that_its_letter_marks(axes, view, side):
    anatomy, heat = marked(axes)
    np.testing.assert_allclose(heat.peak(), SPOT)
    figure = Figure(figsize=(1, 1))
    ax = figure.add_axes((0, 0, 1, 1))
    draw_slice(ax, anatomy, heat, view, heat.peak())
    mark_sides(ax, view)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba()).astype(int)
    row, column = np.argwhere(pixels[..., 0] - pixels[..., 2] > 40).mean(axis=0) / len(pixels)
    letter_x = next(text.get_position()[0] for text in ax.texts if text.get_text() == side)
    assert row < 0.45
    assert (column - 0.5) * (letter_x - 0.5) > 0.05


@pytest.mark.parametrize("sign", [1, -1])
def test_a_signed_map_is_red_above_zero_and_blue_below_and_peaks_at_either(sign):
    anatomy, heat = marked("RAS")
    heat.voxels *= sign
    np.testing.assert_allclose(heat.peak(), SPOT)
    ax = Figure().add_subplot()
    draw_slice(ax, anatomy, heat, "axial", SPOT, signed=True)
    colours = ax.images[-1].get_array()
    red, _, blue, _ = colours[colours[..., 3] > 0].mean(axis=0)
    assert sign * (red - blue) > 0.4


def test_a_sagittal_slice_says_its_side():
    assert place("sagittal", SPOT) == "x = −40 (left)"
    assert place("coronal", SPOT) == "y = 30"
