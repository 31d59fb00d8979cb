#include "gpu/library.h"

#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

struct search {
    struct gpu_library *library;
    unsigned long long loads;
    bool found;
};

/* Stops at the first object unless one has been loaded since the last search. */
static int look_at_object(struct dl_phdr_info *object, size_t bytes, void *data)
{
    struct search *search = data;

    (void)bytes;
    search->loads = object->dlpi_adds;
    if (search->loads ==
        atomic_load_explicit(&search->library->loads_searched, memory_order_acquire))
        return 1;
    search->found = strstr(object->dlpi_name, search->library->stem) != NULL;
    return search->found;
}

void gpu_library_look_for(struct gpu_library *library)
{
    struct search search = {.library = library};

    dl_iterate_phdr(look_at_object, &search);
    if (search.found)
        pthread_once(&library->once, library->bind);
    if (search.loads != atomic_load_explicit(&library->loads_searched, memory_order_relaxed))
        library->loads_searched = search.loads;
}
