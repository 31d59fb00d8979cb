"""A ring of messages and some sums through mpi4py, which loads MPI late and locally."""

import os
from array import array

from mpi4py import MPI

comm = MPI.COMM_WORLD
rank, size = comm.rank, comm.size
assert (rank, size) == (int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
assert comm.sendrecv(rank, dest=(rank + 1) % size) == (rank - 1) % size
for salt in range(40):
    total = array("d", [rank + salt])
    comm.Allreduce(MPI.IN_PLACE, total)
    assert total[0] == size * (size - 1) / 2 + size * salt
