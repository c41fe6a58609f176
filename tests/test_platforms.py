"""Machines other than the one that the tests run on, by simulation."""

import ctypes
import errno
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
import torch
from llvmlite import binding, ir
from numba.core import caching, codegen

import drfkit
from drfkit import checks
from drfkit.kernels import compiling, product

from .reference.trainers import trainer_for

PROCESSORS = {
    "neon": ("arm64", "aarch64-unknown-linux-gnu", "apple-m1", "", r"fmla\s"),
    "avx2": ("x86_64", "x86_64-unknown-linux-gnu", "znver3", "+avx2,-avx512f", r"vfmadd\w+\s"),
    "avx512": ("AMD64", "x86_64-unknown-linux-gnu", "skylake-avx512", "+avx2,+avx512f", r"vfmadd\w+\s"),
}


def compiled_tile(tile, triple, cpu="", features=""):
    """A module whose function `tile` takes a, b and out, and the height, depth and width of their product."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    whole, module = ir.IntType(64), ir.Module()
    function = ir.Function(
        module, ir.FunctionType(ir.VoidType(), [ir.FloatType().as_pointer()] * 3 + [whole] * 3), "tile"
    )
    builder, (a, b, out, height, depth, width) = ir.IRBuilder(function.append_basic_block()), function.args
    matrices = [
        (address, [rows, columns], [builder.mul(stride, whole(4)), whole(4)])
        for address, rows, columns, stride in (
            (a, height, depth, depth),
            (b, depth, width, whole(64)),
            (out, height, width, width),
        )
    ]
    product.emit_tile(builder, tile, *matrices, whole(0), whole(0), ir.IntType(1)(1))
    builder.ret_void()
    machine = binding.Target.from_triple(triple).create_target_machine(cpu, features)
    parsed = binding.parse_assembly(str(module))
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(2))
    passes.getModulePassManager().run(parsed, passes)
    return parsed, machine


def registers_spill(tile, triple, cpu, features, multiplication):
    parsed, machine = compiled_tile(tile, triple, cpu, features)
    blocks = re.split(r"\n\.LBB\w+:", machine.emit_assembly(parsed))
    loops = [
        re.split(r"\n\s(?:jne|jl|b\.ne|b\.lt)\s", block)[0] for block in blocks if re.search(multiplication, block)
    ]
    assert max(len(re.findall(multiplication, loop)) for loop in loops) >= tile.rows * tile.vectors
    return any(re.search(r"rsp\)|\[sp", loop) for loop in loops)


@pytest.mark.parametrize("name", PROCESSORS)
def test_the_products_tile_stays_in_the_processors_registers(name):
    machine, *target = PROCESSORS[name]
    tile = product.tile_for(machine, target[2])
    assert not registers_spill(tile, *target)
    assert registers_spill(tile._replace(rows=2 * tile.rows), *target)


@pytest.mark.parametrize("name", PROCESSORS)
def test_each_processors_tile_multiplies(name):
    tile = product.tile_for(PROCESSORS[name][0], PROCESSORS[name][3])
    host = binding.get_process_triple(), binding.get_host_cpu_name(), codegen.get_host_cpu_features()
    engine = binding.create_mcjit_compiler(*compiled_tile(tile, *host))
    engine.finalize_object()
    run = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 3)(engine.get_function_address("tile"))
    height, width, rng = tile.rows - 1, tile.lanes * tile.vectors - 3, np.random.default_rng(0)
    a, b, out = (
        rng.random((height, 9), np.float32),
        rng.random((9, 64), np.float32),
        np.ones((height + 1, width), np.float32),
    )
    run(a.ctypes.data, b.ctypes.data, out.ctypes.data, height, 9, width)
    np.testing.assert_allclose(out, 1 + np.vstack([a @ b[:, :width], np.zeros(width)]), rtol=1e-6)


def test_on_a_mac_numba_loads_no_openmp_and_threads_may_share_it(tmp_path):
    (script := tmp_path / "mac.py").write_text("""
