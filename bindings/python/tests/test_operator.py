"""The preconditioner as a LinearOperator."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import bicgstab, gmres

import krylith


def test_ilu0_of_a_tridiagonal_matrix_is_its_inverse():
    A = sp.diags_array([-1.0, 4.0, -2.0], offsets=[-1, 0, 1], shape=(20, 20), format="csr")
    M, dense = krylith.preconditioner(A, "ilu0", ordering="none"), A.toarray()
    A.data[:] = np.nan
    np.testing.assert_allclose(M @ dense, np.eye(20), atol=1e-14)
    with pytest.raises(TypeError, match="complex"):
        M @ np.full(20, 1j)


@pytest.mark.parametrize("kind", ["auto", "ilu0", "dilu", "chow-patel", "cpr"])
@pytest.mark.parametrize("method", [bicgstab, gmres])
def test_it_speeds_up_scipys_methods(system, reduction, kind, method):
    A, b = system(30)
    extra = {"callback_type": "pr_norm"} if method is gmres else {}
    plain, helped = [], []
    method(A, b, rtol=1e-10, callback=plain.append, **extra)
    x, info = method(A, b, rtol=1e-10, callback=helped.append, M=krylith.preconditioner(A, kind), **extra)
    assert info == 0
    assert reduction(A, b, x) <= 2e-10
    assert len(helped) < len(plain) / 2


def test_auto_is_cpr_where_there_is_a_pressure(system):
    A, b = system(8)
    np.testing.assert_array_equal(krylith.preconditioner(A) @ b, krylith.preconditioner(A, "cpr") @ b)


def test_a_bad_matrix_is_refused_at_once():
    with pytest.raises(ValueError, match="NaN"):
        krylith.preconditioner(sp.eye_array(3) * np.nan)
