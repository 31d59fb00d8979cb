#include "shim/datatype/decode.h"

#include "group/guards/serial.h"
#include "shim/datatype/types.h"
#include "shim/world.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 16 };

struct envelope {
    MPI_Count ints, addresses, large_counts, types;
    int combiner;
};

/* What MPI_Type_get_contents gives, in one allocation. */
struct contents {
    MPI_Aint *addresses;
    MPI_Datatype *types;
    int *ints;
    size_t type_count;
    bool is_cut; /* a large count did not fit in `ints` */
};

static struct envelope envelope_of(MPI_Datatype type)
{
    struct envelope envelope = {0};
    int ints = 0, addresses = 0, types = 0;

    /* The older call is an error on a type that was made with large counts. */
    if (pmpi.Type_get_envelope_c) {
        pmpi.Type_get_envelope_c(type, &envelope.ints, &envelope.addresses, &envelope.large_counts,
                                 &envelope.types, &envelope.combiner);
        return envelope;
    }
    pmpi.Type_get_envelope(type, &ints, &addresses, &types, &envelope.combiner);
    return (struct envelope){ints, addresses, 0, types, envelope.combiner};
}

bool shim_type_is_predefined(MPI_Datatype type)
{
    int combiner = envelope_of(type).combiner;

    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
           combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
}

static bool takes_addresses(int combiner)
{
    return combiner == MPI_COMBINER_HVECTOR || combiner == MPI_COMBINER_HINDEXED ||
           combiner == MPI_COMBINER_HINDEXED_BLOCK || combiner == MPI_COMBINER_STRUCT;
}

/* Each large count has room among both the addresses and the ints. */
static size_t contents_bytes(struct envelope envelope)
{
    return (size_t)(envelope.addresses + envelope.large_counts) * sizeof(MPI_Aint) +
           (size_t)envelope.types * sizeof(MPI_Datatype) +
           (size_t)(envelope.ints + envelope.large_counts) * sizeof(int);
}

/* Puts the contents of a type that was made with large counts where the older call has them. */
static void get_large_contents(MPI_Datatype type, struct envelope envelope,
                               struct contents *contents)
{
    MPI_Count *large = shim_allocate((size_t)envelope.large_counts * sizeof *large);
    MPI_Count int_count = envelope.large_counts;
    int *ints = contents->ints;

    pmpi.Type_get_contents_c(type, envelope.ints, envelope.addresses, envelope.large_counts,
                             envelope.types, ints, contents->addresses, large, contents->types);
    if (envelope.combiner == MPI_COMBINER_RESIZED)
        int_count = 0;
    else if (takes_addresses(envelope.combiner))
        int_count -= envelope.combiner == MPI_COMBINER_HVECTOR ? 1 : large[0];
    if (envelope.combiner == MPI_COMBINER_SUBARRAY) { /* between its dimensions and its order */
        ints++;
        ints[int_count] = ints[0];
    }
    for (MPI_Count i = 0; i < int_count; i++)
        contents->is_cut |= (ints[i] = (int)large[i]) != large[i];
    for (MPI_Count i = int_count; i < envelope.large_counts; i++)
        contents->addresses[i - int_count] = (MPI_Aint)large[i];
    free(large);
}

/* Takes over `memory`, of contents_bytes. */
static struct contents contents_open(MPI_Datatype type, struct envelope envelope, void *memory)
{
    struct contents contents = {.addresses = memory, .type_count = (size_t)envelope.types};

    contents.types =
        (MPI_Datatype *)(contents.addresses + envelope.addresses + envelope.large_counts);
    contents.ints = (int *)(contents.types + envelope.types);
    if (envelope.large_counts > 0)
        get_large_contents(type, envelope, &contents);
    else
        pmpi.Type_get_contents(type, (int)envelope.ints, (int)envelope.addresses,
                               (int)envelope.types, contents.ints, contents.addresses,
                               contents.types);
    return contents;
}

static void contents_close(struct contents *contents)
{
    for (size_t i = 0; i < contents->type_count; i++)
        if (!shim_type_is_predefined(contents->types[i]))
            pmpi.Type_free(&contents->types[i]);
    free(contents->addresses);
}

bool shim_type_is_array(MPI_Datatype type)
{
    struct envelope envelope = envelope_of(type);
    MPI_Datatype member;
    MPI_Aint unused;
    int count;

    if (envelope.combiner != MPI_COMBINER_CONTIGUOUS || envelope.large_counts > 0)
        return false;
    pmpi.Type_get_contents(type, 1, 0, 1, &count, &unused, &member);

    const struct shim_type *entry = shim_type_entry(member);
    if (entry->bytes == 0 && !shim_type_is_predefined(member))
        pmpi.Type_free(&member);
    return entry->bytes > 0 && entry->dense_count > 1;
}

