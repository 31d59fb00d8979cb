/*
 * A derived type is decoded once. The result hangs on an attribute, so MPI tells us when the type
 * dies, which is before its handle can be reused. Each thread remembers the types that it has met
 * until any decoded type dies, and then asks MPI whether each is still the same.
 */
#include "shim/datatype/layout.h"

#include "shim/world.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MEMORY_BITS = 4 };

/* Decoding costs more than a small call gains, and many types serve one call only. So a type that
 * is met in small calls alone has to turn up often. The period is prime, so that it does not keep
 * step with a program's loop. */
enum { SMALL_CALL_BYTES = 2048, SMALL_CALLS_PER_DECODING = 127 };

struct known_type {
    MPI_Datatype handle;
    uint64_t era;
    size_t bytes;
    const struct shim_decoded *decoded;
};

static int attribute_key, unordered_key;
static _Atomic uint64_t era = 1;

static int not_copied(MPI_Datatype type, int key, void *extra, void *value, void *out_value,
                      int *out_copied)
{
    (void)type, (void)key, (void)extra, (void)value, (void)out_value;
    *out_copied = 0;
    return MPI_SUCCESS;
}

static int forget(MPI_Datatype type, int key, void *decoded, void *extra)
{
    (void)type, (void)key, (void)extra;
    era++;
    shim_decoded_free(decoded);
    return MPI_SUCCESS;
}

void shim_layouts_start(void)
{
    pmpi.Type_create_keyval(not_copied, forget, &attribute_key, NULL);
    pmpi.Type_create_keyval(not_copied, forget, &unordered_key, NULL);
}

/* A second thread's attribute would delete the first's while that is in use. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static const struct shim_decoded *decode_once(MPI_Datatype type)
{
    struct shim_decoded *decoded = NULL;
    int found = 0, code = MPI_SUCCESS;

    pthread_mutex_lock(&lock);
    pmpi.Type_get_attr(type, attribute_key, &decoded, &found);
    if (!found)
        code = pmpi.Type_set_attr(type, attribute_key, decoded = shim_decode(type));
    pthread_mutex_unlock(&lock);
    if (mpi_status(code, "set an attribute") != CORE_OK)
        shim_world_stop(true);
    return decoded;
}

static bool is_decoded(MPI_Datatype type)
{
    void *decoded;
    int found = 0;

    pmpi.Type_get_attr(type, attribute_key, &decoded, &found);
    return found;
}

/* A send to nobody has MPI check the type, on a communicator where errors return. It reads no
 * data, but MPICH skips the check for a count of 0. */
static bool is_accepted(MPI_Datatype type)
{
    return type && type != pmpi.type_null &&
           pmpi.Send("", 1, type, MPI_PROC_NULL, 0, shim_world.comm) == MPI_SUCCESS;
}

bool shim_layout_commit_for_gather(MPI_Datatype type)
{
    return pmpi.quirks.gathers_into_uncommitted && type && type != pmpi.type_null &&
           pmpi.Type_commit(&type) == MPI_SUCCESS;
}

bool shim_layout_of_derived(MPI_Datatype type, MPI_Count count, struct shim_layout *out_layout)
{
    static _Thread_local struct known_type memory[1 << MEMORY_BITS];
    static _Thread_local unsigned small_calls;
    struct known_type *known = &memory[MPI_HANDLE_HASH(type, MEMORY_BITS)];
    uint64_t now = era;

    if (known->handle != type || known->era != now) {
        MPI_Count bytes;

        if (!is_accepted(type) || pmpi.Type_size_x(type, &bytes) != MPI_SUCCESS)
            return false;
        if (known->handle == type && !is_decoded(type))
            *known = (struct known_type){0};
        if (known->handle != type && bytes * count <= SMALL_CALL_BYTES &&
            ++small_calls % SMALL_CALLS_PER_DECODING != 0) {
            *out_layout = (struct shim_layout){(size_t)bytes, shim_type_is_array(type), NULL};
            return true;
        }
        /* An MPI may destroy such a type only after it has shut its attributes down. */
        if (shim_type_is_predefined(type)) {
            MPI_Aint lower, extent;

            pmpi.Type_get_extent(type, &lower, &extent);
            *out_layout = (struct shim_layout){(size_t)bytes, extent == bytes, NULL};
            return true;
        }
        *known = (struct known_type){type, now, (size_t)bytes, decode_once(type)};
    }

    const struct shim_decoded *decoded = known->decoded;
    bool dense = decoded && shim_pattern_is_run(&decoded->pattern) &&
                 decoded->pattern.offset == 0 &&
                 (count <= 1 || decoded->extent == (MPI_Aint)known->bytes);

    *out_layout = (struct shim_layout){known->bytes, dense, decoded};
    return true;
}