import sys, concurrent.futures, numba, numpy, torch, torch_geometric
platform, sys.platform = sys.platform, "darwin"
from drfkit.kernels.compiling import parallel
sys.platform = platform
torch.set_num_threads(2)

@parallel
def roots(out):
    for i in numba.prange(len(out)):
        out[i] = i ** 0.5
    return out[4]

with concurrent.futures.ThreadPoolExecutor(4, initializer=torch.set_num_threads, initargs=[2]) as pool:
    print(set(pool.map(roots, numpy.empty((40, 10**5)))), numba.threading_layer())
""")
    done = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, env=os.environ | {"NUMBA_NUM_THREADS": "2"}
    )
    assert done.stdout == "{2.0} workqueue\n", done.stderr


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Gives one kernel as a new process would have it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("DRFKIT_CACHE", str(tmp_path / "cache"))
    (file := tmp_path / "installed" / "doubling.py").parent.mkdir()
    file.write_text("def double(x):\n    return 2 * x\n")
    spec = importlib.util.spec_from_file_location("doubling", file)
    monkeypatch.setitem(sys.modules, "doubling", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    return lambda: compiling.serial(module.double)


def was_cached(kernel):
    assert kernel(4) == 8
    return bool(kernel.stats.cache_hits)


@pytest.mark.parametrize("cache_is_writable", [True, False])
def test_kernels_run_from_a_read_only_installation_and_home(fresh_kernel, tmp_path, monkeypatch, cache_is_writable):
    def makedirs(path, original=os.makedirs, **options):  # permissions would not stop root
        if not (cache_is_writable and Path(path).is_relative_to(tmp_path / "cache")):
            raise OSError(errno.EROFS, "Read-only file system")
        original(path, **options)

    monkeypatch.setattr(caching.os, "makedirs", makedirs)
    assert [was_cached(fresh_kernel()) for _ in range(2)] == [False, cache_is_writable]


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_an_emptied_cache_file_is_made_again(fresh_kernel, tmp_path, ending):
    assert not was_cached(fresh_kernel())
    (file,) = tmp_path.rglob(f"*.{ending}")
    file.write_bytes(b"")
    assert [was_cached(fresh_kernel()) for _ in range(2)] == [False, True]


def test_a_change_to_any_kernel_ends_the_cache(fresh_kernel, monkeypatch):
    assert not was_cached(fresh_kernel())
    monkeypatch.setattr(compiling, "_sources", lambda: b"upgraded")
    assert not was_cached(fresh_kernel())


def small_trainer():
    small = {"layers": 1, "hidden": 4, "epochs": 2, "train_graphs": 4}
    return trainer_for("gcn", "demo_regression", device=checks.device("auto"), **small)


def test_with_a_driver_older_than_torch_the_cpu_runs_and_cuda_is_refused(monkeypatch):
    def start(*_):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    simulated = {"device_count": lambda: 1, "is_available": lambda: False, "is_initialized": lambda: False}
    for name, function in (simulated | dict.fromkeys(["init", "_lazy_init", "get_rng_state"], start)).items():
        monkeypatch.setattr(torch.cuda, name, function)
    assert small_trainer().fit()["mae"] > 0
    with pytest.raises(ValueError, match="driver"):
        checks.device("cuda")


@pytest.mark.parametrize(("gpus", "device", "lines"), [(1, "auto", 1), (1, "cpu", 0), (0, "auto", 0)])
def test_a_visible_gpu_that_goes_unused_is_mentioned_once(gpus, device, lines, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    checks._mention_gpu.cache_clear()
    drfkit.plans.node_classification(out=tmp_path, device=device, models="majority", tables="sound").run()
    assert capsys.readouterr().out.count("A GPU is visible") == lines


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named_and_the_last_checkpoint_survives(tmp_path, monkeypatch):
    (trainer := small_trainer())._save(checkpoint := tmp_path / "run.pt")
    before, write = checkpoint.read_bytes(), Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda _, content: write(Path("/dev/full"), content))
    with pytest.raises(ValueError, match="the disk is full"):
        trainer.fit(checkpoint)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
