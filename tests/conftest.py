import os

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read on import, and PyG imports Triton

real_data = pytest.mark.skipif(not os.environ.get("DRFKIT_DATA"), reason="DRFKIT_DATA is not set")


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRFKIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("DRFKIT_OFFLINE", "1")
        patch.delenv("DRFKIT_MIRROR", raising=False)
        yield


@pytest.fixture(autouse=True)
def _private_registries(monkeypatch):
    """What a test registers ends with it."""
    from drfkit.baselines.registry import MODELS
    from drfkit.mpnndrf.neighbours import REWIRINGS

    for registry in (MODELS, REWIRINGS):
        monkeypatch.setattr(registry, "entries", dict(registry.entries))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
