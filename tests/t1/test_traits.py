import pytest

from p2p_models.t1.ranking import describe_kind_changes
from p2p_models.t1.traits import (
    Trait,
    merge_traits,
    parse_description,
    parse_file_name,
    parse_metadata,
)

ENHANCED = "T1 +C|MPRAGE+c|T1 C+|t1_mprage_post|T1 POST GAD|t1_mpr_KM|T1_Gd|postGd T1|T1ce|T1 CE"
ENHANCED += "|3D T1 with contrast|T1 GADO|MPRAGE_Dotarem|SAG T1 post-contrast|T1Gd|MPRAGE POSTGAD"
UNENHANCED = "T1 pre|T1 PRE GAD|T1 pre-contrast|T1 w/o contrast|T1 non-CE|T1 no Gd|t1 ohne KM|T1cor"
UNENHANCED += "|T1 post-op|T1 posterior|t1_space|MPRAGE GDC|T1 noncontrast|MPRAGE + COR|T1 preGd"


@pytest.mark.parametrize("name", f"{ENHANCED}|{UNENHANCED}".split("|"))
def test_contrast_agent_in_a_description(name):
    assert (Trait.CONTRAST_AGENT in parse_description(name)) == (name in ENHANCED.split("|"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("t1_post_gd.nii.gz", True),
        ("GD07_T1_gad.nii", True),
        ("sub-1_ce-gadolinium_T1w.nii", True),
        ("sub-1_acq-postgad_T1w.nii", True),
        ("sub-1_acq-gd_T1w.nii", True),
        ("sub-1_ce-none_T1w.nii", False),
        ("sub-1_ce-pre_T1w.nii", False),
        ("sub-gad_ses-post_T1w.nii", False),
        ("T1_GD_07.nii", False),
        ("KM_T1_post.nii", False),
    ],
)
def test_contrast_agent_in_a_file_name(name, expected):
    assert (Trait.CONTRAST_AGENT in parse_file_name(f"/gad/{name}", "GD07")) == expected


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"ContrastBolusAgent": "15 ml Dotarem"}, True),
        ({"ContrastBolusIngredient": "GADOLINIUM"}, True),
        ({"ContrastBolusVolume": 0.5}, True),
        ({"SeriesDescription": "MPRAGE", "ProtocolName": "t1_mprage_post"}, True),
        ({"SeriesDescription": "MPRAGE", "ProtocolName": "Brain with contrast"}, False),
        *(({"ContrastBolusAgent": value}, False) for value in ("NONE", "No", "n/a", "-", None)),
        ({"ContrastBolusVolume": 0.0}, False),
    ],
)
def test_contrast_agent_in_metadata(metadata, expected):
    assert (Trait.CONTRAST_AGENT in merge_traits(parse_metadata(metadata).values())) == expected


@pytest.mark.parametrize("name", ["visit2", "T1 test2", "MPRAGE iPAT2", "T1 spin echo"])
def test_substrings_do_not_imply_another_weighting_or_body_part(name):
    assert not parse_description(name) & (Trait.NOT_T1 | Trait.OTHER_BODY_PART)


def test_kind_changes_are_within_subject_and_skip_unknown_kinds():
    scans = [("a", "x"), ("a", None), ("a", "y"), ("a", "y"), ("b", "x")]
    assert [bool(note) for note in describe_kind_changes(scans)] == [0, 0, 1, 0, 0]
