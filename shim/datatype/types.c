#include "shim/datatype/types.h"

#include "mpi/errors.h"

#include <limits.h>

#define OP(name) (1U << CORE_##name)

/* The groups of section 5.9.2 of MPI 3.1, by the ops that they allow. */
enum {
    MOVE_ONLY = 0,
    COMPLEX = OP(SUM) | OP(PROD),
    REAL = COMPLEX | OP(MIN) | OP(MAX),
    LOGICAL = OP(LAND) | OP(LOR) | OP(LXOR),
    BYTE = OP(BAND) | OP(BOR) | OP(BXOR),
    INTEGER = REAL | BYTE,
    C_INTEGER = INTEGER | LOGICAL,
    PAIR = OP(MINLOC) | OP(MAXLOC),
};

struct shim_type shim_types[1 << SHIM_TYPE_TABLE_BITS];
MPI_Op shim_ops[CORE_OP_COUNT];

/* The MPI's build decides a type's size, so it is whichever of `first` to `last` has that size. */
static void add(MPI_Datatype handle, unsigned ops, enum core_type first, enum core_type last)
{
    MPI_Aint lower, extent, true_extent;
    MPI_Count bytes;

    if (!handle || handle == pmpi.type_null || pmpi.Type_size_x(handle, &bytes) != MPI_SUCCESS ||
        bytes <= 0)
        return;
    pmpi.Type_get_extent(handle, &lower, &extent);
    pmpi.Type_get_true_extent(handle, &lower, &true_extent);

    struct shim_type *entry = shim_type_entry(handle);
    entry->handle = handle;
    entry->bytes = (unsigned)bytes;
    entry->dense_count = extent == bytes ? LLONG_MAX : true_extent == bytes;
    for (enum core_type type = first; type <= last; type++)
        for (enum core_op op = 0; op < CORE_OP_COUNT; op++)
            if (core_type_bytes[type] == entry->bytes && ops & 1U << op)
                entry->reductions[op] = core_reduction_find(type, op);
}

#define SIGNED CORE_INT8, CORE_INT64
#define UNSIGNED CORE_UINT8, CORE_UINT64
#define FLOATING CORE_FLOAT, CORE_DOUBLE
#define TWO_FLOATING CORE_FLOAT_COMPLEX, CORE_DOUBLE_COMPLEX
#define ONLY(name) CORE_##name, CORE_##name

static void add_c_types(void)
{
    const MPI_Datatype text[] = {MPI_CHAR, MPI_WCHAR, MPI_PACKED};
    const MPI_Datatype signed_integers[] = {MPI_INT,     MPI_LONG,        MPI_LONG_LONG,
                                            MPI_SHORT,   MPI_SIGNED_CHAR, MPI_INT8_T,
                                            MPI_INT16_T, MPI_INT32_T,     MPI_INT64_T};
    const MPI_Datatype unsigned_integers[] = {
        MPI_UNSIGNED,       MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG,
        MPI_UNSIGNED_SHORT, MPI_UNSIGNED_CHAR, MPI_UINT8_T,
        MPI_UINT16_T,       MPI_UINT32_T,      MPI_UINT64_T};

    add(MPI_DOUBLE, REAL, FLOATING);
    add(MPI_FLOAT, REAL, FLOATING);
    for (size_t i = 0; i < CORE_LENGTH(signed_integers); i++)
        add(signed_integers[i], C_INTEGER, SIGNED);
    for (size_t i = 0; i < CORE_LENGTH(unsigned_integers); i++)
        add(unsigned_integers[i], C_INTEGER, UNSIGNED);
    for (size_t i = 0; i < CORE_LENGTH(text); i++)
        add(text[i], MOVE_ONLY, UNSIGNED);
    add(MPI_BYTE, BYTE, UNSIGNED);
    add(MPI_AINT, INTEGER, SIGNED);
    add(MPI_OFFSET, INTEGER, SIGNED);
    add(MPI_COUNT, INTEGER, SIGNED);
    add(MPI_C_BOOL, LOGICAL, UNSIGNED);
    add(MPI_CXX_BOOL, LOGICAL, UNSIGNED);
    add(MPI_LONG_DOUBLE, REAL, ONLY(LONG_DOUBLE));
    add(MPI_C_FLOAT_COMPLEX, COMPLEX, TWO_FLOATING);
    add(MPI_C_DOUBLE_COMPLEX, COMPLEX, TWO_FLOATING);
    add(MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX, ONLY(LONG_DOUBLE_COMPLEX));
    add(MPI_CXX_FLOAT_COMPLEX, COMPLEX, TWO_FLOATING);
    add(MPI_CXX_DOUBLE_COMPLEX, COMPLEX, TWO_FLOATING);
    add(MPI_CXX_LONG_DOUBLE_COMPLEX, COMPLEX, ONLY(LONG_DOUBLE_COMPLEX));
    add(MPI_SHORT_INT, PAIR, ONLY(INT16_INT));
    add(MPI_2INT, PAIR, ONLY(INT32_INT));
    add(MPI_LONG_INT, PAIR, ONLY(INT64_INT));
    add(MPI_FLOAT_INT, PAIR, ONLY(FLOAT_INT));
    add(MPI_DOUBLE_INT, PAIR, ONLY(DOUBLE_INT));
    add(MPI_LONG_DOUBLE_INT, PAIR, ONLY(LONG_DOUBLE_INT));
}

