/*
 * The driver tells the bounds of a GPU's allocation, but of the host's memory only that one address
 * is not its own. Two things keep the questions few: a page has one kind of memory, and an array or
 * a long series of rows that starts and ends on the host is taken to be there throughout.
 */
#include "shim/device/survey.h"

#include "shim/datatype/footprint.h"
#include "shim/datatype/types.h"
#include "shim/describe/span.h"

/* Up to this many rows are asked about one by one. */
enum { FEW_ROWS = 8 };

struct shape {
    MPI_Datatype type;
    MPI_Aint extent, true_lower, true_extent;
    MPI_Count bytes;
    bool is_plain; /* predefined, and without holes */
};

/* Elements in a row. */
struct block {
    intptr_t address;
    size_t count;       /* 0 if it has no data */
    intptr_t low, high; /* its first byte of data, and the end of its last */
};

struct survey {
    const struct shim_side *side;
    struct shape shape;       /* of the last block */
    intptr_t host_page;       /* the last one found */
    struct gpu_memory memory; /* likewise */
    shim_found_fn *found;
    void *context;
};

static struct shape shape_of(MPI_Datatype type)
{
    const struct shim_type *known = shim_type_entry(type);
    struct shape shape = {.type = type};
    MPI_Aint lower;

    if (known->bytes > 0 && known->dense_count > 1)
        return (struct shape){type, known->bytes, 0, known->bytes, known->bytes, true};
    pmpi.Type_get_extent(type, &lower, &shape.extent);
    pmpi.Type_get_true_extent(type, &shape.true_lower, &shape.true_extent);
    pmpi.Type_size_x(type, &shape.bytes);
    return shape;
}

static struct block block_at(struct survey *survey, int index)
{
    MPI_Count count = shim_side_count(survey->side, index);
    MPI_Datatype type = shim_side_type(survey->side, index);
    const struct shape *shape = &survey->shape;
    struct shim_span span = SHIM_SPAN_EMPTY;

    if (count <= 0 || !type || type == pmpi.type_null)
        return (struct block){0};
    if (type != shape->type)
        survey->shape = shape_of(type);
    if (shape->bytes == 0)
        return (struct block){0};
    shim_span_cover(&span, (struct shim_stretch){0, count}, shape->extent);

    intptr_t address = (intptr_t)shim_side_address(survey->side, index, shape->extent);
    return (struct block){address, (size_t)count, address + span.low + shape->true_lower,
                          address + span.high + shape->true_lower + shape->true_extent};
}

static intptr_t page_of(intptr_t address)
{
    return address / GPU_PAGE_BYTES;
}

static bool is_host(struct survey *survey, intptr_t address)
{
    if (page_of(address) != survey->host_page && gpu_memory_is_device((void *)address))
        return false;
    survey->host_page = page_of(address);
    return true;
}

static bool ends_are_host(struct survey *survey, intptr_t low, intptr_t high)
{
    return is_host(survey, low) && is_host(survey, high - 1);
}

static bool rows_are_host(struct survey *survey, struct shim_rows rows)
{
    size_t step = rows.count > FEW_ROWS ? rows.count : 1;

    for (size_t row = 0; row < rows.count; row += step) {
        struct shim_rows some = shim_rows_slice(rows, row, step);

        if (!ends_are_host(survey, some.address, shim_rows_end(some)))
            return false;
    }
    return true;
}

/* A look through a block whose type has addresses. */
struct search {
    struct survey *survey;
    struct block block;
    intptr_t patience; /* pieces, until it is cheaper to ask about each page of the block */
    bool is_host;
};

static bool pages_are_host(struct survey *survey, struct block block)
{
    for (intptr_t page = page_of(block.low); page <= page_of(block.high - 1); page++)
        if (!is_host(survey, page * GPU_PAGE_BYTES))
            return false;
    return true;
}

