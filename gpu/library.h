/* Noticing that the program has loaded a vendor's runtime. */
#pragma once

#include <pthread.h>

struct gpu_library {
    const char *stem; /* of its file name */
    void (*bind)(void);
    pthread_once_t once;
    _Atomic unsigned long long loads_searched;
};

/* Calls `bind`, once, if it is loaded. Cheap unless something was loaded since the last time. */
void gpu_library_look_for(struct gpu_library *library);