static bool is_predefined_integer(const struct shim_type *type)
{
    for (enum core_op op = 0; op < CORE_OP_COUNT; op++)
        if (type->reductions[op])
            return group_type_is_integer(type->reductions[op]->type);
    return type->bytes == 1; /* text */
}

bool shim_type_is_integer(MPI_Datatype type)
{
    struct envelope envelope = envelope_of(type);

    /* Of the F90 types, only an integer has a range and no precision. */
    if (envelope.types == 0 || envelope.large_counts > 0)
        return (envelope.types == 0 && envelope.ints == 1) ||
               is_predefined_integer(shim_type_entry(type));

    struct contents contents =
        contents_open(type, envelope, shim_allocate(contents_bytes(envelope)));
    bool is_integer = true;

    for (size_t i = 0; i < contents.type_count; i++)
        is_integer &= shim_type_is_integer(contents.types[i]);
    contents_close(&contents);
    return is_integer;
}

bool shim_type_has_addresses(MPI_Datatype type)
{
    struct envelope envelope = envelope_of(type);

    if (envelope.types == 0 || takes_addresses(envelope.combiner))
        return takes_addresses(envelope.combiner);

    struct contents contents =
        contents_open(type, envelope, shim_allocate(contents_bytes(envelope)));
    bool has_addresses = shim_type_has_addresses(contents.types[0]);

    contents_close(&contents);
    return has_addresses;
}

struct shim_allocation {
    struct shim_allocation *next;
    max_align_t data[];
};

/* Once it has failed, the patterns that it gives are wrong, but safe to build on. */
struct decoder {
    struct shim_allocation *allocations;
    shim_mark_fn *mark; /* NULL where the order matters */
    int depth;
    bool has_failed, has_addresses;
};

static const struct shim_pattern no_bytes;

/* NULL if memory is short. */
static void *allocate(struct decoder *decoder, size_t bytes)
{
    struct shim_allocation *allocation = malloc(sizeof *allocation + bytes);

    if (!allocation) {
        decoder->has_failed = true;
        return NULL;
    }
    allocation->next = decoder->allocations;
    decoder->allocations = allocation;
    return allocation->data;
}

static struct shim_pattern give_up(struct decoder *decoder)
{
    decoder->has_failed = true;
    return no_bytes;
}

static struct shim_pattern repeat(struct decoder *decoder, struct shim_pattern pattern, int count,
                                  MPI_Aint stride)
{
    struct shim_pattern result = shim_pattern_repeat(&pattern, (size_t)count, stride);

    if (result.inner != &pattern)
        return result;

    struct shim_pattern *kept = allocate(decoder, sizeof *kept);
    if (!kept)
        return no_bytes;
    *kept = pattern;
    result.inner = kept;
    return result;
}

/* An item that is being put together from at most `room` parts. */
struct list {
    struct shim_part *parts;
    struct shim_pattern *inner;
    size_t count, room, bytes;
    bool ends_in_run;
    ptrdiff_t run_end;
};

/* A run that goes on from the last joins it. A branch on that would often be mispredicted. */
CORE_INLINE void add_part(struct list *list, MPI_Aint offset, size_t bytes, bool is_run)
{
    list->parts[list->count].offset = offset;
    list->count += !(is_run & list->ends_in_run & (offset == list->run_end));
    list->parts[list->count - 1].end = list->bytes += bytes;
    list->ends_in_run = is_run;
    list->run_end = offset + (ptrdiff_t)bytes;
}

static void append(struct decoder *decoder, struct list *list, struct shim_pattern pattern,
                   MPI_Aint offset)
{
    size_t bytes = shim_pattern_bytes(&pattern);
    bool is_run = shim_pattern_is_run(&pattern);

    if (bytes == 0)
        return;
    if (is_run) {
        offset += pattern.offset;
    } else {
        if (!list->inner) {
            if (!(list->inner = allocate(decoder, list->room * sizeof pattern)))
                return;
            memset(list->inner, 0, list->room * sizeof pattern);
        }
        list->inner[list->count] = pattern;
    }
    add_part(list, offset, bytes, is_run);
}

