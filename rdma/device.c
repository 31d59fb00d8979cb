#include "rdma/device.h"

#include "core/log.h"
#include "core/place.h"
#include "rdma/rdma.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct rdma_verbs rdma_verbs;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct rdma_device *open_devices;

/* The library stays loaded, as its providers cannot be unloaded. */
static int load_verbs(void)
{
    static bool is_loaded;

    if (is_loaded)
        return CORE_OK;

    void *library = dlopen("libibverbs.so.1", RTLD_NOW);

#define LOAD_VERB(name) &&(rdma_verbs.name = dlsym(library, "ibv_" #name))
    if (!(library RDMA_VERBS(LOAD_VERB)))
        return core_fail(CORE_ERR_UNAVAILABLE, "%s; install rdma-core", dlerror());

    rdma_verbs.reg_mr_iova2 = dlsym(library, "ibv_reg_mr_iova2");

    /* ibv_fork_init is not for a guest to call: it changes how the MPI's memory is registered, and
     * fails if there is any. Zero means that fork support is needed and off. */
    int (*fork_status)(void) = dlsym(library, "ibv_is_fork_initialized");

    rdma_verbs.is_fork_safe = fork_status ? fork_status() != 0 : getenv("RDMAV_FORK_SAFE") != NULL;
    is_loaded = true;
    return CORE_OK;
}

struct survey {
    struct rdma_wish wish;
    struct rdma_ports ports;
    const struct rdma_port *rails[RDMA_MAX_RAILS];
    int rail_count;
};

/* Whatever it returns, the caller frees the list of ports. */
static int take_survey(struct survey *survey, bool takes_any)
{
    struct rdma_wish *wish = &survey->wish;
    int node;

    *survey = (struct survey){.wish.takes_any = takes_any};
    pthread_mutex_lock(&lock);
    int status = load_verbs();
    struct ibv_device **devices = status == CORE_OK ? (rdma_verbs.get_device_list)(NULL) : NULL;

    if (devices && *devices) {
        rdma_site_read("/etc/ucx", &wish->site);
        wish->rival = rdma_rival_find("/sys/class");
        if (core_place_here()->domains[CORE_DOMAIN_NUMA] >= 0 &&
            syscall(SYS_getcpu, NULL, &node, NULL) == 0)
            rdma_wish_locate(wish, "/sys/devices/system/node", node);
    }
    for (struct ibv_device **next = devices; next && *next && status == CORE_OK; next++)
        status = rdma_ports_add(&survey->ports, *next, wish);
    if (devices)
        rdma_verbs.free_device_list(devices);
    pthread_mutex_unlock(&lock);
    survey->rail_count = rdma_ports_pick(&survey->ports, wish, survey->rails);
    return status == CORE_OK ? rdma_ports_check(&survey->ports) : status;
}

int rdma_device_choose(bool takes_any, struct rdma_port out_ports[RDMA_MAX_RAILS], int *out_count)
{
    struct survey survey;
    int status = take_survey(&survey, takes_any);

    if (survey.wish.site.summary[0])
        core_log(CORE_LOG_DEBUG, "the site's RDMA defaults: %s", survey.wish.site.summary);
    for (int rail = 0; rail < survey.rail_count; rail++)
        out_ports[rail] = *survey.rails[rail];
    *out_count = survey.rail_count;
    free(survey.ports.list);
    return status;
}

static void destroy(struct rdma_device *device)
{
    if (device->pd)
        rdma_verbs.dealloc_pd(device->pd);
    if (device->context)
        rdma_verbs.close_device(device->context);
    free(device);
}

