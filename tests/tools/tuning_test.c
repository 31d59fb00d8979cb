#include "tests/tools/tables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEAD "pgshim-routes 2\n"
#define UCX HEAD "transport mpich-4.0.2-ch4:ucx 2 "
#define VADER(eager, fragment, segment)                                    \
    HEAD "transport openmpi-4.1.4 2 OMPI_MCA_btl_vader_eager_limit=" eager \
         " OMPI_MCA_btl_vader_max_send_size=" fragment " OMPI_MCA_btl_vader_segment_size=" segment
#define CELLS(cell, threshold, pack)                                                      \
    HEAD "transport mpich-5.0.2-ch4:ofi 2 MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_CELL_SIZE=" cell \
         " MPIR_CVAR_CH4_IPC_CMA_P2P_THRESHOLD=" threshold " MPIR_CVAR_CH4_PACK_BUFFER_SIZE=" pack

static void mpis_have_names(void **state)
{
    static const char *const names[][2] = {
        {"Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4", "openmpi-4.1.4"},
        {"MPICH Version:\t4.0.2\nMPICH ABI:\t14:2:2\nMPICH Device:\tch4:ucx\n",
         "mpich-4.0.2-ch4:ucx"},
        {"Intel(R) MPI Library 2021.17 for Linux* OS\n", "intel-2021.17"},
        {"MPI VERSION    : CRAY MPICH version 8.1.28", ""}};

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(names); i++) {
        assert_string_equal(mpi_name_of(names[i][0]).text, names[i][1]);
        assert_int_equal(mpi_has_transport(names[i][1]), *names[i][1] != '\0');
    }
}

static void every_trial_reads_back(void **state)
{
    (void)state;
    for (size_t i = 0; i < mpi_transport_count * MPI_MOST_TRIALS; i++) {
        struct mpi_tuning trial = {.transport = &mpi_transports[i / MPI_MOST_TRIALS]}, read;

        memcpy(trial.values, trial.transport->trials[i % MPI_MOST_TRIALS], sizeof trial.values);
        struct mpi_tuning_text text = mpi_tuning_text(&trial);

        if (!trial.values[0])
            continue;
        assert_int_equal(mpi_tuning_parse(text.text, &read), CORE_OK);
        assert_memory_equal(&read, &trial, sizeof read);
    }
}

static void spelling_makes_no_difference(void **state)
{
    uint64_t clean = digest_of(UCX "UCX_RNDV_THRESH=33K UCX_MM_SEG_SIZE=34K");

    (void)state;
    assert_true(clean == digest_of(HEAD "\r\n Transport,MPICH-4.0.2-ch4:ucx;2-2\tucx_mm_seg_size = "
                                        "\"34816\", UCX_RNDV_THRESH=33kb # why\r\n"));
    assert_true(clean != digest_of(UCX "UCX_RNDV_THRESH=33K UCX_MM_SEG_SIZE=35K"));
    assert_true(clean != digest_of(HEAD));
}

static void first_line_for_the_mpi_decides(void **state)
{
    struct group_routes *table =
        parse(UCX "UCX_RNDV_THRESH=33K UCX_MM_SEG_SIZE=34K\n"
                  "transport mpich-4.0.2-ch4:ucx 2-8 UCX_RNDV_THRESH=16K UCX_MM_SEG_SIZE=34K");

    (void)state;
    assert_int_equal(group_routes_tuning(table, "mpich-4.0.2-ch4:ucx", 2)->values[0], 33 * 1024);
    assert_int_equal(group_routes_tuning(table, "mpich-4.0.2-ch4:ucx", 8)->values[0], 16 * 1024);
    assert_null(group_routes_tuning(table, "mpich-4.0.2-ch4:ucx", 9));
    assert_null(group_routes_tuning(table, "mpich-4.0.3-ch4:ucx", 2));
    free(table);
}

static void unsafe_lines_are_refused(void **state)
{
    (void)state;
    assert_refused(UCX "LD_PRELOAD=x.so", "line 2: \"LD_PRELOAD\" is not a variable that pgshim");
    assert_refused(UCX, "no VARIABLE=VALUE");
    assert_refused(UCX "UCX_RNDV_THRESH=33K", "UCX_MM_SEG_SIZE is missing");
    assert_refused(UCX "UCX_RNDV_THRESH=", "UCX_RNDV_THRESH takes 16K to 62K");
    assert_refused(UCX "UCX_RNDV_THRESH=33K UCX_RNDV_THRESH=33K", "twice");
    assert_refused(UCX "UCX_RNDV_THRESH=33K I_MPI_SHM_CELL_FWD_NUM=2", "another transport");
    assert_refused(UCX "UCX_RNDV_THRESH=33K UCX_MM_SEG_SIZE=64K", "takes 17K to 63K");
    assert_refused(UCX "UCX_RNDV_THRESH=33K UCX_MM_SEG_SIZE=33K", "1K above");
    assert_refused(VADER("1K", "64K", "64M"), "takes 32K to 1M, and not \"1K\"");
    assert_refused(VADER("64K", "32K", "64M"), "at least the eager_limit");
    assert_refused(VADER("64K", "64K", "16M"), "at least 36M");
    assert_refused(CELLS("68K", "65K", "17K"), "at least the CELL_SIZE");
    assert_refused(CELLS("68K", "68K", "68K"), "1K above");
    assert_refused(HEAD "transport intel-2021.17 2 UCX_RNDV_THRESH=33K UCX_MM_SEG_SIZE=34K",
                   "not a variable of intel-2021.17");
    assert_refused(HEAD "transport openmpi 2", "\"openmpi\" is not an MPI and its version");
    assert_refused(HEAD "transport openmpi-4.1.4 x", "\"x\" is not a number of ranks");
    assert_refused("pgshim-routes 1\ntransport openmpi-4.1.4 2", "needs \"pgshim-routes 2\"");
}

static void lines_have_a_limit(void **state)
{
    (void)state;
    assert_limit(HEAD, "transport openmpi-5.0.1 2 UCX_RNDV_THRESH=33K UCX_MM_SEG_SIZE=34K\n",
                 GROUP_ROUTES_MAX_TRANSPORTS, "the limit is 256 transport lines");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(mpis_have_names),
                                       cmocka_unit_test(every_trial_reads_back),
                                       cmocka_unit_test(spelling_makes_no_difference),
                                       cmocka_unit_test(first_line_for_the_mpi_decides),
                                       cmocka_unit_test(unsafe_lines_are_refused),
                                       cmocka_unit_test(lines_have_a_limit)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
