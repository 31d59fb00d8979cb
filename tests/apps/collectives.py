"""Every collective through mpi4py, on arrays and on pickled objects."""

from array import array

from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size
ranks = range(size)


def doubles(values):
    return array("d", values)


def check(n, root):
    mine = doubles(rank + i for i in range(n * size))
    total = doubles(sum(ranks) + size * i for i in range(n * size))
    whole, block = doubles([0] * (n * size)), doubles([0] * n)

    comm.Allreduce(mine, whole)
    assert whole == total
    whole = doubles(mine)
    comm.Allreduce(MPI.IN_PLACE, whole, MPI.MAX)
    assert whole == doubles(size - 1 + i for i in range(n * size))
    comm.Reduce(mine, whole if rank == root else None, root=root)
    assert rank != root or whole == total
    comm.Reduce_scatter_block(mine, block)
    assert block == total[rank * n : (rank + 1) * n]
    block = doubles([0] * n)
    comm.Reduce_scatter(mine, block, [n] * size)
    assert block == total[rank * n : (rank + 1) * n]
    block = mine[:n]
    comm.Bcast(block, root)
    assert block == doubles(root + i for i in range(n))
    comm.Allgather(mine[:n], whole)
    assert whole == doubles(r + i for r in ranks for i in range(n))
    comm.Alltoall(mine, whole)
    assert whole == doubles(r + rank * n + i for r in ranks for i in range(n))
    comm.Barrier()

    assert comm.bcast({"root": rank} if rank == root else None, root) == {"root": root}
    assert comm.allgather("x" * rank * n) == ["x" * r * n for r in ranks]


for count in (1, 100, 20000):
    for turn in range(10):
        check(count, turn % size)
if rank == 0:
    print("answer right")
