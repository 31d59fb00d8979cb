/* Values as people type them: any letter case, with spaces around. Each returns false on garbage.
 */
#pragma once

#include "core/util.h"

/* Cuts white space from both ends, in place. */
char *core_parse_trim(char *text);

/* A whole number: decimal, or hexadecimal after 0x. */
bool core_parse_int(const char *text, long long *out_value);

/* 8192, 8k, 8K, 8KB, 8 KiB, 1.5M; every unit is a power of 1024. */
bool core_parse_size(const char *text, size_t *out_bytes);

/* 30, 0.5, 30s, 500ms, 2m, 1h30m; and Slurm's 55:00, 1:30:00 and 1-12:00:00. */
bool core_parse_seconds(const char *text, double *out_seconds);

/* 0, no, false, off, none, never, disabled. */
bool core_parse_is_off(const char *text);

/* Those, or 1, yes, true, on, enabled. */
bool core_parse_bool(const char *text, bool *out_value);

/* The index of `text` in `names`, which ends with NULL. '-' counts as '_'. */
bool core_parse_choice(const char *text, const char *const *names, int *out_index);

/* "allreduce, MPI_Bcast", "^alltoall", "all" or "none", as a set of CORE_COLL_BIT. */
bool core_parse_collectives(const char *text, unsigned *out_set);

/* "lmp, vasp_*", "all" or "none": whether it has the program. A name's folder is ignored. */
bool core_parse_programs(const char *text, const char *program, bool *out_has);
