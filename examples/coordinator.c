/*
 * The socket coordinator: one process waits for the others, and numbers them as they come.
 *
 *     cc coordinator.c $(pkg-config --cflags --libs pg) -o coordinator
 *     ./coordinator localhost:5000 2 & ./coordinator localhost:5000
 */
#include <pg.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int rank = argc > 2 ? 0 : PG_AUTO, size = argc > 2 ? atoi(argv[2]) : PG_AUTO;
    const char *host;
    pg_coord *coord;
    double total = 1;

    if (pg_coord_init("socket", argc > 1 ? argv[1] : NULL, rank, size, &coord) != PG_OK ||
        pg_coord_rank(coord, &rank) != PG_OK || pg_coord_host_name(coord, rank, &host) != PG_OK ||
        pg_coord_sum(coord, &total, 1) != PG_OK) {
        fprintf(stderr, "coordinator: %s\n", pg_last_error());
        return EXIT_FAILURE;
    }
    printf("rank %d of %g, on %s\n", rank, total, host);
    pg_coord_finalize(coord);
    return 0;
}
