"""What a record says of the machine that made it."""

import functools
from collections.abc import Sequence
from typing import Any

import llvmlite.binding
import numba
import torch


@functools.cache
def cpu_name() -> str:
    """Such as "AMD EPYC (znver5, AVX512)": the maker's name, the design that numba compiles for, and torch's vectors.

    In a cloud, the maker's name alone is the same for processors that are years apart.
    """
    design = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
    vectors = torch.backends.cpu.get_cpu_capability()
    details = design if vectors == "DEFAULT" else f"{design}, {vectors}"
    return f"{torch.cpu.get_capabilities()['cpu_name']} ({details})".strip()


def hardware(device: torch.device, gpu: Sequence[str]) -> dict[str, Any]:
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "cpu": cpu_name(),
        "threads": torch.get_num_threads(),
        "kernels": "numba" if device.type == "cpu" else "triton" if "triton" in gpu else "torch",
        "deterministic": device.type == "cpu" or torch.are_deterministic_algorithms_enabled(),
    }


def hardware_of(record: dict[str, Any]) -> str | None:
    """What a record's time was measured on; None if it does not say."""
    if "cpu" in record and "core_seconds" not in record:  # it was resumed, perhaps from another machine
        return None
    if record.get("device", "cpu") != "cpu":
        return f"{record['device']}, {record.get('kernels', 'torch')} kernels"
    if "cpu" not in record:
        return None
    return f"{record['cpu']}, {record['threads']} thread{'s' * (record['threads'] != 1)}"
