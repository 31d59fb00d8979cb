#include "mpi/transport/transport.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define K CORE_KIB
#define M CORE_MIB

/* Open MPI keeps up to 512 fragments under way, which must fit in the segment as they do by
 * default. With fewer, a sender would have to come back to MPI sooner. */
static int check_fragments(const size_t *values)
{
    size_t eager = values[0], fragment = values[1], least_segment = 512 * eager + 4 * M;

    if (fragment < eager)
        return core_fail(CORE_ERR_SETTING, "max_send_size must be at least the eager_limit");
    if (values[2] < least_segment)
        return core_fail(CORE_ERR_SETTING, "that eager_limit needs a segment_size of at least %zuM",
                         core_div_up(least_segment, M));
    return CORE_OK;
}

/* MPICH copies a cell that it does not expect into a pack buffer, and overruns a smaller one. What
 * neither fits a cell nor takes single copy needs its sender's help. */
static int check_cells(const size_t *values)
{
    if (values[1] + K > values[0])
        return core_fail(CORE_ERR_SETTING, "the CELL_SIZE must be 1K above the P2P_THRESHOLD");
    if (values[2] < values[0])
        return core_fail(CORE_ERR_SETTING, "the PACK_BUFFER_SIZE must be at least the CELL_SIZE");
    return CORE_OK;
}

/* So does what takes several of UCX's segments. Their length has 16 bits. */
static int check_segments(const size_t *values)
{
    if (values[0] + K > values[1])
        return core_fail(CORE_ERR_SETTING, "the SEG_SIZE must be 1K above the RNDV_THRESH");
    return CORE_OK;
}

/* The least eager limit is the default where there is XPMEM. A header counts towards it. */
#define OPEN_MPI(versions, btl)                                                         \
    {                                                                                   \
        .mpis = "openmpi-" versions ".*",                                               \
        .theirs = "OMPI_MCA_btl_@(vader|sm)_@(*eager_limit|max_send_size|segment_size|" \
                  "free_list_*|backing_directory)",                                     \
        .config = MPI_CONFIG_MCA,                                                       \
        .knobs = {{"OMPI_MCA_btl_" btl "_eager_limit", 32 * K, M, 0},                   \
                  {"OMPI_MCA_btl_" btl "_max_send_size", 32 * K, M, 0},                 \
                  {"OMPI_MCA_btl_" btl "_segment_size", 16 * M, CORE_GIB, 1}},          \
        .check = check_fragments, .trials = {                                           \
            {33 * K, 33 * K, 21 * M},                                                   \
            {65 * K, 65 * K, 37 * M},                                                   \
            {129 * K, 129 * K, 69 * M}                                                  \
        }                                                                               \
    }

const struct mpi_transport mpi_transports[] = {
    OPEN_MPI("4", "vader"),
    OPEN_MPI("5", "sm"),
    {.mpis = "mpich-@(4.[1-9]|5.)*-ch4:*",
     .theirs = "@(MPIR_CVAR|MPIR_PARAM|MPICH)_CH4_@(SHM_POSIX_IQUEUE_*|IPC_CMA_P2P_THRESHOLD|"
               "PACK_BUFFER_SIZE)",
     .config = MPI_CONFIG_MPICH,
     .knobs = {{"MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_CELL_SIZE", 17 * K, M, 128},
               {"MPIR_CVAR_CH4_IPC_CMA_P2P_THRESHOLD", 16 * K, M, 0},
               {"MPIR_CVAR_CH4_PACK_BUFFER_SIZE", 17 * K, M, 0}},
     .check = check_cells,
     .trials = {{36 * K, 33 * K, 36 * K}, {68 * K, 65 * K, 68 * K}}},
    {.mpis = "@(openmpi-[45].*|mpich-*-ch4:ucx)",
     .theirs = "*UCX_?(MPI_|MM_|SM_|POSIX_|SYSV_)@(RNDV_THRESH|SEG_SIZE|FIFO_*SIZE|RX_*BUFS*)",
     .config = MPI_CONFIG_UCX,
     .reaches_network = true,
     .reaches_other_jobs = true, /* a sender overruns segments that are smaller than its own */
     .knobs = {{"UCX_RNDV_THRESH", 16 * K, 62 * K, 0}, {"UCX_MM_SEG_SIZE", 17 * K, 63 * K, 1024}},
     .check = check_segments,
     .trials = {{33 * K, 34 * K}, {62 * K, 63 * K}}},
    /* It sends every size eagerly, through these cells. */
    {.mpis = "intel-*",
     .theirs = "I_MPI_@(SHM|SHM_CELL_*|SHM_FILE_PREFIX_*|TUNING_BIN)",
     .knobs = {{"I_MPI_SHM_CELL_FWD_SIZE", 64 * K, M, 16},
               {"I_MPI_SHM_CELL_FWD_NUM", 1, 16, 0},
               {"I_MPI_SHM_CELL_BWD_SIZE", 64 * K, M, 16}},
     .trials = {{128 * K, 4, M}, {512 * K, 4, M}, {M, 2, M}}},
};

const size_t mpi_transport_count = CORE_LENGTH(mpi_transports);

struct mpi_name mpi_name_of(const char *library_version)
{
    const char *device_line = strstr(library_version, "MPICH Device:");
    struct mpi_name name = {""};
    char number[20], device[16];

    if (sscanf(library_version, "Open MPI v%19[0-9a-z.]", number) == 1)
        snprintf(name.text, sizeof name.text, "openmpi-%s", number);
    else if (sscanf(library_version, "Intel(R) MPI Library %19[0-9a-z.]", number) == 1)
        snprintf(name.text, sizeof name.text, "intel-%s", number);
    else if (sscanf(library_version, "MPICH Version: %19[0-9a-z.]", number) == 1 && device_line &&
             sscanf(device_line, "MPICH Device: %15[0-9a-z:]", device) == 1)
        snprintf(name.text, sizeof name.text, "mpich-%s-%s", number, device);
    return name;
}

bool mpi_transport_suits(const struct mpi_transport *transport, const char *mpi_name)
{
    return fnmatch(transport->mpis, mpi_name, FNM_EXTMATCH) == 0;
}

bool mpi_has_transport(const char *mpi_name)
{
    for (size_t i = 0; i < mpi_transport_count; i++)
        if (mpi_transport_suits(&mpi_transports[i], mpi_name))
            return true;
    return false;
}
