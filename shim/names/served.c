#include "shim/names/served.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct shim_name *last;
static bool is_timing;

void shim_served_add(struct shim_name *name, shim_function *function)
{
    struct shim_timed_name timed = shim_stopwatch_find(name->text, function);

    pthread_mutex_lock(&lock);
    if (!name->served) {
        name->timed = timed;
        name->earlier = last;
        last = name;
        name->served = function;
        name->target = is_timing && timed.row ? NULL : function;
    }
    pthread_mutex_unlock(&lock);
}

void shim_served_start_timing(void)
{
    pthread_mutex_lock(&lock);
    is_timing = true;
    for (struct shim_name *name = last; name; name = name->earlier)
        if (name->timed.row)
            name->target = NULL;
    pthread_mutex_unlock(&lock);
}
