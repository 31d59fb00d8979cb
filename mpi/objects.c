#include "mpi/objects.h"

#include "core/log.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

size_t mpi_object_number(const struct mpi_object *object, int64_t tag)
{
    for (const Elf64_Dyn *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

const void *mpi_object_table(const struct mpi_object *object, int64_t tag)
{
    uintptr_t address = mpi_object_number(object, tag);

    /* The loader has added the base, unless the section is read-only, as the kernel's is. */
    return (const void *)(address && address < object->base ? object->base + address : address);
}

static struct mpi_object describe(const struct dl_phdr_info *info)
{
    struct mpi_object object = {.path = info->dlpi_name,
                                .base = info->dlpi_addr,
                                .segments = info->dlpi_phdr,
                                .segment_count = info->dlpi_phnum};

    for (size_t i = 0; i < object.segment_count; i++)
        if (object.segments[i].p_type == PT_DYNAMIC)
            object.dynamic = (const Elf64_Dyn *)(object.base + object.segments[i].p_vaddr);
    object.symbols = mpi_object_table(&object, DT_SYMTAB);
    object.strings = mpi_object_table(&object, DT_STRTAB);
    object.hash = mpi_object_table(&object, DT_HASH);
    object.gnu_hash = mpi_object_table(&object, DT_GNU_HASH);

    size_t soname = mpi_object_number(&object, DT_SONAME);
    object.soname = soname ? object.strings + soname : object.path;
    return object;
}

static int append(struct dl_phdr_info *info, size_t size, void *list)
{
    struct mpi_objects *objects = list;
    size_t count = (size_t)(objects->end - objects->first);

    (void)size;
    if (count % 64 == 0) {
        struct mpi_object *first = realloc(objects->first, (count + 64) * sizeof *first);

        if (!first) {
            core_log(CORE_LOG_ERROR, "out of memory for a list of the program's libraries");
            abort(); /* before MPI_Init, MPICH's launcher overlooks a mere exit */
        }
        *objects = (struct mpi_objects){first, first + count};
    }
    *objects->end++ = describe(info);
    return 0;
}

struct mpi_objects mpi_objects_list(void)
{
    struct mpi_objects objects = {0};

    dl_iterate_phdr(append, &objects);
    return objects;
}

struct visit {
    mpi_objects_visitor *visitor;
    void *argument;
};

/* The loader holds its lock during this call, and lets the same thread take it again. */
static int visit_once(struct dl_phdr_info *info, size_t size, void *argument)
{
    const struct visit *visit = argument;
    struct mpi_objects objects = mpi_objects_list();

    (void)info, (void)size;
    visit->visitor(objects, visit->argument);
    free(objects.first);
    return 1;
}

void mpi_objects_visit(mpi_objects_visitor *visitor, void *argument)
{
    dl_iterate_phdr(visit_once, &(struct visit){visitor, argument});
}

const Elf64_Phdr *mpi_object_segment(const struct mpi_object *object, uint32_t type,
                                     const void *address)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];

        if (segment->p_type == type &&
            (uintptr_t)address - object->base - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

struct owner_search {
    const void *address;
    struct mpi_object *owner;
};

static int take_if_owner(struct dl_phdr_info *info, size_t size, void *argument)
{
    const struct owner_search *search = argument;
    const struct mpi_object outline = {
        .base = info->dlpi_addr, .segments = info->dlpi_phdr, .segment_count = info->dlpi_phnum};

    (void)size;
    if (!mpi_object_segment(&outline, PT_LOAD, search->address))
        return 0;
    *search->owner = describe(info);
    return 1;
}

bool mpi_object_at(const void *address, struct mpi_object *out_object)
{
    return dl_iterate_phdr(take_if_owner, &(struct owner_search){address, out_object});
}

/* DT_GNU_HASH: the symbols from `first` on are sorted by bucket; an odd hash ends a bucket. */
struct gnu_table {
    uint32_t bucket_count, first;
    const uint32_t *buckets, *hashes;
};

static struct gnu_table gnu_table_of(const uint32_t *words)
{
    const uint32_t *buckets = words + 4 + 2 * (size_t)words[2];

    return (struct gnu_table){words[0], words[1], buckets, buckets + words[0]};
}

static size_t end_of_bucket(const struct gnu_table *table, size_t start)
{
    while (start && !(table->hashes[start++ - table->first] & 1))
        continue;
    return start;
}

size_t mpi_object_symbol_count(const struct mpi_object *object)
{
    if (!object->gnu_hash)
        return object->hash ? object->hash[1] : 0;

    struct gnu_table table = gnu_table_of(object->gnu_hash);
    size_t last = 0;

    for (size_t i = 0; i < table.bucket_count; i++)
        last = core_max(last, table.buckets[i]);
    return core_max(table.first, end_of_bucket(&table, last));
}

static void *address_of(const struct mpi_object *object, const Elf64_Sym *symbol)
{
    uintptr_t address = object->base + symbol->st_value;

    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC
               ? ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP))
               : (void *)address;
}

