/* Addresses and host lists, as typed and as fuzzed. The linker swaps in a name service of our own,
 * so that no test asks a real one. */
#include "coord/job.h"
#include "core/settings.h"
#include "tests/schedule/trial.h"
#include "tests/unit/unit.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int __real_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **out);

static int lookups;

int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **out)
{
    static const char *const names[][2] = {
        {"localhost", "::1"}, {"alias", "127.0.1.1"}, {"service", "203.0.113.7"}};
    struct addrinfo numeric = *hints;

    lookups++;
    numeric.ai_flags |= AI_NUMERICHOST;
    for (size_t i = 0; i < CORE_LENGTH(names); i++)
        host = strcmp(host, names[i][0]) == 0 ? names[i][1] : host;
    return __real_getaddrinfo(host, service, &numeric, out);
}

int __wrap_gethostname(char *name, size_t bytes)
{
    snprintf(name, bytes, "node1.east");
    return 0;
}

static int clean_slate(void **state)
{
    (void)state;
    clearenv();
    return core_settings_load();
}

static void addresses_are_split(void **state)
{
    static const struct {
        const char *text, *host;
        int port;
    } good[] = {{"a", "a", 0},         {" a.b:80\r\n", "a.b", 80}, {":65535", "", 65535},
                {"[::1]:9", "::1", 9}, {"[::1]", "::1", 0},        {"fd00::2", "fd00::2", 0},
                {"a: 0080", "a", 80}};
    static const char *const bad[] = {"a:",   "a:0",    "a:65536", "a:x",
                                      "[::1", "[::1]9", "a b",     "a/b"};

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(good); i++) {
        struct coord_job job = COORD_JOB_UNKNOWN;

        assert_int_equal(coord_job_parse_address(&job, good[i].text), CORE_OK);
        assert_string_equal(job.host, good[i].host);
        assert_int_equal(job.port, good[i].port);
    }
    for (size_t i = 0; i < CORE_LENGTH(bad); i++)
        assert_int_equal(coord_job_parse_address(&COORD_JOB_UNKNOWN, bad[i]), CORE_ERR_ARGUMENT);
}

static int port_for(const char *address)
{
    struct coord_job job = COORD_JOB_UNKNOWN;

    assert_int_equal(core_settings_load(), CORE_OK);
    assert_int_equal(coord_job_parse_address(&job, address), CORE_OK);
    assert_int_equal(coord_job_find_address(&job), CORE_OK);
    assert_string_equal(job.host, "127.0.0.1");
    return job.port;
}

static void the_port_has_an_order_of_sources(void **state)
{
    (void)state;
    assert_int_equal(port_for(""), 29500);
    setenv("MASTER_PORT", " 65000 ", 1);
    assert_int_equal(port_for(""), 65000);
    setenv("TORCHELASTIC_USE_AGENT_STORE", "True", 1);
    assert_int_equal(port_for(""), 63991);
    assert_int_equal(port_for(":65000"), 63991);
    setenv("PGSHIM_PORT", "2000", 1);
    assert_int_equal(port_for(""), 2000);
    assert_int_equal(port_for(":3000"), 3000);
}

