/* Random nested datatypes. The test works out by itself where each byte of one lies. */
#include "tests/mpi/plan.h"
#include "tests/mpi/process.h"

enum { MAX_TYPE_BYTES = 60000, MAX_BLOCKS = 40 };

struct map {
    MPI_Datatype handle;
    bool is_derived;
    MPI_Aint extent, *offsets; /* of each byte, in the order in which they travel */
    size_t bytes;
};

static struct map map_new(void)
{
    return (struct map){.offsets = allocate(1)};
}

static void map_add(struct map *map, const struct map *member, MPI_Aint offset, int count)
{
    map->offsets =
        realloc(map->offsets, (map->bytes + member->bytes * (size_t)count + 1) * sizeof(MPI_Aint));
    REQUIRE(map->offsets);
    for (int i = 0; i < count; i++)
        for (size_t byte = 0; byte < member->bytes; byte++)
            map->offsets[map->bytes++] = offset + i * member->extent + member->offsets[byte];
}

static void map_free(struct map *map)
{
    if (map->is_derived)
        MPI_Type_free(&map->handle);
    free(map->offsets);
}

static struct map predefined(MPI_Datatype handle)
{
    struct map map = {handle, .offsets = allocate(16 * sizeof(MPI_Aint))};
    MPI_Aint lower;
    int bytes;

    MPI_Type_size(handle, &bytes);
    MPI_Type_get_extent(handle, &lower, &map.extent);
    for (int byte = 0; byte < bytes; byte++)
        map.offsets[map.bytes++] = byte + (handle == MPI_SHORT_INT && byte >= 2 ? 2 : 0);
    return map;
}

/* Mostly few, and never so many members that the type grows too large. */
static int draw_count(uint64_t *random, size_t member_bytes, size_t limit)
{
    size_t most = core_min(one_in(random, 2) ? 5 : limit, MAX_TYPE_BYTES / (member_bytes + 1));

    return 1 + draw(random, core_max(most, 1));
}

static void make_vector(uint64_t *random, const struct map *member, struct map *map)
{
    int length = draw_count(random, member->bytes, 20);
    int count = draw_count(random, member->bytes * (size_t)length, 3000);
    int stride = (length + draw(random, 3)) * (one_in(random, 5) && length > 1 ? -1 : 1);
    MPI_Aint stride_bytes = stride * member->extent;

    if (one_in(random, 2))
        MPI_Type_vector(count, length, stride, member->handle, &map->handle);
    else
        MPI_Type_create_hvector(count, length, stride_bytes += draw(random, 2), member->handle,
                                &map->handle);
    for (int i = 0; i < count; i++)
        map_add(map, member, i * stride_bytes, length);
}

static void make_indexed(uint64_t *random, const struct map *member, struct map *map)
{
    int most = draw_count(random, member->bytes, 20), kind = draw(random, 4);
    int count = draw_count(random, member->bytes * (size_t)most, MAX_BLOCKS);
    int lengths[MAX_BLOCKS], starts[MAX_BLOCKS], end = draw(random, 3) - 1;
    int turn = one_in(random, 3) ? draw(random, (size_t)count) : 0;
    MPI_Aint offsets[MAX_BLOCKS];

    for (int i = 0; i < count; i++) {
        int block = (i + turn) % count;

        lengths[block] = kind < 2 || i == 0 ? most : draw(random, (size_t)most + 1);
        starts[block] = end + draw(random, 2);
        offsets[block] = starts[block] * member->extent;
        end = starts[block] + lengths[block];
    }
    for (int i = 0; i < count; i++)
        map_add(map, member, offsets[i], lengths[i]);
    if (kind == 0)
        MPI_Type_create_indexed_block(count, most, starts, member->handle, &map->handle);
    else if (kind == 1)
        MPI_Type_create_hindexed_block(count, most, offsets, member->handle, &map->handle);
    else if (kind == 2)
        MPI_Type_indexed(count, lengths, starts, member->handle, &map->handle);
    else
        MPI_Type_create_hindexed(count, lengths, offsets, member->handle, &map->handle);
}

