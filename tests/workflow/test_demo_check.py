"""The demo's check of the explanations must reject a ranking that knows nothing."""

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from p2p_models.parcels.atlases import _harvard_oxford_names
from tests.workflow.demo import MIN_PLANTED, PLANTED, TOP_COUNT, is_planted_ranking


def test_a_random_ranking_of_the_demos_parcels_passes_less_than_once_in_a_hundred():
    names, rng = pd.Series(np.concatenate(_harvard_oxford_names())), np.random.default_rng(0)
    assert len(names) == 65
    passes = [is_planted_ranking(names.iloc[rng.permutation(65)]) for _ in range(1000)]
    assert np.mean(passes) < 0.01
    assert hypergeom.sf(MIN_PLANTED - 1, 65, names.str.contains(PLANTED).sum(), TOP_COUNT) < 0.01