static void an_inner_launcher_wins(void **state)
{
    static const char *const variables[][2] = {{"SLURM_PROCID", "SLURM_NTASKS"},
                                               {"PMI_RANK", "PMI_SIZE"},
                                               {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                               {"RANK", "WORLD_SIZE"}};

    (void)state;
    for (int i = 0; i < (int)CORE_LENGTH(variables); i++) {
        struct coord_job job = COORD_JOB_UNKNOWN;

        setenv(variables[i][0], (char[]){(char)('0' + i), 0}, 1);
        setenv(variables[i][1], (char[]){(char)('5' + i), 0}, 1);
        assert_int_equal(coord_job_find_rank(&job), CORE_OK);
        assert_int_equal(job.rank, i);
        assert_int_equal(job.size, 5 + i);
    }
}

static struct coord_job job_of(const char *list, int status)
{
    struct coord_job job = COORD_JOB_UNKNOWN;

    assert_int_equal(coord_job_from_list(&job, list), status);
    return job;
}

static void a_host_finds_itself(void **state)
{
    static const char *const second[] = {
        "node0 node1",       "node0 NODE1.East",  "node1.west node1", "node10 node1",
        "203.0.113.1 alias", "service 127.0.0.9", "node0 [::1]:4000"};
    struct coord_job clean = job_of("a node1 c", CORE_OK);
    struct coord_job typed = job_of("\xef\xbb\xbf A,\tnode1\r\n\r\nc, ", CORE_OK);

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(second); i++)
        assert_int_equal(job_of(second[i], CORE_OK).rank, 1);
    assert_true(typed.rank == 1 && typed.size == 3 && typed.id == clean.id);
    assert_string_equal(typed.host, "a");
    assert_int_not_equal(job_of("c node1 a", CORE_OK).id, clean.id);
    assert_int_equal(job_of("a:4000 node1:4000", CORE_OK).port, 4000);
    job_of("a:4000 node1:4001", CORE_ERR_ARGUMENT);
    job_of("node1 \"a\"", CORE_ERR_ARGUMENT);
    job_of("node1 a;b", CORE_ERR_ARGUMENT);
    job_of("a b", CORE_ERR_ARGUMENT);
    assert_non_null(strstr(core_error_text(), "node1.east, is not in the list 'a b'"));
    lookups = 0;
    job_of("a b c node1 d", CORE_OK);
    assert_int_equal(lookups, 0);
}

static void a_list_takes_ranges_slots_and_comments(void **state)
{
    static const char *const same[][2] = {
        {"node[0-2]", "node0 node1 node2"},
        {"a,node[1, 8 - 10],b", "a node1 node8 node9 node10 b"},
        {"n[08-10].west:4000 node1", "n08.west n09.west n10.west node1"},
        {"r[1-2]n[3,5] node[1]", "r1n3 r1n5 r2n3 r2n5 node1"},
        {"203.0.113.[1-2] node1 [fd00::1]:4000", "203.0.113.1 203.0.113.2 node1 fd00::1"},
        {"# a, b [\r\nnode0 # spare\rnode1#x\n\n #node2", "node0 node1"},
        {"a slots=2\r\nnode1 slots=1\r\nb\r\n", "a a node1 b"},
        {"a SLOTS = 2 max-slots=8, node1 max_slots=4", "a a node1"},
        {"node1 n[2-3] slots=3 # two", "node1 n2 n2 n2 n3 n3 n3"},
        {"node1 fe80::1%ib0", "node1 FE80::1%eth0"}};
    static const char *const bad[][2] = {{"node[2-1]", "not a range"},
                                         {"node[1-]", "not a range"},
                                         {"node[]", "not a range"},
                                         {"node[1,]", "not a range"},
                                         {"node[a-c]", "not a range"},
                                         {"node[1 2]", "not a range"},
                                         {"node[1-2", "not a host name"},
                                         {"node[1-9999999999]", "not a range"},
                                         {"node[1-300]x[1-300]", "more than 65536"},
                                         {"node[1-2] slots=65536", "more than 65536"},
                                         {"node1 slots=0", "slots=0 is not a number"},
                                         {"node1 slots=", "is not a number"},
                                         {"node1\nslots=2", "must follow a host"},
                                         {"node1 slots=2 slots=2", "once"},
                                         {"node1 user=me", "not 'user=me'"},
                                         {"# node1", "empty"},
                                         {"node1:2 a:4", "slots=N"}};

    (void)state;
    for (size_t i = 0; i < CORE_LENGTH(same); i++) {
        struct coord_job typed = job_of(same[i][0], CORE_OK), clean = job_of(same[i][1], CORE_OK);

        assert_true(typed.rank == clean.rank && typed.size == clean.size && typed.id == clean.id);
        assert_string_equal(typed.host, clean.host);
    }
    for (size_t i = 0; i < CORE_LENGTH(bad); i++) {
        job_of(bad[i][0], CORE_ERR_ARGUMENT);
        assert_non_null(strstr(core_error_text(), bad[i][1]));
    }
    assert_string_equal(job_of("FE80::1%enP1s0 node1", CORE_OK).host, "fe80::1%enP1s0");
    setenv("RANK", "3", 1);
    assert_int_equal(job_of("node[0-1] slots=2", CORE_OK).rank, 3);
}

