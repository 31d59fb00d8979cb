/* What the commands of `pgshim` share. An error that a command cannot get past ends the process. */
#pragma once

#include "core/status.h"

#include <getopt.h>
#include <stdio.h>

/* EXIT_FAILURE is for a run that failed, or a binary that cannot be intercepted. */
enum { TOOLS_EXIT_ERROR = 2 };

#define TOOLS_FILE_MAX_BYTES (16 * CORE_MIB)

struct tools_command {
    const char *name, *summary, *help;
    int (*run)(int argc, char **argv); /* argv[0] is "pgshim NAME" */
};

extern const struct tools_command tools_run, tools_ab, tools_report, tools_info, tools_tune,
    tools_check;

_Noreturn void tools_die(const char *format, ...) CORE_PRINTF(1);

/* Dies with the message of a failed call into the library. */
void tools_require(int status);

/* getopt_long, which answers -h and dies on an unknown flag. `letters` must hold 'h'. */
int tools_next_flag(const struct tools_command *command, int argc, char **argv, const char *letters,
                    const struct option *flags);

/* A flag's value as a whole number within the limits. */
int tools_int_flag(const char *flag, const char *text, int min, int max);

/* Gives back what malloc() or its like returned, or dies if that is NULL. */
void *tools_must(void *memory);

/* Memory that is zeroed, and lasts until the command ends. */
void *tools_alloc(size_t count, size_t bytes);
char *tools_format(const char *format, ...) CORE_PRINTF(1);

/* Frees early all such memory that was taken after the mark. */
const void *tools_mark(void);
void tools_free_since(const void *mark);

/* A text file of up to TOOLS_FILE_MAX_BYTES. It too lasts until the command ends. */
char *tools_read(const char *path);

/* The words as one would type them into a shell. */
const char *tools_quote(char *const *words);

/* Dies if the file could not be written, so that a long measurement is not lost at its end. */
void tools_require_writable(const char *path);

/* Equal for two names of one plain file, also if that is yet to be made. NULL for anything else. */
const char *tools_identity_of(const char *path);

FILE *tools_create(const char *path);

/* Dies if anything written was lost. */
void tools_close(FILE *file, const char *path);
