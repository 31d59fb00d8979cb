/* The names that libpgshim.so serves, and what an ABI gives for them. Free of mpi.h. */
#pragma once

#include "core/coll.h"

enum shim_entry_kind {
    SHIM_ENTRY_NONE,  /* the name goes on to its next definition */
    SHIM_ENTRY_TIMED, /* a stand-in that goes on to the first definition, and is only timed */
    SHIM_ENTRY_INIT,
    SHIM_ENTRY_INIT_THREAD,
    SHIM_ENTRY_FINALIZE,
    SHIM_ENTRY_PCONTROL,
    SHIM_ENTRY_COLLECTIVE,
};

enum shim_binding { SHIM_BINDING_C, SHIM_BINDING_LARGE, SHIM_BINDING_FORTRAN, SHIM_BINDING_F08 };

struct shim_entry {
    enum shim_entry_kind kind;
    enum shim_binding binding;
    enum core_coll coll;
};

typedef void shim_function(void);

struct shim_abi {
    /* False if the MPI lacks a function that we need. It comes before the rest. */
    bool (*load)(void);
    /* The function for a name whose next definition is `next`; NULL leaves the name to that. */
    shim_function *(*adapter)(struct shim_entry entry, shim_function *next);
    /* See shim/start/start.h. */
    int (*init)(shim_function *next, void *a, void *b, uintptr_t c, void *d);
    /* Whether an argument is a communicator of the ABI, or its null handle. Safe for any value. */
    bool (*is_comm)(uintptr_t word);
};

extern const struct shim_abi shim_abi_ompi, shim_abi_mpich, shim_abi_standard;

/* For references to the MPI that would not reach our exported names. Each table ends with NULL. */
struct shim_stand_in {
    const char *name;
    shim_function *function;
    bool only_times;
};

/* These start the shim after any library's form of Init, even one that comes before us. They also
 * note a session that begins earlier. */
extern const struct shim_stand_in shim_init_stand_ins[];
/* These are only for the report's stopwatch, and yield to those below. */
extern const struct shim_stand_in shim_timed_stand_ins[];
/* These hold the names that we define, exported or not. */
extern const struct shim_stand_in shim_entry_stand_ins[], shim_life_stand_ins[],
    shim_request_stand_ins[], shim_traffic_stand_ins[];