static void rank_decides_for_repeated_hosts_only(void **state)
{
    (void)state;
    job_of("node1 b node1", CORE_ERR_SETTING);
    assert_non_null(strstr(core_error_text(), "2 times; set RANK"));
    setenv("RANK", "2", 1);
    assert_int_equal(job_of("node1 b node1", CORE_OK).rank, 2);
    assert_int_equal(job_of("node1 b alias", CORE_OK).rank, 2);
    assert_int_equal(job_of("node1 b c", CORE_OK).rank, 0);
    job_of("node1 node1 c", CORE_ERR_SETTING);
}

static const char *listens_on(const char *host)
{
    static char text[256];
    struct coord_job job = {.port = 1};
    struct core_addresses addresses;

    snprintf(job.host, sizeof job.host, "%s", host);
    coord_job_listen_addresses(&job, &addresses);
    text[0] = '\0';
    for (int i = 0; i < addresses.count; i++)
        sprintf(text + strlen(text), "%s ", core_address_text(&addresses.at[i]).text);
    return text;
}

static void rank_0_listens_widely_only_if_it_must(void **state)
{
    (void)state;
    assert_string_equal(listens_on("localhost"), "[::1]:1 127.0.0.1:1 ");
    assert_string_equal(listens_on("127.0.0.1"), "127.0.0.1:1 [::1]:1 ");
    assert_string_equal(listens_on("alias"), "0.0.0.0:1 [::]:1 ");
    assert_string_equal(listens_on("service"), "0.0.0.0:1 [::]:1 ");
    assert_string_equal(listens_on("not-yet"), "0.0.0.0:1 [::]:1 ");
}

static void fuzz(char *text, size_t bytes, uint64_t *seed)
{
    static const char *const pieces[] = {
        " ", ",", ":",   "[",  "]",     ".",           "\r\n", "\xff", "%s",       "-",
        "0", "7", "::1", "0x", "node1", "99999999999", "#",    "=",    " slots=2", "n[1-2]"};

    text[0] = '\0';
    for (uint64_t count = trial_random(seed) % 9; count > 0; count--) {
        const char *piece = pieces[trial_random(seed) % CORE_LENGTH(pieces)];

        for (int times = trial_random(seed) % 40 ? 1 : 300; times > 0; times--)
            strncat(text, piece, bytes - strlen(text) - 1);
    }
}

static void fuzzed_text_gives_a_sound_job_or_a_message(void **state)
{
    uint64_t seed = 1;
    int accepted = 0;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        struct coord_job job = COORD_JOB_UNKNOWN;
        char text[3000], list[sizeof text];
        int status;

        clearenv();
        fuzz(text, sizeof text, &seed);
        fuzz(list, sizeof list, &seed);
        core_error_set("%s", "");
        setenv("RANK", round % 4 ? "0" : text, 1);
        setenv("WORLD_SIZE", round % 3 ? "8" : text, 1);
        setenv(round % 5 ? "MASTER_ADDR" : "MASTER_PORT", list, 1);
        if (round % 2)
            status = coord_job_from_list(&job, list);
        else if ((status = coord_job_find_rank(&job)) == CORE_OK)
            status = coord_job_find_address(&job);
        accepted += status == CORE_OK;
        if (status == CORE_OK)
            assert_true(job.rank >= 0 && job.rank < job.size && job.size <= COORD_MAX_RANKS &&
                        job.port >= 1 && job.port <= 65535 && job.host[0] &&
                        strlen(job.host) < sizeof job.host);
        else
            assert_true(core_error_text()[0]);
    }
    assert_in_range(accepted, 500, 19500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(addresses_are_split, clean_slate),
        cmocka_unit_test_setup(the_port_has_an_order_of_sources, clean_slate),
        cmocka_unit_test_setup(an_inner_launcher_wins, clean_slate),
        cmocka_unit_test_setup(a_host_finds_itself, clean_slate),
        cmocka_unit_test_setup(a_list_takes_ranges_slots_and_comments, clean_slate),
        cmocka_unit_test_setup(rank_decides_for_repeated_hosts_only, clean_slate),
        cmocka_unit_test_setup(rank_0_listens_widely_only_if_it_must, clean_slate),
        cmocka_unit_test_setup(fuzzed_text_gives_a_sound_job_or_a_message, clean_slate),
    };

    /* The cases clear the environment, and with it the variable that asks for this. */
    cmocka_set_message_output(CM_OUTPUT_TAP);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
