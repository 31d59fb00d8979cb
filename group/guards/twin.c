#include "group/guards/twin.h"

#include "group/guards/serial.h"

#include <stdlib.h>

struct twin {
    struct shm_task task;
    struct core_edges edges;
    struct core_edge rooms[]; /* back to back in `recv`, which follows the sources */
};

struct shm_task *group_twin_make(const struct shm_task *task)
{
    struct core_edge_list rooms = task->call.edges->recvs;
    size_t count = (size_t)rooms.count, bytes = core_edge_list_bytes(rooms);
    struct twin *twin =
        malloc(sizeof *twin + count * (sizeof *twin->rooms + sizeof *task->sources) + bytes);

    if (!twin) {
        core_error_set("PGSHIM_VERIFY: out of memory for a copy of %zu bytes", bytes);
        return NULL;
    }
    twin->edges = *task->call.edges;
    twin->edges.recvs.items = twin->rooms;
    twin->task =
        (struct shm_task){task->call, task->form, (struct shm_source *)(twin->rooms + count),
                          task->is_common, .goes_by_parcel = true};
    twin->task.call.recv = twin->task.sources + count;
    twin->task.call.edges = &twin->edges;
    twin->task.call.reduction = NULL;
    for (size_t i = 0, at = 0; i < count; at += rooms.items[i++].bytes) {
        twin->rooms[i] = rooms.items[i];
        twin->rooms[i].offset_bytes = (ptrdiff_t)at;
    }
    return &twin->task;
}

int group_twin_check(const struct shm_task *task, const struct shm_task *twin)
{
    struct core_edge_list rooms = task->call.edges->recvs;
    int status = CORE_OK;

    if (task->call.reduction && rooms.count > 0)
        return group_serial_check_all(task->call.reduction, task->call.recv, twin->call.recv,
                                      rooms.items->bytes, rooms.count, 0, rooms.items->bytes);
    for (int i = 0; i < rooms.count && status == CORE_OK; i++)
        status = group_serial_check_moved(
            core_edge_at(task->call.recv, &rooms.items[i]),
            core_edge_at(twin->call.recv, &twin->call.edges->recvs.items[i]), rooms.items[i].peer,
            0, rooms.items[i].bytes);
    return status;
}