static struct shim_pattern pattern_of_list(const struct list *list)
{
    if (list->count == 0)
        return no_bytes;
    if (list->count == 1) {
        struct shim_pattern only = list->inner ? *list->inner : shim_pattern_run(0, list->bytes);

        only.offset += list->parts->offset;
        return only;
    }

    size_t part_bytes = list->inner ? 0 : list->parts->end;
    for (size_t i = 1; i < list->count && part_bytes > 0; i++)
        if (list->parts[i].end - list->parts[i - 1].end != part_bytes)
            part_bytes = 0;
    return (struct shim_pattern){.count = 1,
                                 .item_bytes = list->bytes,
                                 .parts = list->parts,
                                 .part_count = list->count,
                                 .part_bytes = part_bytes,
                                 .inner = list->inner};
}

struct member {
    struct shim_pattern pattern;
    MPI_Aint extent;
};

static struct shim_pattern decode(struct decoder *decoder, MPI_Datatype type);

static struct member decode_member(struct decoder *decoder, MPI_Datatype type)
{
    struct member member = {.pattern = decode(decoder, type)};
    MPI_Aint lower;

    pmpi.Type_get_extent(type, &lower, &member.extent);
    return member;
}

/* Those of a struct, or of one of the four indexed types. */
struct blocks {
    const int *lengths, *starts;
    const MPI_Aint *addresses; /* in place of `starts`, or NULL */
    bool is_even;
};

/* Blocks `first` to before `last`, which have one member. There may be millions. */
static void append_blocks(struct decoder *decoder, struct list *list, struct blocks blocks,
                          struct member member, int first, int last)
{
    bool are_runs = shim_pattern_is_run(&member.pattern) &&
                    member.extent == (MPI_Aint)shim_pattern_bytes(&member.pattern);
    struct list own = *list; /* so that it stays in registers */

    for (int i = first; i < last; i++) {
        int length = blocks.lengths[blocks.is_even ? 0 : i];
        MPI_Aint offset = blocks.addresses ? blocks.addresses[i] : blocks.starts[i] * member.extent;

        if (!are_runs)
            append(decoder, list, repeat(decoder, member.pattern, length, member.extent), offset);
        else if (length * member.extent != 0)
            add_part(&own, offset + member.pattern.offset, (size_t)(length * member.extent), true);
    }
    if (are_runs)
        *list = own;
}

static struct shim_pattern decode_blocks(struct decoder *decoder, int combiner,
                                         const struct contents *contents)
{
    const int *ints = contents->ints, count = ints[0];
    bool is_even =
        combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    struct blocks blocks = {ints + 1, ints + 1 + (is_even ? 1 : count),
                            takes_addresses(combiner) ? contents->addresses : NULL, is_even};
    struct list list = {.parts = allocate(decoder, (size_t)count * sizeof *list.parts),
                        .room = (size_t)count};

    for (int first = 0, last; first < count && !decoder->has_failed; first = last) {
        last = combiner == MPI_COMBINER_STRUCT ? first + 1 : count;
        while (last < count && contents->types[last] == contents->types[first])
            last++;
        append_blocks(decoder, &list, blocks, decode_member(decoder, contents->types[first]), first,
                      last);
    }
    return pattern_of_list(&list);
}

static struct shim_pattern decode_subarray(struct decoder *decoder, const struct contents *contents)
{
    const int dimensions = contents->ints[0], *sizes = contents->ints + 1;
    const int *lengths = sizes + dimensions, *starts = lengths + dimensions;
    bool last_is_fastest = starts[dimensions] == MPI_ORDER_C;
    struct member slice = decode_member(decoder, contents->types[0]);

    for (int i = 0; i < dimensions; i++) {
        int axis = last_is_fastest ? dimensions - 1 - i : i;

        slice.pattern = repeat(decoder, slice.pattern, lengths[axis], slice.extent);
        slice.pattern.offset += starts[axis] * slice.extent;
        slice.extent *= sizes[axis];
    }
    return slice.pattern;
}

static struct shim_pattern decode_contents(struct decoder *decoder, int combiner,
                                           const struct contents *contents)
{
    const int *ints = contents->ints;
    struct member member;
    MPI_Aint stride;

    switch (combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        return decode(decoder, contents->types[0]);
    case MPI_COMBINER_CONTIGUOUS:
        member = decode_member(decoder, contents->types[0]);
        return repeat(decoder, member.pattern, ints[0], member.extent);
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        member = decode_member(decoder, contents->types[0]);
        stride = combiner == MPI_COMBINER_VECTOR ? ints[2] * member.extent : contents->addresses[0];
        /* The rest of the program sees the MPI's reading of an odd type, so we leave it to that. */
        if (pmpi.quirks.has_odd_types && stride == -1)
            return give_up(decoder);
        return repeat(decoder, repeat(decoder, member.pattern, ints[1], member.extent), ints[0],
                      stride);
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT:
        return decode_blocks(decoder, combiner, contents);
    case MPI_COMBINER_SUBARRAY:
        return decode_subarray(decoder, contents);
    default:
        return give_up(decoder);
    }
}

