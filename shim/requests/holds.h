/*
 * A program may free a type or an op that a request still uses. MPI cannot know of that use, and a
 * duplicate would show the op's function another handle. So the free waits until the request ends.
 */
#pragma once

#include "shim/args.h"
#include "shim/names/entry.h"

struct shim_hold;

/* Both are under shim/requests/lock.h. */
struct shim_hold *shim_hold_make(const struct shim_args *args) PER_ABI(shim_hold_make);
void shim_hold_end(struct shim_hold *hold) PER_ABI(shim_hold_end);

/* Without the lock, since it runs the program's attribute callbacks: the frees that are due. */
void shim_holds_settle(void) PER_ABI(shim_holds_settle);

/* In place of MPI_Type_free and MPI_Op_free. */
int shim_free_type(const uintptr_t *words, shim_function *next) PER_ABI(shim_free_type);
int shim_free_op(const uintptr_t *words, shim_function *next) PER_ABI(shim_free_op);
