#include "rdma/device.h"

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

    /* ibv_fork_init is not for a guest to call: it changes how the MPI's memory is registered, and
     * fails if there is any. Zero means that fork support is needed and off. */
    int (*fork_status)(void) = dlsym(library, "ibv_is_fork_initialized");

    rdma_verbs.is_fork_safe = fork_status ? fork_status() != 0 : getenv("RDMAV_FORK_SAFE") != NULL;
    is_loaded = true;
    return CORE_OK;
}

struct survey {
    struct ibv_device **devices;
    struct rdma_ports ports;
};

/* Needs `lock`. Whatever it returns, end_survey follows. */
static int begin_survey(struct survey *survey, bool takes_software)
{
    struct rdma_wish wish = {.takes_software = takes_software};
    int status = load_verbs(), node;

    *survey = (struct survey){0};
    if (status != CORE_OK)
        return status;
    if (core_place_here()->domains[CORE_DOMAIN_NUMA] >= 0 &&
        syscall(SYS_getcpu, NULL, &node, NULL) == 0)
        rdma_wish_locate(&wish, "/sys/devices/system/node", node);
    survey->devices = (rdma_verbs.get_device_list)(NULL);
    for (struct ibv_device **next = survey->devices; next && *next && status == CORE_OK; next++)
        status = rdma_ports_add(&survey->ports, *next, &wish);
    return status == CORE_OK ? rdma_ports_check(&survey->ports) : status;
}

static void end_survey(struct survey *survey)
{
    free(survey->ports.list);
    if (survey->devices)
        rdma_verbs.free_device_list(survey->devices);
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
        while (strcmp((*list)->name, name) != 0)
            list++;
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
    port->address.mtu = (uint8_t)attr.active_mtu;
    port->address.needs_gid |= (attr.flags & IBV_QPF_GRH_REQUIRED) != 0;
    *out_max_message_bytes = attr.max_msg_sz;
    return CORE_OK;
}

int rdma_device_open(bool takes_software, struct rdma_port *out_port, size_t *out_max_message_bytes,
                     struct rdma_device **out_device)
{
    struct survey survey;

    pthread_mutex_lock(&lock);
    int status = begin_survey(&survey, takes_software);

    if (status == CORE_OK) {
        *out_port = survey.ports.list[0];
        status = find_or_open(survey.devices, out_port->device, out_device);
    }
    end_survey(&survey);
    pthread_mutex_unlock(&lock);

    if (status == CORE_OK &&
        (status = query_port(*out_device, out_port, out_max_message_bytes)) != CORE_OK) {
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

bool rdma_describe(FILE *out)
{
    struct survey survey;

    pthread_mutex_lock(&lock);
    if (begin_survey(&survey, true) != CORE_OK && survey.ports.count == 0)
        fprintf(out, "  %s\n", core_error_text());
    for (size_t i = 0; i < survey.ports.count; i++) {
        const struct rdma_port *port = &survey.ports.list[i];

        fprintf(out, "  %s: ", rdma_port_text(port).text);
        if (port->flaw || i > 0)
            fprintf(out, "%s\n", port->flaw ? port->flaw : "usable");
        else
            fprintf(out, "chosen (%s)%s\n",
                    survey.ports.count > 1 ? rdma_port_advantage(port, port + 1) : "the only port",
                    port->is_software && port->place < 0
                        ? "; a software device, so under MPI only with PGSHIM_ENGINE=rdma"
                        : "");
    }
    end_survey(&survey);

    bool has_hardware = begin_survey(&survey, false) == CORE_OK;
    end_survey(&survey);
    pthread_mutex_unlock(&lock);
    return has_hardware;
}
