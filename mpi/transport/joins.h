/* Whether the program may talk to processes of another job, which have settings of their own. */
#pragma once

/* Fails, with the call and its user, if the program or a loaded library names a call for that. */
int mpi_transport_require_no_joins(void);
