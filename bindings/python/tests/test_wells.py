"""Wells against the same operator written out densely."""

import numpy as np
import pytest
import scipy.sparse as sp

import krylith


@pytest.mark.parametrize("kind", ["standard", "inverted", "multisegment"])
def test_a_well_is_its_schur_complement(system, kind):
    A, b = system(5)
    rng = np.random.default_rng(2)
    cells, segments = [7, 3, 20], [0, 1, 1] if kind == "multisegment" else [0, 0, 0]
    size = 4 * (segments[-1] + 1)
    B, C = 0.3 * rng.random((2, 3, 4, 3))
    D = 3 * np.eye(size) + rng.random((size, size))
    wide_b, wide_c = np.zeros((2, size, len(b)))
    for cell, segment, b_block, c_block in zip(cells, segments, B, C, strict=True):
        place = np.s_[4 * segment : 4 * segment + 4, 3 * cell : 3 * cell + 3]
        wide_b[place], wide_c[place] = b_block, c_block
    if kind == "multisegment":
        well = krylith.Well(cells, B, C, sp.csc_array(D), segments=segments)
    elif kind == "inverted":
        well = krylith.Well(cells, B, C, np.linalg.inv(D), inverted=True)
    else:
        well = krylith.Well(cells, B, C, D)
    x, _ = krylith.solve(A, b, wells=[well], rtol=1e-12)
    np.testing.assert_allclose(x, np.linalg.solve(A.toarray() - wide_c.T @ np.linalg.solve(D, wide_b), b), atol=1e-9)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"cells": [0.5]}, TypeError, "integers"),
        ({"cells": [-1]}, ValueError, "well 0"),
        ({"cells": [25]}, ValueError, "well 0"),
        ({"C": np.ones((1, 3, 2))}, ValueError, "shapes"),
        ({"B": np.ones((1, 2, 2)), "C": np.ones((1, 2, 2))}, ValueError, "well 0"),
        ({"D": np.eye(3)}, ValueError, "D has the shape"),
        ({"D": np.zeros((2, 2))}, ValueError, "well 0"),
        ({"segments": [1]}, ValueError, "well 0"),
        ({"segments": [0], "inverted": True}, ValueError, "inverted"),
    ],
)
def test_a_bad_well_is_refused(system, arguments, error, message):
    good = {"cells": [0], "B": np.ones((1, 2, 3)), "C": np.ones((1, 2, 3)), "D": np.eye(2)}
    with pytest.raises(error, match=message):
        krylith.solve(*system(5), wells=[krylith.Well(**{**good, **arguments})])