static struct shim_pattern decode_in_order(struct decoder *decoder, MPI_Datatype type)
{
    struct envelope envelope = envelope_of(type);
    MPI_Aint true_lower, true_extent;
    MPI_Count bytes;

    pmpi.Type_size_x(type, &bytes);
    if (bytes == 0)
        return pmpi.quirks.has_odd_types && envelope.types > 0 && !decoder->mark ? give_up(decoder)
                                                                                 : no_bytes;
    if (envelope.types == 0) { /* predefined */
        pmpi.Type_get_true_extent(type, &true_lower, &true_extent);
        return true_extent == bytes ? shim_pattern_run(0, (size_t)bytes) : give_up(decoder);
    }

    void *memory = (envelope.large_counts > 0 && !decoder->mark) || decoder->depth == MAX_DEPTH
                       ? NULL
                       : malloc(contents_bytes(envelope));
    if (!memory)
        return give_up(decoder);

    struct contents contents = contents_open(type, envelope, memory);
    decoder->has_addresses |= takes_addresses(envelope.combiner);
    decoder->depth++;
    struct shim_pattern pattern =
        contents.is_cut ? give_up(decoder) : decode_contents(decoder, envelope.combiner, &contents);
    decoder->depth--;
    contents_close(&contents);
    return shim_pattern_bytes(&pattern) == (size_t)bytes ? pattern : give_up(decoder);
}

static struct shim_pattern decode_marks(struct decoder *decoder, const char *marks,
                                        MPI_Aint true_lower, size_t span_bytes)
{
    const char *end = marks + span_bytes, *run;
    struct list list = {0};

    for (run = marks; (run = memchr(run, 1, (size_t)(end - run))); run += strlen(run))
        list.room++;
    if (!(list.parts = allocate(decoder, list.room * sizeof *list.parts)))
        return no_bytes;
    for (run = marks; (run = memchr(run, 1, (size_t)(end - run))); run += strlen(run))
        append(decoder, &list, shim_pattern_run(0, strlen(run)), true_lower + (run - marks));
    return pattern_of_list(&list);
}

/* A failure ends at the innermost type that can be marked. */
static struct shim_pattern decode(struct decoder *decoder, MPI_Datatype type)
{
    struct shim_pattern pattern = decode_in_order(decoder, type);
    MPI_Aint true_lower, true_extent;
    MPI_Count bytes;
    char *marks;

    if (!decoder->has_failed || !decoder->mark)
        return pattern;
    pmpi.Type_size_x(type, &bytes);
    pmpi.Type_get_true_extent(type, &true_lower, &true_extent);
    if (bytes == 0 ||
        !(marks = decoder->mark(type, (size_t)bytes, true_lower, (size_t)true_extent)))
        return pattern;
    decoder->has_failed = false;
    pattern = decode_marks(decoder, marks, true_lower, (size_t)true_extent);
    free(marks);
    return pattern;
}

struct shim_decoded *shim_decode(MPI_Datatype type)
{
    return shim_decode_unordered(type, NULL);
}

struct shim_decoded *shim_decode_unordered(MPI_Datatype type, shim_mark_fn *mark)
{
    struct shim_decoded *decoded = malloc(sizeof *decoded);
    struct decoder decoder = {.mark = mark};
    MPI_Aint lower;

    if (!decoded)
        return NULL;
    decoded->pattern = decode(&decoder, type);
    decoded->has_addresses = decoder.has_addresses;
    decoded->allocations = decoder.allocations;
    pmpi.Type_get_extent(type, &lower, &decoded->extent);
    pmpi.Type_get_true_extent(type, &decoded->true_lower, &decoded->true_extent);
    if (!decoder.has_failed)
        return decoded;
    shim_decoded_free(decoded);
    return NULL;
}

void shim_decoded_free(struct shim_decoded *decoded)
{
    while (decoded && decoded->allocations) {
        struct shim_allocation *allocation = decoded->allocations;

        decoded->allocations = allocation->next;
        free(allocation);
    }
    free(decoded);
}