static bool search_rows(void *context, struct shim_rows rows)
{
    struct search *search = context;

    if (--search->patience == 0 && pages_are_host(search->survey, search->block))
        return false;
    return search->is_host = rows_are_host(search->survey, rows);
}

static bool derived_is_host(struct survey *survey, struct block block)
{
    struct search search = {survey, block, page_of(block.high - 1) - page_of(block.low), true};
    MPI_Datatype type = survey->shape.type;

    if (!ends_are_host(survey, block.low, block.high))
        return false;
    if (search.patience <= 1 || shim_footprint_is_array(type))
        return true;
    /* MPI can work on a type that we cannot search, and its ends are all that there is to go by. */
    (void)shim_footprint_visit(type, block.count, block.address, search_rows, &search);
    return search.is_host;
}

bool shim_survey_is_host(const struct shim_side *side, int block_count)
{
    struct survey survey = {.side = side};

    for (int index = 0; index < block_count; index++) {
        struct block block = block_at(&survey, index);

        if (block.count == 0)
            continue;
        if (!(survey.shape.is_plain ? is_host(&survey, block.low)
                                    : derived_is_host(&survey, block)))
            return false;
        survey.host_page = page_of(block.high - 1);
    }
    return true;
}

/* NULL for the host's. It lasts until the next question. */
static const struct gpu_memory *memory_at(struct survey *survey, intptr_t address)
{
    struct gpu_memory *memory = &survey->memory;

    if (gpu_memory_holds(memory, (uintptr_t)address, 1))
        return memory;
    if (page_of(address) != survey->host_page && gpu_memory_find((void *)address, memory))
        return memory;
    survey->host_page = page_of(address);
    return NULL;
}

/* Neighbouring allocations may have made one run. */
static void place_run(struct survey *survey, intptr_t low, intptr_t high)
{
    while (low < high) {
        const struct gpu_memory *memory = memory_at(survey, low), *last;
        intptr_t end = high;

        if (memory && (uintptr_t)high - (uintptr_t)memory->base > memory->bytes)
            end = (intptr_t)(memory->base + memory->bytes);
        while (!memory && (last = memory_at(survey, end - 1)))
            end = (intptr_t)last->base;
        survey->found(survey->context, shim_rows_one(low, (size_t)(end - low)), memory);
        low = end;
    }
}

/* How many of the first rows are known to lie wholly in the memory. */
static size_t rows_within(struct survey *survey, struct shim_rows rows,
                          const struct gpu_memory *memory)
{
    if (!memory)
        return rows_are_host(survey, rows) ? rows.count : 0;

    size_t room_bytes = memory->bytes - (size_t)(rows.address - (intptr_t)memory->base);
    return room_bytes < rows.bytes
               ? 0
               : core_min((room_bytes - rows.bytes) / rows.pitch_bytes + 1, rows.count);
}

static bool place_rows(void *context, struct shim_rows rows)
{
    struct survey *survey = context;

    while (rows.count > 0) {
        const struct gpu_memory *memory = memory_at(survey, rows.address);
        size_t count = rows_within(survey, rows, memory);

        if (count > 0)
            survey->found(survey->context, shim_rows_slice(rows, 0, count), memory);
        else
            place_run(survey, rows.address, rows.address + (intptr_t)rows.bytes);
        count = core_max(count, 1);
        rows = shim_rows_slice(rows, count, rows.count - count);
    }
    return true;
}

int shim_survey(const struct shim_side *side, int block_count, shim_found_fn *found, void *context)
{
    struct survey survey = {.side = side, .found = found, .context = context};
    int status = CORE_OK;

    for (int index = 0; index < block_count && status == CORE_OK; index++) {
        struct block block = block_at(&survey, index);

        if (block.count > 0 && survey.shape.is_plain)
            place_run(&survey, block.low, block.high);
        else if (block.count > 0)
            status = shim_footprint_visit(survey.shape.type, block.count, block.address, place_rows,
                                          &survey);
    }
    return status;
}
