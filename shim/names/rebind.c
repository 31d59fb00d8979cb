/*
 * A preloaded name wins in every library, also in one that would have found another definition:
 * a serial stub, a second MPI, a function that only shares the name, or for a weak name, none. A
 * call cannot tell us its caller, since tail calls and function pointers hide it. So we put such a
 * library's references right as it is loaded, and its calls never reach us. In the same way we
 * lead the MPI's callers to us where the loader would not.
 *
 * The start-up code that compilers link into every library and program calls __gmon_start__, if
 * there is one: after relocation, before the library's constructors, and under the loader's lock.
 */
#include "core/log.h"
#include "mpi/library.h"
#include "mpi/objects.h"
#include "shim/names/entry.h"
#include "shim/names/unserved.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct scan {
    struct mpi_object object;
    struct mpi_objects all;             /* listed at its first MPI name */
    const struct mpi_object *user, *us; /* in that list */
};

static const struct mpi_object *listed_at(struct mpi_objects all, const void *address)
{
    for (const struct mpi_object *object = all.first; object != all.end; object++)
        if (mpi_object_segment(object, PT_LOAD, address))
            return object;
    return NULL;
}

static bool has_listed(struct scan *scan)
{
    if (!scan->all.first) {
        scan->all = mpi_objects_list();
        scan->user = listed_at(scan->all, scan->object.dynamic);
        scan->us = listed_at(scan->all, _DYNAMIC);
    }
    return scan->user && scan->us;
}

static void store(const struct mpi_object *object, const char **slot, const char *value)
{
    const Elf64_Phdr *segment = mpi_object_segment(object, PT_LOAD, slot);
    const Elf64_Phdr *relro = mpi_object_segment(object, PT_GNU_RELRO, slot);
    size_t page_bytes = (size_t)getpagesize();
    uintptr_t page = (uintptr_t)slot & -page_bytes;
    /* The loader has sealed the pages that end inside that segment. */
    bool is_sealed = relro && page + page_bytes <= object->base + relro->p_vaddr + relro->p_memsz;

    if (!segment || !(segment->p_flags & PF_W) ||
        (is_sealed && mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE) != 0)) {
        core_log(CORE_LOG_ERROR, "cannot give %s its own MPI functions; run it without pgshim",
                 object->path);
        _exit(127);
    }
    *slot = value;
    if (is_sealed)
        mprotect((void *)page, page_bytes, PROT_READ);
}

static void *local_definition(const struct scan *scan, const char *name)
{
    return mpi_objects_local_symbol(scan->all, scan->user, scan->us, name);
}

static void *definition_without_us(const struct scan *scan, const char *name)
{
    void *global = dlsym(RTLD_NEXT, name);

    return global ? global : local_definition(scan, name);
}

/* We supply the large-count forms of our collectives to an MPI that lacks them. */
static bool is_supplied(const struct scan *scan, const char *name)
{
    void *init = definition_without_us(scan, "MPI_Init");
    bool is_collective = false;

#define COLLECTIVE(coll, c_name, ...) is_collective |= strcmp(name, #c_name "_c") == 0;
#include "core/collectives.def"
#undef COLLECTIVE

    return is_collective && init && mpi_library_owns(&scan->all, init, "MPI_Init");
}

struct reference {
    const char *name, **slot;
    int64_t addend;
    bool is_lazy; /* not bound yet */
    bool may_be_null;
};

static void give_own(const struct scan *scan, const struct reference *reference)
{
    const char *name = reference->name, *theirs = definition_without_us(scan, name);

    if (!theirs) {
        if (reference->may_be_null && !is_supplied(scan, name))
            store(&scan->object, reference->slot, NULL);
    } else if (!mpi_library_owns(&scan->all, theirs, name)) {
        const char *local = reference->is_lazy ? local_definition(scan, name) : NULL;

        /* Else it depends on RTLD_DEEPBIND, which only the loader knows. Without that flag the
         * call will come to us, and go on to the global definition. */
        if (!local || local == theirs)
            store(&scan->object, reference->slot, theirs + reference->addend);
        if (strncmp(name, "MPI_Init", strlen("MPI_Init")) == 0 && !mpi_library_holds(theirs))
            shim_has_foreign_init = true;
    }
}

static const struct shim_stand_in *find_in(const struct shim_stand_in *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table->name ? table : NULL;
}

static const struct shim_stand_in **slot_for(const struct shim_stand_in **slots, size_t count,
                                             const char *name)
{
    size_t index = core_hash(0, name, strlen(name)) % count;

    while (slots[index] && strcmp(slots[index]->name, name) != 0)
        index = (index + 1) % count;
    return &slots[index];
}

/* Of all tables but that for Init. It is filled at the first need, which is under the loader's
 * lock. */
static const struct shim_stand_in *find_stand_in(const char *name)
{
    static const struct shim_stand_in *slots[4096];
    static bool is_filled;
    const struct shim_stand_in *const tables[] = {shim_timed_stand_ins, shim_entry_stand_ins,
                                                  shim_life_stand_ins, shim_request_stand_ins,
                                                  shim_traffic_stand_ins};

    for (size_t i = 0; !is_filled && i < CORE_LENGTH(tables); i++)
        for (const struct shim_stand_in *row = tables[i]; row->name; row++)
            *slot_for(slots, CORE_LENGTH(slots), row->name) = row;
    is_filled = true;
    return *slot_for(slots, CORE_LENGTH(slots), name);
}

/* Every rank must join the handshake, also behind a tool that takes MPI_Init straight to PMPI. And
 * a call is timed even if such a tool looks its PMPI name up. */
