/*
 * An ordinary MPI program for scripts/demo; it knows nothing of pgshim. It diffuses heat along a
 * rod by implicit steps, each solved by conjugate gradients. Each rank has few points, as at the
 * limit of strong scaling, so the two dot products of an iteration weigh more than in most real
 * runs.
 *
 * usage: demo [STEPS [POINTS_A_RANK]]
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define DIFFUSION 400.0
#define TOLERANCE 1e-12

enum { DEFAULT_STEPS = 2000, DEFAULT_POINTS = 128, MAX_ARGUMENT = 100000000 };

static int rank, size, points;

/* Vectors hold this rank's points at 1 to `points`, between its neighbours' edge points. */
static void swap_edges(double *x)
{
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int right = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
    MPI_Request requests[4];
    MPI_Status statuses[4];

    MPI_Irecv(&x[0], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(&x[points + 1], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(&x[1], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(&x[points], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, statuses);
}

/* out = (1 - DIFFUSION * d2/dx2) x, with both ends of the rod held at 0. */
static void apply(double *x, double *out)
{
    swap_edges(x);
    for (int i = 1; i <= points; i++)
        out[i] = x[i] + DIFFUSION * (2 * x[i] - x[i - 1] - x[i + 1]);
}

static double dot(const double *a, const double *b)
{
    double mine = 0, sum;

    for (int i = 1; i <= points; i++)
        mine += a[i] * b[i];
    MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

/* Solves apply(heat) = source, in three vectors of work space. Returns the iterations. */
static long solve(const double *source, double *heat, double *work)
{
    double *residual = work, *direction = work + points + 2, *image = direction + points + 2;
    long iterations = 0;

    for (int i = 1; i <= points; i++) {
        residual[i] = direction[i] = source[i];
        heat[i] = 0;
    }
    for (double error = dot(source, source), goal = error * TOLERANCE * TOLERANCE; error > goal;) {
        apply(direction, image);
        double step = error / dot(direction, image), old_error = error;

        for (int i = 1; i <= points; i++) {
            heat[i] += step * direction[i];
            residual[i] -= step * image[i];
        }
        error = dot(residual, residual);
        for (int i = 1; i <= points; i++)
            direction[i] = residual[i] + error / old_error * direction[i];
        iterations++;
    }
    return iterations;
}

/* Whether the heat solves the equation, judged afresh and not by the solver's own residual. */
static int is_solution(const double *source, double *heat, double *work)
{
    apply(heat, work);
    for (int i = 1; i <= points; i++)
        work[i] -= source[i];
    return sqrt(dot(work, work) / dot(source, source)) < 1e-8;
}

static int argument(int argc, char **argv, int index, int otherwise)
{
    char *end = "";
    long value = index < argc ? strtol(argv[index], &end, 10) : otherwise;

    if (*end || value < 1 || value > MAX_ARGUMENT) {
        fputs("usage: demo [STEPS [POINTS_A_RANK]]\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 2);
        exit(2);
    }
    return (int)value;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int steps = argument(argc, argv, 1, DEFAULT_STEPS), is_right = 1;
    long iterations = 0;

    points = argument(argc, argv, 2, DEFAULT_POINTS);
    double *heat = calloc(5 * ((size_t)points + 2), sizeof *heat);

    if (!heat) {
        MPI_Abort(MPI_COMM_WORLD, 1);
        exit(1);
    }
    double *source = heat + points + 2, *work = source + points + 2;

    for (int step = 0; step < steps; step++) {
        for (int i = 1; i <= points; i++)
            source[i] = heat[i] + (rank == 0 && i == 1 + step % points); /* a moving flame */
        iterations += solve(source, heat, work);
        is_right &= is_solution(source, heat, work);
    }
    double norm = sqrt(dot(heat, heat));

    if (rank == 0)
        printf("%s: %d steps, %ld iterations, heat %.6f\n", is_right ? "converged" : "FAILED",
               steps, iterations, norm);
    free(heat);
    MPI_Finalize();
    return !is_right;
}