static void make_subarray(uint64_t *random, const struct map *member, struct map *map)
{
    int sizes[3], lengths[3], starts[3], fast = one_in(random, 2) ? 0 : 2, slow = 2 - fast;
    size_t bytes = member->bytes;

    for (int axis = 0; axis < 3; axis++) {
        bytes *= (size_t)(lengths[axis] = draw_count(random, bytes, 20));
        starts[axis] = draw(random, 2);
        sizes[axis] = starts[axis] + lengths[axis] + one_in(random, 3);
    }
    MPI_Type_create_subarray(3, sizes, lengths, starts, fast ? MPI_ORDER_C : MPI_ORDER_FORTRAN,
                             member->handle, &map->handle);
    for (int i = starts[slow]; i < starts[slow] + lengths[slow]; i++)
        for (int j = starts[1]; j < starts[1] + lengths[1]; j++)
            map_add(map, member, ((i * sizes[1] + j) * sizes[fast] + starts[fast]) * member->extent,
                    lengths[fast]);
}

static struct map draw_map(uint64_t *random, int depth);

/* `member` lies between two others. */
static void make_struct(uint64_t *random, const struct map *member, int depth, struct map *map)
{
    struct map parts[] = {draw_map(random, 0), *member, draw_map(random, depth - 1)};
    MPI_Aint offsets[3], end = 0, lower, extent;
    MPI_Datatype handles[3];
    int lengths[3];

    for (int i = 0; i < 3; i++) {
        MPI_Type_get_extent(handles[i] = parts[i].handle, &lower, &extent);
        lengths[i] = i == 1 ? 1 : draw(random, 3);
        offsets[i] = end + draw(random, 2) - lower;
        end = offsets[i] + lower + lengths[i] * extent;
        map_add(map, &parts[i], offsets[i], lengths[i]);
    }
    MPI_Type_create_struct(3, lengths, offsets, handles, &map->handle);
    map_free(&parts[0]);
    map_free(&parts[2]);
}

static struct map draw_map(uint64_t *random, int depth)
{
    const MPI_Datatype leaves[] = {MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE, MPI_DOUBLE_INT};

    if (depth == 0)
        return predefined(one_in(random, 20) ? MPI_SHORT_INT
                                             : leaves[draw(random, CORE_LENGTH(leaves))]);

    struct map member = draw_map(random, depth - 1), map = map_new();
    int kind = draw(random, 7), count = kind == 4 ? draw_count(random, member.bytes, 500) : 1;
    MPI_Aint lower, extent;

    MPI_Type_get_extent(member.handle, &lower, &extent);
    if (kind == 0)
        make_vector(random, &member, &map);
    else if (kind == 1)
        make_indexed(random, &member, &map);
    else if (kind == 2)
        make_subarray(random, &member, &map);
    else if (kind == 3)
        make_struct(random, &member, depth, &map);
    else if (kind == 4)
        MPI_Type_contiguous(count, member.handle, &map.handle);
    else if (kind == 5)
        MPI_Type_create_resized(member.handle, lower, extent + draw(random, 9), &map.handle);
    else
        MPI_Type_dup(member.handle, &map.handle);
    if (kind >= 4)
        map_add(&map, &member, 0, count);
    map.is_derived = true;
    MPI_Type_get_extent(map.handle, &lower, &map.extent);
    map_free(&member);
    return map;
}

/* One side of a call, with `count` elements in each block. */
struct side {
    struct map all; /* of every block */
    struct buffer buffer;
    MPI_Aint origin; /* where the call's address lies in the buffer */
    MPI_Datatype handle;
    int count;
};

static struct side side_new(const struct map *map, int count, int blocks, uint64_t *local)
{
    struct side side = {map_new(), .handle = map->handle, .count = count};
    MPI_Aint low = 0, high = 0;

    map_add(&side.all, map, 0, count * blocks);
    for (size_t byte = 0; byte < side.all.bytes; byte++) {
        low = side.all.offsets[byte] < low ? side.all.offsets[byte] : low;
        high = side.all.offsets[byte] > high ? side.all.offsets[byte] : high;
    }
    side.origin = -low;
    side.buffer = buffer_new(&(struct plan){0}, (size_t)(high - low + 1), local);
    return side;
}

