/*
 * The Fortran functions of one ABI. shim/names/entry.c jumps here.
 *
 * Open MPI's bindings call PMPI, so we convert their arguments ourselves. All three pass plain
 * addresses: its mpi_f08 has the compiler copy array sections, and a handle there holds one
 * integer.
 *
 * The MPICH family's bindings convert sentinels and descriptors and then call the C names, which we
 * intercept, so we leave those alone. Only its mpi_f08 calls that take no buffer go to PMPI.
 * Under the standard ABI the width of their handles is the vendor's choice, so there
 * shim/names/rebind.c leads those calls to our C names.
 */
#include "shim/abi/fortran.h"

#include "shim/abi/abi.h"
#include "shim/comm/peers.h"
#include "shim/datatype/types.h"
#include "shim/world.h"

#include <pthread.h>

/*
 * With 8-byte integers the job stands aside, unless the bindings come after MPI_Init. Ranks in C
 * may then wait in our engines, so we serve them: a count or handle is read by its low half, as
 * Open MPI does, and arrays are those of a large-count call.
 */
static bool is_wide;

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the low half comes first");

void shim_fortran_give(int *out_integer, int value)
{
    if (out_integer)
        *out_integer = value;
    if (out_integer && is_wide)
        out_integer[1] = 0;
}

#ifdef OPEN_MPI
#define BUFFER buffer_of
#define COMM(address) fortran.comm(INTEGER(address))
#define TYPE(address) fortran.type(INTEGER(address))
#define OP(address) fortran.op(INTEGER(address))
#define REQUEST(address) fortran.request(INTEGER(address))
#define NUMBER_OF(request) fortran.number_of(request)

/* A common block. Every library that names it has a copy; the bindings use one of these two. */
struct sentinel {
    const void *global, *local;
};

static struct {
    MPI_Comm (*comm)(int);
    MPI_Datatype (*type)(int);
    MPI_Op (*op)(int);
    MPI_Request (*request)(int);
    int (*number_of)(MPI_Request);
    struct sentinel in_place, bottom;
} fortran;

/* It is spelled as the Fortran compiler of the MPI's build spells it: Open MPI knows four ways. */
#define SENTINEL(name, NAME) find_sentinel((const char *[]){name "_", name, name "__", NAME, NULL})

static struct sentinel find_sentinel(const char *const *names)
{
    for (; *names; names++) {
        const void *global = mpi_library_symbol(*names),
                   *local = mpi_library_beside_fortran(*names);

        if (global)
            return (struct sentinel){global, local ? local : global};
    }
    return (struct sentinel){&fortran, &fortran}; /* no buffer */
}

static void load(void)
{
    fortran.comm = mpi_library_symbol("PMPI_Comm_f2c");
    fortran.type = mpi_library_symbol("PMPI_Type_f2c");
    fortran.op = mpi_library_symbol("PMPI_Op_f2c");
    fortran.request = mpi_library_symbol("PMPI_Request_f2c");
    fortran.number_of = mpi_library_symbol("PMPI_Request_c2f");
    fortran.in_place = SENTINEL("mpi_fortran_in_place", "MPI_FORTRAN_IN_PLACE");
    fortran.bottom = SENTINEL("mpi_fortran_bottom", "MPI_FORTRAN_BOTTOM");
    is_wide = shim_integer_is_wide();
}

CORE_INLINE void *buffer_of(void *address)
{
    if (address == fortran.in_place.global || address == fortran.in_place.local)
        return MPI_IN_PLACE;
    return address == fortran.bottom.global || address == fortran.bottom.local ? MPI_BOTTOM
                                                                               : address;
}

static void prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
}

static bool is_ours(struct shim_entry entry)
{
    (void)entry;
    prepare();
    return !is_wide || shim_world.mode != SHIM_ASIDE;
}
#else
/* A handle is the same number in both languages. */
#define BUFFER(address) (address)
#define COMM(address) (MPI_Comm)(intptr_t) INTEGER(address)
#define TYPE(address) (MPI_Datatype)(intptr_t) INTEGER(address)
#define OP(address) (MPI_Op)(intptr_t) INTEGER(address)
#define REQUEST(address) (MPI_Request)(intptr_t) INTEGER(address)
#define NUMBER_OF(request) (int)(intptr_t)(request)

static void prepare(void)
{
}

static bool is_ours(struct shim_entry entry)
{
    return entry.binding == SHIM_BINDING_F08 && !core_coll_has_data(entry.coll) &&
           mpi_library_find().abi == MPI_LIBRARY_MPICH;
}
#endif

#define INTEGER(address) (*(const int *)(address))
#define LIST(address) (address)
#define TYPES(address) types_of(address, shim_degrees_of(COMM(comm), collective).recvs, &lists[0])
#define SEND_TYPES(address)                                                                    \
    types_of(address,                                                                          \
             BUFFER(send) == MPI_IN_PLACE ? 0 : shim_degrees_of(COMM(comm), collective).sends, \
             &lists[1])
#define CONVERTER(int_type, large_type, fortran) fortran
#define CONVERT(field) SHIM_ARGUMENT_##field(CONVERTER)(field)
#define PARAMETER(field) void *field

static const MPI_Datatype *types_of(const int *handles, int count, MPI_Datatype **out_list)
{
    *out_list = shim_allocate(((size_t)count + 1) * sizeof(MPI_Datatype));
    for (ptrdiff_t i = 0; i < count; i++)
        (*out_list)[i] = TYPE(&handles[is_wide ? 2 * i : i]);
    return *out_list;
}

/* clang-format off */
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, ...) \
    static void fortran_##name(SHIM_EACH(PARAMETER, arguments), int *out_error) \
    { \
        const enum core_coll collective = (coll); \
        MPI_Datatype *lists[2] = {NULL, NULL}; \
\
        (void)collective; \
        shim_fortran_give(out_error, \
             SHIM_IF(large, core_coll_is_uneven(coll) && is_wide \
                                ? shim_##name##_c(SHIM_EACH(CONVERT, arguments)) :) \
             shim_##name(SHIM_EACH(CONVERT, arguments))); \
        free(lists[0]); \
        free(lists[1]); \
    }
/* clang-format on */
#include "core/collectives.def"
#undef COLLECTIVE

#define DECLARE(field) *field = (void *)*words++
#define STORE(field) args->field = CONVERT(field)

uintptr_t *shim_fortran_collect(uintptr_t *words, struct shim_args *args, MPI_Datatype *lists[2])
{
    const enum core_coll collective = args->coll;

    prepare();
    args->is_large = core_coll_is_uneven(collective) && is_wide;
    switch (collective) {
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, ...) \
    case coll: {                                                    \
        void SHIM_EACH(DECLARE, arguments);                         \
                                                                    \
        return SHIM_EACH(STORE, arguments), words;                  \
    }
#include "core/collectives.def"
#undef COLLECTIVE
    default:
        __builtin_unreachable();
    }
}

MPI_Request shim_fortran_request(const int *handle)
{
    return REQUEST(handle);
}

void shim_fortran_give_request(MPI_Request request, int *out_handle)
{
    shim_fortran_give(out_handle, NUMBER_OF(request));
}

shim_function *shim_fortran_adapter(struct shim_entry entry)
{
    static shim_function *const collectives[CORE_COLL_COUNT] = {
#define COLLECTIVE(coll, c_name, name, ...) (shim_function *)fortran_##name,
#include "core/collectives.def"
#undef COLLECTIVE
    };

    return is_ours(entry) ? collectives[entry.coll] : NULL;
}
