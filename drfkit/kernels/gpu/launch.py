"""What the Triton forms share."""

from typing import Any

import torch
import triton

TILE = 1024  # entries of a program's block


def tile(width: int) -> dict[str, int]:
    """A block of whole rows."""
    channels = triton.next_power_of_2(width)
    return {"ROWS": max(1, min(128, TILE // channels)), "CHANNELS": channels}


def launch(kernel: Any, rows: int, others: int, *args: Any, **block: Any) -> None:
    """One program for each block of rows and each of `others`, on the device of the first argument."""
    with torch.cuda.device(args[0].device if args[0].is_cuda else -1):
        kernel[triton.cdiv(rows, block["ROWS"]), others](*args, **block)
