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


def gone(*_arguments):
    raise AttributeError("'_OpNamespace' 'mkldnn' object has no attribute")


@pytest.mark.parametrize("operator", ["_linear_pointwise", "_reorder_linear_weight"])
@pytest.mark.parametrize("replacement", [gone, lambda first, *_: torch.zeros_like(first)])
def test_the_public_product_takes_over_when_a_private_operator_goes_or_changes(operator, replacement, monkeypatch):
    monkeypatch.setattr(products, "PREFERS_ONEDNN", True)
    check = products._onednn_operators_work.__wrapped__
    assert check() == torch.backends.mkldnn.is_available()
    monkeypatch.setattr(products, "_onednn_operators_work", check)
    monkeypatch.setattr(torch.ops.mkldnn, operator, replacement, raising=False)
    assert not products.uses_onednn(torch.device("cpu"))
    assert products.product(torch.ones(2, 3), torch.ones(3, 4)).tolist() == [[3] * 4] * 2
