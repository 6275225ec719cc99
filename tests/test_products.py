import numpy as np
import pytest
import torch

from bertql.kernels import products

LAYOUTS = {
    "rows": lambda rows, columns: torch.randn(rows, columns),
    "columns": lambda rows, columns: torch.randn(columns, rows).T,
    "gaps": lambda rows, columns: torch.randn(2 * rows + 1, 3 * columns + 1)[1::2, 1::3],
}


@pytest.mark.parametrize("onednn", {False, torch.backends.mkldnn.is_available()})
@pytest.mark.parametrize("shape", [(33, 70, 19), (1, 70, 19), (33, 1, 19), (33, 70, 1), (0, 70, 19), (33, 0, 19)])
def test_both_libraries_multiply_any_layout_as_numpy_does(onednn, shape, monkeypatch):
    monkeypatch.setattr(products, "PREFERS_ONEDNN", onednn)
    torch.manual_seed(0)
    for make_left in LAYOUTS.values():
        for make_right in LAYOUTS.values():
            left, right, bias = make_left(*shape[:2]), make_right(*shape[1:]), torch.randn(shape[2])
            expected = left.double().numpy() @ right.double().numpy() + bias.numpy()
            np.testing.assert_allclose(products.product(left, right, bias), expected, atol=5e-5)
