#include "tests/rdma/ranks.h"

#include "core/log.h"
#include "core/settings.h"
#include "core/wait.h"
#include "rdma/device.h"
#include "rdma/rdma.h"
#include "tests/rdma/flaky.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_RANKS = 16 };

struct ranks_self me;

static struct rdma_verbs real;
static struct ibv_context *first_context;
static int (*real_post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);

void ranks_die(const char *what, const char *file, int line)
{
    fprintf(stderr, "rank %d: %s:%d: %s (last error: %s)\n", me.rank, file, line, what,
            core_error_text());
    _exit(1);
}

static int counted_post_send(struct ibv_qp *qp, struct ibv_send_wr *request,
                             struct ibv_send_wr **refused)
{
    size_t bytes = request->num_sge ? request->sg_list->length : 0;

    if (request->opcode == IBV_WR_SEND_WITH_IMM) {
        me.verbs.sends++;
        me.verbs.inline_sends += (request->send_flags & IBV_SEND_INLINE) != 0;
    } else if (request->opcode == IBV_WR_RDMA_READ) {
        me.verbs.reads += bytes > 0;
        me.verbs.probes += bytes == 0;
        me.verbs.read_bytes += bytes;
        me.verbs.further_reads += qp->context != first_context;
        me.verbs.largest_read_bytes = core_max(me.verbs.largest_read_bytes, bytes);
    } else {
        me.verbs.other_requests++;
    }
    return real_post_send(qp, request, refused);
}

static struct ibv_context *counted_open_device(struct ibv_device *device)
{
    struct ibv_context *context = real.open_device(device);

    if (context) {
        first_context = first_context ?: context;
        real_post_send = context->ops.post_send;
        context->ops.post_send = counted_post_send;
    }
    return context;
}

static struct ibv_mr *counted_reg_mr(struct ibv_pd *pd, void *start, size_t bytes, int access)
{
    me.verbs.registrations++;
    return real.reg_mr(pd, start, bytes, access);
}

static struct ibv_mr *counted_reg_mr_iova2(struct ibv_pd *pd, void *start, size_t bytes,
                                           uint64_t address, unsigned access)
{
    me.verbs.registrations++;
    return real.reg_mr_iova2(pd, start, bytes, address, access);
}

static int modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
    if (mask & IBV_QP_AV)
        me.verbs.path = attr->ah_attr;
    return flaky_modify_qp(me.rank, real.modify_qp, qp, attr, mask);
}

static struct ibv_qp *counted_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
    const char *limit = getenv("PGTEST_RDMA_INLINE");
    uint32_t asked_bytes = attr->cap.max_inline_data;

    if (limit && asked_bytes > strtoul(limit, NULL, 10)) {
        errno = EINVAL;
        return NULL;
    }

    struct ibv_qp *qp = real.create_qp(pd, attr);

    if (limit)
        attr->cap.max_inline_data = asked_bytes;
    me.verbs.queue_pairs += qp != NULL;
    return qp;
}

static void watch_verbs(void)
{
    FILE *nowhere = fopen("/dev/null", "w");

    REQUIRE(nowhere);
    rdma_describe(nowhere); /* loads the library */
    fclose(nowhere);
    real = rdma_verbs;
    rdma_verbs.open_device = counted_open_device;
    rdma_verbs.reg_mr = counted_reg_mr;
    rdma_verbs.reg_mr_iova2 = real.reg_mr_iova2 ? counted_reg_mr_iova2 : NULL;
    rdma_verbs.modify_qp = modify_qp;
    rdma_verbs.create_qp = counted_create_qp;
}

static void take_device(void)
{
    char list[256], *names[MAX_RANKS];
    int count = 0;

    snprintf(list, sizeof list, "%s", getenv("PGTEST_RDMA_DEVICES") ?: "");
    for (char *name = strtok(list, " "); name && count < MAX_RANKS; name = strtok(NULL, " "))
        names[count++] = name;
    if (count > 0)
        setenv("PGSHIM_RDMA_DEVICE", names[me.rank % count], 1);
}

static _Noreturn void run_rank(int rank, int size, void (*body)(char **), char **arguments)
{
    struct core_coord coord = board_coord(rank);

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    me = (struct ranks_self){
        .team = {&coord, rank, size, NULL}, .rank = rank, .size = size, .shared = board_words()};
    core_log_set_rank(rank);
    take_device();
    REQUIRE(core_settings_load() == CORE_OK);
    if (size > sysconf(_SC_NPROCESSORS_ONLN))
        core_wait_set_crowded();
    body(arguments);
    REQUIRE(me.verbs.other_requests == 0);
    exit(0);
}

int ranks_run(int size, void (*body)(char **arguments), char **arguments)
{
    REQUIRE(size >= 1 && size <= MAX_RANKS);
    board_open(size);
    setvbuf(stdout, NULL, _IOLBF, 0);
    REQUIRE(core_settings_load() == CORE_OK);
    watch_verbs();

    for (int rank = 0; rank < size; rank++) {
        pid_t pid = fork();

        REQUIRE(pid >= 0);
        if (pid == 0)
            run_rank(rank, size, body, arguments);
    }
    for (int status; wait(&status) > 0;)
        if (status != 0 && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)) {
            fprintf(stderr, "a rank ended with wait status %#x\n", (unsigned)status);
            return 1;
        }
    return 0;
}

void ranks_open(void)
{
    REQUIRE(rdma_link_open(&me.team, &me.link) == CORE_OK);
    REQUIRE(sched_open(me.link, NULL, &me.engine) == CORE_OK);
}

void ranks_close(void)
{
    me.engine->ops->close(me.engine);
}

int ranks_try(enum core_coll coll, size_t bytes, uint64_t seed)
{
    struct trial_spec spec = {coll, bytes, seed % 4 ? 4 : 12, seed, false};
    struct trial trial;

    trial_begin(&trial, &spec, me.rank, me.size);

    int status = trial_run(&trial, me.engine, me.rank, me.size);

    if (!trial_end(&trial) && status == CORE_OK) {
        core_error_set("%s of %zu bytes, seed %zu", core_coll_names[coll], bytes, (size_t)seed);
        REQUIRE(!"wrong result");
    }
    return status;
}