void *mpi_object_symbol(const struct mpi_object *object, const char *name)
{
    size_t start = 0, end;

    if (object->gnu_hash) {
        struct gnu_table table = gnu_table_of(object->gnu_hash);
        uint32_t hash = 5381;

        for (const char *at = name; *at; at++)
            hash = 33 * hash + (unsigned char)*at;
        start = table.buckets[hash % table.bucket_count];
        end = end_of_bucket(&table, start);
    } else {
        end = mpi_object_symbol_count(object);
    }
    for (size_t i = start; i < end; i++) {
        const Elf64_Sym *symbol = &object->symbols[i];

        if (symbol->st_shndx != SHN_UNDEF && strcmp(object->strings + symbol->st_name, name) == 0)
            return address_of(object, symbol);
    }
    return NULL;
}

static const struct mpi_object *named(struct mpi_objects objects, const char *name)
{
    for (const struct mpi_object *object = objects.first; object != objects.end; object++)
        if (strcmp(object->soname, name) == 0 || strcmp(object->path, name) == 0)
            return object;
    for (const struct mpi_object *object = objects.first; object != objects.end; object++)
        if (strcmp(basename(object->path), basename(name)) == 0)
            return object;
    return NULL;
}

static const char *needed_name(const struct mpi_object *object, size_t index)
{
    for (const Elf64_Dyn *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && index-- == 0)
            return object->strings + entry->d_un.d_val;
    return NULL;
}

bool mpi_objects_needed(struct mpi_objects objects, const struct mpi_object *object, size_t index,
                        const struct mpi_object **out_library)
{
    const char *name = needed_name(object, index);

    *out_library = name ? named(objects, name) : NULL;
    return name;
}

static bool needs(struct mpi_objects objects, const struct mpi_object *object,
                  const struct mpi_object *library)
{
    const struct mpi_objects alone = {(struct mpi_object *)library,
                                      (struct mpi_object *)library + 1};
    const char *name;

    for (size_t i = 0; (name = needed_name(object, i)); i++)
        if (named(alone, name) && named(objects, name) == library)
            return true;
    return false;
}

/* An earlier object that needs a library came with it, or the library would have come earlier. */
static const struct mpi_object *root_of(struct mpi_objects objects, const struct mpi_object *object)
{
    for (const struct mpi_object *earlier = object; earlier != objects.first;)
        if (needs(objects, --earlier, object))
            object = earlier;
    return object;
}

void *mpi_objects_local_symbol(struct mpi_objects objects, const struct mpi_object *user,
                               const struct mpi_object *skipped, const char *name)
{
    const struct mpi_object *queue[objects.end - objects.first], *library;
    size_t length = 1;

    queue[0] = root_of(objects, user);
    for (size_t at = 0; at < length; at++) {
        void *symbol = queue[at] == skipped ? NULL : mpi_object_symbol(queue[at], name);

        if (symbol)
            return symbol;
        for (size_t i = 0; mpi_objects_needed(objects, queue[at], i, &library); i++) {
            for (size_t seen = 0; library && seen < length; seen++)
                library = queue[seen] == library ? NULL : library;
            if (library)
                queue[length++] = library;
        }
    }
    return NULL;
}

void *mpi_objects_symbol_before_us(struct mpi_objects objects, const char *name)
{
    void *symbol = NULL;

    for (const struct mpi_object *object = objects.first; object != objects.end; object++) {
        if (symbol || mpi_object_segment(object, PT_LOAD, (const void *)named))
            break;
        symbol = mpi_object_symbol(object, name);
    }
    return symbol;
}
