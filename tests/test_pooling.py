"""ASAP and Graph U-Net, where torch has no MKL."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch_geometric import nn as gnn

import drfkit
from drfkit.baselines import classifiers


class WithoutMKL(TorchDispatchMode):
    """As torch is on ARM processors."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if "mm" in function.__name__ and sum(getattr(arg, "layout", None) == torch.sparse_csr for arg in args) > 1:
            raise RuntimeError("no MKL")
        return function(*args, **kwargs or {})


@pytest.fixture(autouse=True)
def _one_thread():
    """With more, the gradient of a gather may sum in any order."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def outputs_and_gradients(name, dataset):
    torch.manual_seed(0)
    graphs = drfkit.load(dataset)
    census = classifiers.Census.of(graphs.with_tensors("", part=torch.zeros(len(graphs))))
    model = classifiers.Classifier(name, classifiers.Shape(3, 8, 0), np.float32([[0, 0], [1, 1]]), census)
    out = model(graphs.batch(range(12)))
    return out, *torch.autograd.grad(out.square().sum(), list(model.parameters()), materialize_grads=True)


@pytest.mark.parametrize("dataset", ["demo_classes", "demo_featureless"])
@pytest.mark.parametrize("name", ["asap", "unet"])
def test_they_need_no_product_of_csr_matrices_and_equal_pygs(name, dataset, monkeypatch):
    with WithoutMKL():
        ours = outputs_and_gradients(name, dataset)
    monkeypatch.setattr(classifiers, "ASAPooling", gnn.ASAPooling)
    monkeypatch.setattr(classifiers, "GraphUNet", gnn.GraphUNet)
    with WithoutMKL(), pytest.raises(RuntimeError, match="no MKL"):
        outputs_and_gradients(name, dataset)
    if torch.backends.mkl.is_available():
        torch.testing.assert_close(ours, outputs_and_gradients(name, dataset), rtol=0, atol=0)