/* By their ABI values: the headers of an MPI that was built without Fortran lack these handles,
 * yet the MPI that runs may have them. */
#ifdef OPEN_MPI
#define FORTRAN(NAME, ompi_name, mpich_value) \
    ((MPI_Datatype)mpi_library_symbol("ompi_mpi_" ompi_name))
#elif defined MPI_ABI_VERSION
#define FORTRAN(NAME, ompi_name, mpich_value) NAME
#else
#define FORTRAN(NAME, ompi_name, mpich_value) ((MPI_Datatype)(mpich_value))
#endif

/* Our kernels give 1 for true. An MPI that was built for Intel's Fortran may give -1. */
static void add_logical(MPI_Datatype handle)
{
    int64_t input = -1, result = -1;

    add(handle, MOVE_ONLY, UNSIGNED);
    if (shim_type_entry(handle)->bytes != 0 &&
        pmpi.Reduce_local(&input, &result, 1, handle, MPI_LOR) == MPI_SUCCESS && result != -1)
        add(handle, LOGICAL, UNSIGNED);
}

/* REAL*16 is left out: its format depends on the Fortran compiler, not only on its size. */
static void add_fortran_types(void)
{
    add(FORTRAN(MPI_DOUBLE_PRECISION, "dblprec", 0x4c00081f), REAL, FLOATING);
    add(FORTRAN(MPI_REAL, "real", 0x4c00041c), REAL, FLOATING);
    add(FORTRAN(MPI_REAL4, "real4", 0x4c000427), REAL, FLOATING);
    add(FORTRAN(MPI_REAL8, "real8", 0x4c000829), REAL, FLOATING);
    add(FORTRAN(MPI_INTEGER, "integer", 0x4c00041b), INTEGER, SIGNED);
    add(FORTRAN(MPI_INTEGER1, "integer1", 0x4c00012d), INTEGER, SIGNED);
    add(FORTRAN(MPI_INTEGER2, "integer2", 0x4c00022f), INTEGER, SIGNED);
    add(FORTRAN(MPI_INTEGER4, "integer4", 0x4c000430), INTEGER, SIGNED);
    add(FORTRAN(MPI_INTEGER8, "integer8", 0x4c000831), INTEGER, SIGNED);
    add_logical(FORTRAN(MPI_LOGICAL, "logical", 0x4c00041d));
    add(FORTRAN(MPI_CHARACTER, "character", 0x4c00011a), MOVE_ONLY, UNSIGNED);
    add(FORTRAN(MPI_COMPLEX, "cplex", 0x4c00081e), COMPLEX, TWO_FLOATING);
    add(FORTRAN(MPI_DOUBLE_COMPLEX, "dblcplex", 0x4c001022), COMPLEX, TWO_FLOATING);
    add(FORTRAN(MPI_COMPLEX8, "complex8", 0x4c000828), COMPLEX, TWO_FLOATING);
    add(FORTRAN(MPI_COMPLEX16, "complex16", 0x4c00102a), COMPLEX, TWO_FLOATING);
    add(FORTRAN(MPI_2INTEGER, "2integer", 0x4c000820), PAIR, ONLY(INT32_INT));
    add(FORTRAN(MPI_2REAL, "2real", 0x4c000821), PAIR, CORE_FLOAT_FLOAT, CORE_DOUBLE_DOUBLE);
    add(FORTRAN(MPI_2DOUBLE_PRECISION, "2dblprec", 0x4c001023), PAIR, ONLY(DOUBLE_DOUBLE));
}

bool shim_integer_is_wide(void)
{
    MPI_Count bytes = 0;

#ifdef OPEN_MPI
    pmpi.Type_size_x(mpi_library_symbol("ompi_mpi_integer"), &bytes);
#endif
    return bytes == sizeof(int64_t);
}

static void add_types(void)
{
    add_c_types();
    add_fortran_types();
}

void shim_types_load(void)
{
    const MPI_Op ops[CORE_OP_COUNT] = {
        [CORE_SUM] = MPI_SUM,   [CORE_PROD] = MPI_PROD,     [CORE_MIN] = MPI_MIN,
        [CORE_MAX] = MPI_MAX,   [CORE_LAND] = MPI_LAND,     [CORE_LOR] = MPI_LOR,
        [CORE_LXOR] = MPI_LXOR, [CORE_BAND] = MPI_BAND,     [CORE_BOR] = MPI_BOR,
        [CORE_BXOR] = MPI_BXOR, [CORE_MINLOC] = MPI_MINLOC, [CORE_MAXLOC] = MPI_MAXLOC};

    for (enum core_op op = 0; op < CORE_OP_COUNT; op++)
        shim_ops[op] = ops[op];
    /* Asking about a type that this MPI lacks is an error. */
    mpi_errors_divert(mpi_errors_return(), add_types);
}