static const struct shim_stand_in *stand_in_for(const char *name, bool is_taken_earlier)
{
    const struct shim_stand_in *stand_in = find_in(shim_init_stand_ins, name);

    if (stand_in || !(stand_in = find_stand_in(name)))
        return stand_in;
    return !is_taken_earlier || stand_in->only_times ? stand_in : NULL;
}

/* For a PMPI name. mpi_f08's calls that take no buffer go there; see shim/abi/fortran.c. */
static const struct shim_stand_in *stand_in_for_bindings(struct scan *scan, const char *name)
{
    const char *c_name = name + 1;

    if (!find_stand_in(c_name) || !mpi_object_symbol(&scan->object, "mpi_barrier_f08_") ||
        !has_listed(scan) || !mpi_library_is_standard_fortran(&scan->all, &scan->object))
        return NULL;
    for (enum core_form form = 0; form < CORE_FORM_COUNT; form++)
        if (strcmp(c_name, core_form_mpi_name(form, CORE_BARRIER)) == 0)
            return stand_in_for(c_name, false);
    return find_in(shim_traffic_stand_ins, c_name);
}

static void lead_to_us(const struct scan *scan, const struct reference *reference,
                       const char *earlier, const struct shim_stand_in *stand_in)
{
    const char *name = reference->name;

    if (!stand_in || mpi_library_holds(reference->slot))
        return;

    const char *theirs = earlier ? earlier : definition_without_us(scan, name);
    const char *local = reference->is_lazy ? local_definition(scan, name) : NULL;

    /* A stand-in has one next definition for all its callers. */
    if (stand_in->only_times && !earlier && !mpi_library_holds(theirs) &&
        theirs != dlsym(RTLD_NEXT, name))
        return;
    if (theirs && (reference->is_lazy || *reference->slot == theirs) &&
        mpi_library_owns(&scan->all, theirs, name) &&
        (!local || mpi_library_owns(&scan->all, local, name)))
        store(&scan->object, reference->slot, (const char *)stand_in->function);
}

static void rebind(struct scan *scan, const Elf64_Rela *relocation, bool is_call)
{
    const Elf64_Sym *symbol = &scan->object.symbols[ELF64_R_SYM(relocation->r_info)];
    const char *name = scan->object.strings + symbol->st_name;

    /* Most names fail here. */
    if ((name[0] | ' ') != 'm' && name[0] != 'P')
        return;

    bool is_pmpi = strncmp(name, "PMPI_", 5) == 0, is_mpix = strncasecmp(name, "mpix_", 5) == 0;
    const struct shim_stand_in *for_bindings = is_pmpi ? stand_in_for_bindings(scan, name) : NULL;
    bool is_ours = strncasecmp(name, "mpi_", 4) == 0 || (is_mpix && stand_in_for(name, false)) ||
                   for_bindings || (is_pmpi && stand_in_for(name, false));

    if (!is_ours || !has_listed(scan))
        return;

    const char **slot = (const char **)(scan->object.base + relocation->r_offset);
    const char *earlier = mpi_objects_symbol_before_us(scan->all, name);
    const char *ours = earlier ? NULL : mpi_object_symbol(scan->us, name);
    /* Until its first call, a lazy slot leads to the library's own code. */
    const struct reference reference = {
        name, slot, relocation->r_addend,
        .is_lazy = is_call && mpi_object_segment(&scan->object, PT_LOAD, *slot),
        .may_be_null = !is_call && ELF64_ST_BIND(symbol->st_info) == STB_WEAK};

    if (ours && (reference.is_lazy || *slot == ours + reference.addend))
        give_own(scan, &reference);
    else if (!ours && ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT)
        lead_to_us(scan, &reference, earlier,
                   for_bindings ? for_bindings : stand_in_for(name, earlier));
}

static void rebind_table(struct scan *scan, int64_t table_tag, int64_t bytes_tag, size_t skipped)
{
    const Elf64_Rela *table = mpi_object_table(&scan->object, table_tag);
    size_t count = mpi_object_number(&scan->object, bytes_tag) / sizeof *table;

    for (size_t i = skipped; table && i < count; i++)
        rebind(scan, &table[i], table_tag == DT_JMPREL);
}

static void rebind_object_at(const void *address)
{
    struct scan scan = {0};
    int saved_errno = errno;

    if (!mpi_object_at(address, &scan.object))
        return;
    /* The relative ones come first, and have no name. */
    rebind_table(&scan, DT_RELA, DT_RELASZ, mpi_object_number(&scan.object, DT_RELACOUNT));
    rebind_table(&scan, DT_JMPREL, DT_PLTRELSZ, 0);
    if (scan.all.first)
        dlerror(); /* forgets our failed look-ups */
    free(scan.all.first);
    errno = saved_errno;
}

static bool is_hooked;

void __asan_init(void), __tsan_init(void); /* NOLINT: not our choice */

/* In a build of ours with a sanitizer, this runs before that has started. */
__attribute__((visibility("default"), no_sanitize_address, no_sanitize_thread)) void
__gmon_start__(void) /* NOLINT: not our choice */
{
#ifdef __SANITIZE_ADDRESS__
    __asan_init();
#elif defined __SANITIZE_THREAD__
    __tsan_init();
#endif
    is_hooked = true;
    rebind_object_at(__builtin_return_address(0));
}

/* A program that is linked with -pg has a __gmon_start__ of its own, and the linker may have left
 * the call out of any program. */
static __attribute__((constructor)) void rebind_without_hook(void)
{
    struct mpi_objects objects = mpi_objects_list();

    for (const struct mpi_object *object = objects.first; object != objects.end; object++)
        if (!is_hooked || object == objects.first)
            rebind_object_at(object->dynamic);
    free(objects.first);
}
