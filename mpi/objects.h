/*
 * The program and its libraries, read from the loader's own tables. Unlike dlopen, this runs no
 * constructor, so it is safe while a library is still being loaded.
 */
#pragma once

#include "core/util.h"

#include <link.h>

struct mpi_object {
    const char *path;   /* empty for the program */
    const char *soname; /* or the path, if it has none */
    uintptr_t base;
    const Elf64_Phdr *segments;
    size_t segment_count;
    const Elf64_Dyn *dynamic; /* NULL if it has no symbols */
    const Elf64_Sym *symbols;
    const char *strings;
    const uint32_t *hash, *gnu_hash;
};

/* In the order of loading. */
struct mpi_objects {
    struct mpi_object *first, *end;
};

/* Calls `visitor` while no thread can unload a library. It must not call dlopen or dlsym, whose
 * lock comes before that one. */
typedef void mpi_objects_visitor(struct mpi_objects objects, void *argument);
void mpi_objects_visit(mpi_objects_visitor *visitor, void *argument);

/* For a caller under whom none can be unloaded. It frees `first`. The process ends if memory is
 * short, since a rank that overlooks a library would leave its peers waiting. */
struct mpi_objects mpi_objects_list(void);

/* The object that holds the address; false if none does. */
bool mpi_object_at(const void *address, struct mpi_object *out_object);

/* The object's segment of this type that holds the address; or NULL. */
const Elf64_Phdr *mpi_object_segment(const struct mpi_object *object, uint32_t type,
                                     const void *address);

/* An entry of the dynamic section, as a number or an address; 0 if it is absent. */
size_t mpi_object_number(const struct mpi_object *object, int64_t tag);
const void *mpi_object_table(const struct mpi_object *object, int64_t tag);

/* Of all its symbols, defined or not. */
size_t mpi_object_symbol_count(const struct mpi_object *object);

/* The object's own definition; or NULL. */
void *mpi_object_symbol(const struct mpi_object *object, const char *name);

/* The library that `object` names in its DT_NEEDED entry of that index, counted from 0. False past
 * the last entry. `out_library` is NULL if the library goes by another name. */
bool mpi_objects_needed(struct mpi_objects objects, const struct mpi_object *object, size_t index,
                        const struct mpi_object **out_library);

/* What the loader finds for `user` when no global library defines the name: the first definition
 * in the library whose dlopen brought `user` in, or in those that it needs. Ignores `skipped`. */
void *mpi_objects_local_symbol(struct mpi_objects objects, const struct mpi_object *user,
                               const struct mpi_object *skipped, const char *name);

/* The definition in the program, or in a library that comes before the one with this code. */
void *mpi_objects_symbol_before_us(struct mpi_objects objects, const char *name);