static void side_finish(struct side *side, const char *name)
{
    buffer_check(&side->buffer, name);
    free(side->buffer.memory);
    map_free(&side->all);
}

/* MPI forbids receiving into a type that names a byte twice. */
static bool repeats_a_byte(const struct map *map, int count)
{
    struct side side = side_new(map, count, world_size, &(uint64_t){0});
    char *marks = side.buffer.data + side.origin;
    size_t byte = 0;

    while (byte < side.all.bytes && marks[side.all.offsets[byte]]++ == FILLER)
        byte++;
    free(side.buffer.memory);
    map_free(&side.all);
    return byte < side.all.bytes;
}

static void write_block(const struct side *side, char *buffer, int block, size_t bytes, int from,
                        int to)
{
    const MPI_Aint *offsets = side->all.offsets + (size_t)block * bytes;
    uint64_t step = mix((uint64_t)from, (uint64_t)to);

    for (size_t byte = 0; byte < bytes; byte++)
        buffer[side->origin + offsets[byte]] = (char)((byte + 1) * step >> 56);
}

/* Each rank uses the type or plain bytes, on each side. */
static void move(enum coll coll, const struct map *map, int count, uint64_t seed)
{
    uint64_t local = mix(seed, (uint64_t)world_rank);
    size_t bytes = map->bytes * (size_t)count;
    bool is_personal = coll == ALLTOALL, in_place = coll == BCAST || seed % 3 == 0;
    int blocks = coll == BCAST ? 1 : world_size, sent_blocks = is_personal ? blocks : 1;
    int counts[MAX_RANKS], places[MAX_RANKS], at[MAX_RANKS], root = (int)(seed % 2);
    struct map plain = predefined(MPI_BYTE);
    struct side send = one_in(&local, 4) ? side_new(&plain, (int)bytes, sent_blocks, &local)
                                         : side_new(map, count, sent_blocks, &local);
    struct side recv = one_in(&local, 4) ? side_new(&plain, (int)bytes, blocks, &local)
                                         : side_new(map, count, blocks, &local);
    const void *input = in_place ? MPI_IN_PLACE : send.buffer.data + send.origin;
    char *output = recv.buffer.data + recv.origin;

    for (int rank = 0; rank < blocks; rank++) {
        places[rank] = coll == ALLGATHERV ? blocks - 1 - rank : rank;
        counts[rank] = recv.count;
        at[rank] = places[rank] * recv.count;
        write_block(&recv, recv.buffer.want, places[rank], bytes, rank, is_personal * world_rank);
    }
    for (int to = 0; to < sent_blocks && coll != BCAST; to++) {
        if (in_place)
            write_block(&recv, recv.buffer.data, places[is_personal ? to : world_rank], bytes,
                        world_rank, to);
        else
            write_block(&send, send.buffer.data, to, bytes, world_rank, to);
    }
    memcpy(send.buffer.want, send.buffer.data, send.buffer.bytes);
    if (coll == BCAST && world_rank == root)
        write_block(&recv, recv.buffer.data, 0, bytes, 0, 0);

    if (coll == BCAST)
        MPI_Bcast(output, recv.count, recv.handle, root, MPI_COMM_WORLD);
    else if (coll == ALLGATHERV)
        MPI_Allgatherv(input, send.count, send.handle, output, counts, at, recv.handle,
                       MPI_COMM_WORLD);
    else
        (is_personal ? MPI_Alltoall : MPI_Allgather)(input, send.count, send.handle, output,
                                                     recv.count, recv.handle, MPI_COMM_WORLD);
    side_finish(&send, "send");
    side_finish(&recv, "receive");
    map_free(&plain);
}

