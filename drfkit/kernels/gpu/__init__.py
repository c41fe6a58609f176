"""The Triton forms of the operations, imported only under `kernels.on_gpu(triton=True)`.

Every sum is a gather in a fixed order, backward too, so there are no atomics and results repeat.
"""
