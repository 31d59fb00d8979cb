/* Finding files: our own, wherever the installation now is, and programs on PATH. */
#pragma once

/* The absolute path of libpgshim.so, or NULL. */
const char *tools_find_shim(void);

/* LD_PRELOAD as it is, with our libpgshim.so added in place of any other. */
const char *tools_preload_with_shim(void);
const char *tools_preload_without_shim(void);

/* The pgshim-bench that was built for this launcher's MPI, or else for the first; NULL if none. */
const char *tools_find_bench(const char *launcher);

/* The file that execvp would run, with links resolved, or NULL. */
const char *tools_find_program(const char *name);
