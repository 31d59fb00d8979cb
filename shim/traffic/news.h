/* What shim/traffic/drain.h remembers of one communicator. */
#pragma once

/* The counts of shim/traffic/traffic.h at some time. */
struct shim_mark {
    unsigned moves, heavy, one_sided;
};

struct shim_news {
    /* Up to where this rank has told its moves: to all, in a call that all leave with the same
     * news; as the root of a Bcast; and to its readers, in any other call. */
    struct shim_mark told_all, told_as_root, told_some;
    struct shim_mark told_by_task; /* in a non-blocking call */
    /* What this rank's balance was when those of all ranks last summed to 0. */
    unsigned usual_balance;
    unsigned local_drains;
};
