"""When a run is so far behind another model that its remaining epochs are not worth taking."""

import math

import numpy as np

GRACE = 20  # epochs


def hopeless(scores: np.ndarray, bar: float, epochs: int) -> bool:
    """Whether the best of `scores`, one an epoch and higher if better, would still be below `bar` after `epochs`.

    It is assumed to gain as much each time that the epochs double as it did the last time, which is generous.
    """
    if (done := len(scores)) < GRACE:
        return False
    now, earlier = np.max(scores), np.max(scores[: done // 2])
    return bool(now + (now - earlier) * math.log2(epochs / done) < bar)