const struct shim_decoded *shim_layout_decoded(MPI_Datatype type)
{
    struct shim_layout layout;

    return shim_layout_of_derived(type, SMALL_CALL_BYTES + 1, &layout) ? layout.decoded : NULL;
}

const struct shim_decoded *shim_layout_unordered(MPI_Datatype type, shim_mark_fn *mark)
{
    struct shim_decoded *decoded = NULL, *own;
    int found = 0, code = MPI_SUCCESS;

    pmpi.Type_get_attr(type, unordered_key, &decoded, &found);
    /* Marking may drive MPI's progress, and so come here again. */
    if (found || !(own = shim_decode_unordered(type, mark)))
        return decoded;
    pthread_mutex_lock(&lock);
    pmpi.Type_get_attr(type, unordered_key, &decoded, &found);
    if (found)
        shim_decoded_free(own);
    else
        code = pmpi.Type_set_attr(type, unordered_key, decoded = own);
    pthread_mutex_unlock(&lock);
    if (mpi_status(code, "set an attribute") != CORE_OK)
        shim_world_stop(true);
    return decoded;
}

static atomic_bool is_tag_taken[SHIM_TAG_ROLL_CALL - SHIM_TAG_PACK];

/* Not a lock: MPI's progress may finish a request, and so come here again, on any thread. */
static int take_tag(void)
{
    size_t index = 0;

    while (atomic_exchange(&is_tag_taken[index], true))
        index = (index + 1) % CORE_LENGTH(is_tag_taken);
    return SHIM_TAG_PACK + (int)index;
}

/* MPI_Pack counts bytes in an int, some MPIs refuse MPI_BOTTOM there, and MPICH 4.0's leaves out
 * the end of a contiguous type once some 500 types are live. A message to this rank has no such
 * fault. */
static int copy_by_message(bool packs, void *elements, int count, MPI_Datatype type, void *dense,
                           size_t bytes)
{
    const int counts[] = {(int)(bytes / CORE_GIB), (int)(bytes % CORE_GIB)}, self = shim_world.rank;
    const MPI_Aint offsets[] = {0, (MPI_Aint)(bytes - bytes % CORE_GIB)};
    MPI_Datatype parts[] = {pmpi.type_null, pmpi.byte}, run;

    pmpi.Type_contiguous((int)CORE_GIB, pmpi.byte, &parts[0]);
    pmpi.Type_create_struct(2, counts, offsets, parts, &run);
    pmpi.Type_commit(&run);

    int tag = take_tag();
    int code = packs ? pmpi.Sendrecv(elements, count, type, self, tag, dense, 1, run, self, tag,
                                     shim_world.comm, MPI_STATUS_IGNORE)
                     : pmpi.Sendrecv(dense, 1, run, self, tag, elements, count, type, self, tag,
                                     shim_world.comm, MPI_STATUS_IGNORE);
    is_tag_taken[tag - SHIM_TAG_PACK] = false;
    pmpi.Type_free(&run);
    pmpi.Type_free(&parts[0]);
    return code;
}

