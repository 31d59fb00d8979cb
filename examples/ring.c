/*
 * The ring API: each host adds its numbers to everyone else's.
 *
 *     cc ring.c $(pkg-config --cflags --libs pg) -o ring
 *     HOSTS="node1 node2 node3"
 *     for h in $HOSTS; do ssh $h LD_LIBRARY_PATH=PREFIX/lib "$PWD/ring" "$HOSTS" & done; wait
 */
#include <pg.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    char hosts[4096] = "";
    double values[] = {1, 2, 3};
    void *ring = NULL;

    /* ssh splits the list into words again. */
    for (int i = 1; i < argc; i++)
        snprintf(hosts + strlen(hosts), sizeof hosts - strlen(hosts), "%s ", argv[i]);

    int status = connect_process_group(hosts, &ring);
    if (status == PG_OK)
        status = pg_all_reduce(values, values, 3, DT_DOUBLE, OP_SUM, ring);
    if (status == PG_OK)
        printf("sums: %g %g %g\n", values[0], values[1], values[2]);
    else
        fprintf(stderr, "ring: %s\n", pg_last_error());
    pg_close(ring);
    return status != PG_OK;
}