static int find_or_open(struct ibv_device **list, const char *name, struct rdma_device **out_device)
{
    struct rdma_device *device = open_devices;

    while (device && strcmp(device->context->device->name, name) != 0)
        device = device->next;
    if (!device) {
        while (list && *list && strcmp((*list)->name, name) != 0)
            list++;
        if (!list || !*list)
            return core_fail(CORE_ERR_UNAVAILABLE, "RDMA device %s has gone", name);
        if (!(device = calloc(1, sizeof *device)))
            return core_fail(CORE_ERR_MEMORY, "out of memory in opening %s", name);
        if (!(device->context = rdma_verbs.open_device(*list)) ||
            (errno = rdma_verbs.query_device(device->context, &device->limits)) != 0 ||
            !(device->pd = rdma_verbs.alloc_pd(device->context))) {
            core_error_set("cannot open RDMA device %s: %s; check access to /dev/infiniband", name,
                           strerror(errno));
            destroy(device);
            return CORE_ERR_UNAVAILABLE;
        }
        device->next = open_devices;
        open_devices = device;
    }
    device->users++;
    *out_device = device;
    return CORE_OK;
}

static int query_port(const struct rdma_device *device, struct rdma_port *port,
                      size_t *out_max_message_bytes)
{
    struct ibv_port_attr attr = {0};
    int error = rdma_verbs.query_port(device->context, (uint8_t)port->number, (void *)&attr);

    if (error)
        return core_fail(CORE_ERR_SYSTEM, "cannot query RDMA port %s:%d: %s", port->device,
                         port->number, strerror(error));
    port->path.address.mtu = (uint8_t)attr.active_mtu;
    port->path.address.needs_gid |= (attr.flags & IBV_QPF_GRH_REQUIRED) != 0;
    *out_max_message_bytes = attr.max_msg_sz;
    return CORE_OK;
}

int rdma_device_open(struct rdma_port *port, size_t *out_max_message_bytes,
                     struct rdma_device **out_device)
{
    pthread_mutex_lock(&lock);
    struct ibv_device **devices = (rdma_verbs.get_device_list)(NULL);
    int status = find_or_open(devices, port->device, out_device);

    if (devices)
        rdma_verbs.free_device_list(devices);
    pthread_mutex_unlock(&lock);

    if (status == CORE_OK &&
        (status = query_port(*out_device, port, out_max_message_bytes)) != CORE_OK) {
        rdma_device_close(*out_device);
        *out_device = NULL;
    }
    return status;
}

void rdma_device_close(struct rdma_device *device)
{
    pthread_mutex_lock(&lock);
    if (--device->users == 0) {
        struct rdma_device **place = &open_devices;

        while (*place != device)
            place = &(*place)->next;
        *place = device->next;
        destroy(device);
    }
    pthread_mutex_unlock(&lock);
}

static void describe_port(FILE *out, const struct survey *survey, const struct rdma_port *port)
{
    const struct rdma_path *path = &port->path;
    int rail = 0;

    while (rail < survey->rail_count && survey->rails[rail] != port)
        rail++;
    fprintf(out, "  %s: ", rdma_port_text(port).text);
    if (rail == survey->rail_count) {
        fprintf(out, "%s\n", port->flaw ? port->flaw : "usable");
        return;
    }
    if (rail > 0)
        fprintf(out, "shares large transfers\n");
    else
        fprintf(out, "chosen (%s)\n",
                survey->ports.count > 1 ? rdma_port_advantage(port, port + 1) : "the only port");
    fprintf(out, "    partition %#06x, service level %d, traffic class %d\n", (unsigned)path->pkey,
            path->sl, path->traffic_class);
}

bool rdma_describe(FILE *out)
{
    struct survey survey;
    bool has_any = take_survey(&survey, true) == CORE_OK;

    if (survey.ports.count == 0)
        fprintf(out, "  %s\n", core_error_text());
    for (size_t i = 0; i < survey.ports.count; i++)
        describe_port(out, &survey, &survey.ports.list[i]);
    if (survey.wish.site.summary[0])
        fprintf(out, "  The site's defaults: %s\n", survey.wish.site.summary);
    free(survey.ports.list);

    bool has_good = take_survey(&survey, false) == CORE_OK;

    if (has_any && !has_good)
        fprintf(out, "  Under MPI, unless PGSHIM_ENGINE=rdma: %s\n", core_error_text());
    free(survey.ports.list);
    return has_good;
}
