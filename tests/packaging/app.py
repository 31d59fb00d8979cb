"""An mpi4py program that checks its answers, for buffers and for Python's objects."""

from array import array

from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()
assert size > 1, "the launcher is not of this MPI"

for count in (1, 1000, 300_000):
    total = array("d", [0]) * count
    comm.Allreduce(array("d", [rank + 1]) * count, total)
    assert total == array("d", [size * (size + 1) // 2]) * count

    data = array("i", [rank]) * count
    comm.Bcast(data, root=size - 1)
    assert data == array("i", [size - 1]) * count

assert comm.allgather({"rank": rank}) == [{"rank": peer} for peer in range(size)]
comm.Ibarrier().Wait()
if rank == 0:
    print("right on", MPI.get_vendor()[0])
