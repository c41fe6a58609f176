import numpy as np
import pytest
from numba import prange

from drfkit import kernels
from drfkit.kernels.compiling import parallel
from drfkit.kernels.denormals import ON_X86

from .reference.trainers import trainer_for

pytestmark = pytest.mark.skipif(not ON_X86, reason="only x86 needs it")


@parallel
def _square(values):
    for i in prange(len(values)):
        values[i] *= values[i]


def kept():
    """The share of denormal products that survive, over all threads."""
    _square(values := np.full(64, 1e-20, np.float32))
    return values.view(np.int32).astype(bool).mean()


def test_every_thread_flushes_and_then_is_as_it_was():
    with kernels.without_denormals():
        with kernels.without_denormals():
            assert kept() == 0
        assert kept() == 0
    assert kept() == 1


def test_a_training_step_flushes_and_a_failed_one_leaves_no_trace():
    trainer = trainer_for("gcn", "demo_regression", layers=1, hidden=8)

    def fail(*_):
        raise RuntimeError(f"kept {kept()}")

    trainer.model.register_forward_pre_hook(fail)
    with pytest.raises(RuntimeError, match=r"kept 0\.0"):
        trainer.fit()
    assert kept() == 1