/* Types die as the next are made, so their handles are reused. */
static void random_types(void)
{
    const char *first = getenv("PGTEST_SEED");
    uint64_t random = mix(first ? strtoull(first, NULL, 0) : 1, (uint64_t)world_size);

    for (int made = 0; made < 80;) {
        struct map map = draw_map(&random, 1 + draw(&random, 3));
        size_t bytes = (size_t)(one_in(&random, 6) ? 100000 : 4000);
        int count = 1 + draw(&random, bytes / map.bytes + 1);

        MPI_Type_commit(&map.handle);
        if (!repeats_a_byte(&map, count)) {
            for (enum coll coll = BCAST; coll <= ALLTOALL; coll++) {
                DOING("%s of %d of type %d, of %zu bytes", coll_names[coll], count, made,
                      map.bytes);
                move(coll, &map, count, (uint64_t)draw(&random, INT32_MAX));
                move(coll, &map, 1, (uint64_t)draw(&random, INT32_MAX));
            }
            made++;
        }
        map_free(&map);
    }
}

/* The send buffer is every other int of the block that the next rank's data goes to. */
static void send_buffer_inside_the_result(void)
{
    enum { COUNT = 20000 };
    int *all = allocate(2 * COUNT * (size_t)world_size * sizeof(int));
    int *mine = all + (world_rank + 1) % world_size * COUNT;
    MPI_Datatype strided;

    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    for (int i = 0; i < COUNT; i++)
        mine[2 * i] = world_rank * COUNT + i;
    MPI_Allgather(mine, 1, strided, all, COUNT, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < COUNT * world_size; i++)
        REQUIRE_EQUAL(all[i], i);
    MPI_Type_free(&strided);
    free(all);
}

/* Neither type is ever freed. */
static void types_that_outlive_mpi(void)
{
    enum { COUNT = 1000 };
    static double values[COUNT];
    MPI_Datatype types[2];

    MPI_Type_create_f90_real(15, MPI_UNDEFINED, &types[0]);
    MPI_Type_dup(types[0], &types[1]);
    for (int i = 0; i < 2; i++) {
        values[COUNT - 1] = world_rank == 0 ? i + 1 : 0;
        MPI_Bcast(values, COUNT, types[i], 0, MPI_COMM_WORLD);
        REQUIRE(values[COUNT - 1] == i + 1);
    }
}

/* Open MPI reads these against the standard. A call must agree with stock MPI, also after the shim
 * has met the type often enough to decode it. */
static void odd_types(void)
{
    char input[64], ours[4 * MAX_RANKS], stock[4 * MAX_RANKS];
    MPI_Datatype empty, types[2];

    MPI_Type_vector(2, 1, -1, MPI_CHAR, &types[0]);
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_CHAR, empty},
                           &types[1]);
    for (size_t i = 0; i < sizeof input; i++)
        input[i] = (char)i;
    for (int kind = 0; kind < 2; kind++) {
        MPI_Type_commit(&types[kind]);
        PMPI_Allgather(input + 16, 2, types[kind], stock, 4, MPI_CHAR, MPI_COMM_WORLD);
        for (int call = 0; call < 300; call++) {
            MPI_Allgather(input + 16, 2, types[kind], ours, 4, MPI_CHAR, MPI_COMM_WORLD);
            REQUIRE(memcmp(ours, stock, 4 * (size_t)world_size) == 0);
        }
        MPI_Type_free(&types[kind]);
    }
    MPI_Type_free(&empty);
}

static void thousands_of_types(void)
{
    static MPI_Datatype types[3000];
    MPI_Datatype one_int;

    MPI_Type_contiguous(1, MPI_INT, &one_int);
    for (int i = 0; i < (int)CORE_LENGTH(types); i++) {
        int values[3] = {0};

        MPI_Type_contiguous(3, i % 2 ? MPI_INT : one_int, &types[i]);
        MPI_Type_commit(&types[i]);
        values[2] = world_rank == 0 ? i * 655371 : 0;
        MPI_Bcast(values, 1, types[i], 0, MPI_COMM_WORLD);
        REQUIRE_EQUAL(values[2], i * 655371);
    }
    for (size_t i = 0; i < CORE_LENGTH(types); i++)
        MPI_Type_free(&types[i]);
    MPI_Type_free(&one_int);
}

