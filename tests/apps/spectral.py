"""Reaction and diffusion on a periodic grid of 64^3 points, with mpi4py-fft."""

import numpy as np
from mpi4py import MPI
from mpi4py_fft import PFFT, newDistArray

POINTS, STEPS, STEP_TIME = 64, 600, 0.01

world = MPI.COMM_WORLD
transform = PFFT(world, (POINTS,) * 3, dtype=float, grid=(-1,), planner_effort="FFTW_ESTIMATE")
x, y, z = (axis * 2 * np.pi / POINTS for axis in np.ogrid[transform.local_slice(False)])
waves = sum(np.minimum(k, POINTS - k) ** 2 for k in np.ogrid[transform.local_slice(True)])
field = newDistArray(transform, False)
field[:] = np.sin(x) * np.cos(2 * y) + 0.3 * np.sin(3 * z)
for _ in range(STEPS):
    spectrum = transform.forward(field + STEP_TIME * field * (1 - field * field))
    field = transform.backward(spectrum / (1 + 0.01 * STEP_TIME * waves), field)
    energy = world.allreduce(float(np.sum(field * field)))
if world.rank == 0:
    print(f"answer {energy:.12g}")
