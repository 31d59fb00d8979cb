/*
 * A preload for tests of MPICH between hosts. With no shim at all, MPICH 4.0 over UCX's TCP hangs
 * in MPI_Finalize: one rank's disconnect waits for a peer that has already stopped polling.
 */
#include <stddef.h>

/* NULL tells the caller that the connection is closed. */
void *ucp_disconnect_nb(void *endpoint)
{
    (void)endpoint;
    return NULL;
}
