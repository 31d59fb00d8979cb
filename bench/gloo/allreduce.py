"""One rank of an Allreduce sweep on PyTorch's Gloo, by the method of pg-bench.

usage: RANK=... WORLD_SIZE=... MASTER_ADDR=... MASTER_PORT=... allreduce.py BYTES...

Rank 0 prints CSV. time_us includes rewriting the input and checking the result, as pg-bench's does;
bare_us is Gloo's call alone, back to back on an untouched buffer.
"""

import statistics
import sys
import time
from collections.abc import Callable

import numpy
import torch
import torch.distributed as dist

ROUNDS = 7
BATCH_S = 0.05


def time_batch(call: Callable[[], object], calls: int) -> float:
    """Seconds for one call, on the slowest rank."""
    dist.barrier()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    took = torch.tensor([time.perf_counter() - start], dtype=torch.float64)
    dist.all_reduce(took, dist.ReduceOp.MAX)
    return took.item() / calls


def median_us(call: Callable[[], object]) -> float:
    calls = max(2, int(BATCH_S / time_batch(call, 3)))
    return statistics.median(time_batch(call, calls) for _ in range(ROUNDS)) * 1e6


def measure(size_bytes: int) -> tuple[float, float]:
    tensor = torch.zeros(size_bytes // 8, dtype=torch.float64)
    values = tensor.numpy()
    ranks = dist.get_world_size()

    def checked() -> None:
        values.fill(1)
        dist.all_reduce(tensor)
        if numpy.add.reduce(values) != ranks * values.size:
            sys.exit(f"wrong result from Gloo at {size_bytes} bytes")

    bare_us = median_us(lambda: dist.all_reduce(tensor))
    return median_us(checked), bare_us


def main() -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    if dist.get_rank() == 0:
        print(f"size,time_us,bare_us,torch {torch.__version__}")
    for size_bytes in map(int, sys.argv[1:]):
        time_us, bare_us = measure(size_bytes)
        if dist.get_rank() == 0:
            print(f"{size_bytes},{time_us:.3f},{bare_us:.3f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
