/*
 * The default group: average a gradient in the background, then reduce with a function of our own.
 *
 *     cc average.c $(pkg-config --cflags --libs pg) -o average
 *     for r in 0 1; do RANK=$r WORLD_SIZE=2 ./average & done; wait
 *
 * torchrun --no-python, srun and mpirun start it too.
 */
#include <pg.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status)
{
    if (status != PG_OK) {
        fprintf(stderr, "average: %s\n", pg_last_error());
        exit(EXIT_FAILURE);
    }
}

static void add_up_to_limit(void *inout, const void *in, size_t count, DATATYPE type, void *context)
{
    int *sums = (int *)inout, limit = *(const int *)context;

    (void)type;
    for (size_t i = 0; i < count; i++) {
        sums[i] += ((const int *)in)[i];
        sums[i] = sums[i] < limit ? sums[i] : limit;
    }
}

int main(void)
{
    check(pg_init("auto", "env", PG_AUTO, PG_AUTO));

    pg_group *group = pg_default_group();
    pg_request *request;
    int rank;

    check(pg_group_rank(group, &rank));
    float gradient[] = {(float)rank, 10};
    check(pg_group_all_reduce_async(group, gradient, gradient, 2, DT_FLOAT, OP_AVG, &request));
    /* Other work fits here. */
    check(pg_request_wait(&request));

    int votes = 60, limit = 100;
    OPERATION capped_sum;
    check(pg_op_create(add_up_to_limit, &limit, &capped_sum));
    check(pg_group_all_reduce(group, &votes, &votes, 1, DT_INT32, capped_sum));
    check(pg_op_free(capped_sum));

    printf("rank %d: gradient %g %g, votes %d\n", rank, gradient[0], gradient[1], votes);
    check(pg_destroy());
    return 0;
}
