/* How a program asks the shim a question, without linking to it. */
#pragma once

/*
 *     const char *engine = "stock";
 *     MPI_Pcontrol(CORE_PCONTROL_ROUTE, &comm, &engine);
 *
 * makes the shim set `engine` to the engine of the last collective on that communicator. In stock
 * MPI the call does nothing.
 */
#define CORE_PCONTROL_ROUTE 0x70677368

/*
 *     MPI_Pcontrol(CORE_PCONTROL_TRANSPORT, &applied, &obstacle);
 *
 * sets two texts: the variables that the shim gave this host's MPI, and why it gave none.
 */
#define CORE_PCONTROL_TRANSPORT 0x70677369