/* Makes a type of one of four layouts, all of two ints and the last three of one size and span. */
static MPI_Datatype two_ints(int kind)
{
    MPI_Datatype type, reversed;

    MPI_Type_create_indexed_block(2, 1, (int[]){1, 0}, MPI_INT, &reversed);
    if (kind == 0)
        MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    else if (kind == 1)
        MPI_Type_contiguous(2, MPI_INT, &type);
    else if (kind == 2)
        MPI_Type_contiguous(1, reversed, &type);
    else
        MPI_Type_dup(reversed, &type);
    MPI_Type_free(&reversed);
    MPI_Type_commit(&type);
    return type;
}

static void send_two_ints(MPI_Datatype type, int kind, int calls)
{
    static const int sent[][2] = {{0, 2}, {0, 1}, {1, 0}, {1, 0}};

    for (int call = 0; call < calls; call++) {
        int got[MAX_RANKS][2] = {{0}};

        MPI_Allgather((int[]){0, 1, 2}, 1, type, got, 2, MPI_INT, MPI_COMM_WORLD);
        for (int rank = 0; rank < world_size; rank++)
            REQUIRE(memcmp(got[rank], sent[kind], sizeof sent[kind]) == 0);
    }
}

/* Each type gets the handle of the last, which has served once, or often enough to be decoded. One
 * that is kept lives through that. */
static void handles_that_come_back(void)
{
    MPI_Datatype kept = two_ints(3);

    send_two_ints(kept, 3, 300);
    for (int turn = 0; turn < 24; turn++) {
        MPI_Datatype type = two_ints(turn % 4);

        DOING("turn %d", turn);
        send_two_ints(type, turn % 4, turn % 3 ? 300 : 1);
        MPI_Type_free(&type);
        send_two_ints(kept, 3, 1);
    }
    MPI_Type_free(&kept);
}

/* Each block is one run, and the result too large for the cache. */
static void long_runs_apart(void)
{
    enum { BYTES = (4 << 20) + 3, EXTENT = BYTES + 5 };
    size_t bytes = EXTENT * (size_t)world_size;
    char *input = allocate(bytes), *output = memset(allocate(bytes), -1, bytes);
    MPI_Datatype run, block;

    MPI_Type_create_indexed_block(1, BYTES, (int[]){1}, MPI_CHAR, &run);
    MPI_Type_create_resized(run, 0, EXTENT, &block);
    MPI_Type_commit(&block);
    for (size_t i = 0; i < bytes; i++)
        input[i] = (char)((i + (size_t)world_rank) % 101);
    MPI_Alltoall(input, 1, block, output, 1, block, MPI_COMM_WORLD);
    for (size_t i = 0; i < bytes; i++) {
        size_t at = i % EXTENT, sent = (size_t)world_rank * EXTENT + at + i / EXTENT;

        REQUIRE(output[i] == (at < 1 || at > BYTES ? (char)-1 : (char)(sent % 101)));
    }
    MPI_Type_free(&run);
    MPI_Type_free(&block);
    free(input);
    free(output);
}

static void no_copy_of_the_whole(void)
{
    enum { ROWS = 1 << 14, ROW_BYTES = 1024 };
    size_t bytes = (size_t)ROWS * (ROW_BYTES + 8);
    char *data = memset(allocate(bytes), world_rank + 1, bytes);
    MPI_Datatype rows;

    MPI_Type_vector(ROWS, ROW_BYTES, ROW_BYTES + 8, MPI_CHAR, &rows);
    MPI_Type_commit(&rows);
    MPI_Barrier(MPI_COMM_WORLD);
    long kib = private_kib();

    MPI_Bcast(data, 1, rows, 0, MPI_COMM_WORLD);
    REQUIRE(private_kib() - kib < ROWS * ROW_BYTES / 1024 / 2);
    REQUIRE(data[bytes - 9] == 1 && data[bytes - 8] == world_rank + 1);
    MPI_Type_free(&rows);
    free(data);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(random_types),
                                             CASE(types_that_outlive_mpi),
                                             CASE(send_buffer_inside_the_result),
                                             CASE(odd_types),
                                             CASE(no_copy_of_the_whole),
                                             CASE(thousands_of_types),
                                             CASE(handles_that_come_back),
                                             CASE(long_runs_apart),
                                             {0}};

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