static void copy_elements(bool packs, void *buffer, size_t count, MPI_Datatype type,
                          size_t element_bytes, char *dense)
{
    size_t batch = core_max(INT_MAX / core_max(element_bytes, 1), 1);
    MPI_Aint lower, extent = 0;

    if (count > batch)
        pmpi.Type_get_extent(type, &lower, &extent);
    for (size_t done = 0; done < count && element_bytes > 0; done += batch) {
        /* The buffer may be MPI_BOTTOM, so this is not pointer arithmetic. */
        void *elements = (void *)((MPI_Aint)buffer + (MPI_Aint)done * extent);
        size_t now = core_min(count - done, batch), bytes = now * element_bytes;
        char *at = dense + done * element_bytes;
        int code = MPI_SUCCESS, position = 0;

        if (bytes <= INT_MAX && elements)
            code = packs ? pmpi.Pack(elements, (int)now, type, at, (int)bytes, &position,
                                     shim_world.comm)
                         : pmpi.Unpack(at, (int)bytes, &position, elements, (int)now, type,
                                       shim_world.comm);
        if (code == MPI_SUCCESS && (size_t)position < bytes)
            code = copy_by_message(packs, elements, (int)now, type, at, bytes);
        if (mpi_status(code, "copy a derived datatype") != CORE_OK)
            shim_world_stop(true);
    }
}

void shim_pack(const void *buffer, MPI_Count count, MPI_Datatype type, struct shim_layout layout,
               void *out_bytes)
{
    size_t bytes = (size_t)count * layout.element_bytes;

    if (layout.decoded) {
        struct shim_pattern pattern = shim_layout_pattern(layout, count);

        shim_pattern_pack(&pattern, (uintptr_t)buffer, 0, out_bytes, bytes);
    } else if (!layout.dense) {
        copy_elements(true, (void *)buffer, (size_t)count, type, layout.element_bytes, out_bytes);
    } else if (bytes > 0) {
        memcpy(out_bytes, buffer, bytes);
    }
}

void shim_unpack(const void *in_bytes, void *buffer, MPI_Count count, MPI_Datatype type,
                 struct shim_layout layout)
{
    size_t bytes = (size_t)count * layout.element_bytes;

    if (layout.decoded) {
        struct shim_pattern pattern = shim_layout_pattern(layout, count);

        shim_pattern_unpack(&pattern, (uintptr_t)buffer, 0, in_bytes, bytes);
    } else if (!layout.dense) {
        copy_elements(false, buffer, (size_t)count, type, layout.element_bytes, (char *)in_bytes);
    } else if (bytes > 0) {
        memcpy(buffer, in_bytes, bytes);
    }
}

void shim_unpack_start(const void *in_bytes, size_t bytes, void *buffer, MPI_Datatype type,
                       struct shim_layout layout)
{
    size_t count = bytes / layout.element_bytes, rest_bytes = bytes % layout.element_bytes;

    shim_unpack(in_bytes, buffer, (MPI_Count)count, type, layout);
    if (rest_bytes == 0)
        return;

    void *last = shim_element_at(buffer, (MPI_Aint)count, type, layout);
    char *own = shim_allocate(layout.element_bytes);

    shim_pack(last, 1, type, layout, own);
    memcpy(own, (const char *)in_bytes + bytes - rest_bytes, rest_bytes);
    shim_unpack(own, last, 1, type, layout);
    free(own);
}

MPI_Aint shim_extent_of(MPI_Datatype type, struct shim_layout layout)
{
    MPI_Aint lower, extent = 0;

    if (layout.decoded)
        return layout.decoded->extent;
    pmpi.Type_get_extent(type, &lower, &extent);
    return extent;
}

void *shim_element_at(const void *buffer, MPI_Aint index, MPI_Datatype type,
                      struct shim_layout layout)
{
    return (void *)((MPI_Aint)buffer + index * shim_extent_of(type, layout));
}
