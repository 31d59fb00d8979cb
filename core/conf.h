/* The entries of a settings file, whether it is typed as for a shell, as INI or as YAML. */
#pragma once

#include "core/util.h"

enum core_conf_key { CORE_CONF_UNKNOWN, CORE_CONF_SINGLE, CORE_CONF_LIST };

struct core_conf {
    char *rest; /* the text, which is cut up */
    enum core_conf_key (*classify)(const char *key);
    char *ahead; /* a line that has been cut off, and not used yet */
    size_t line;
};

struct core_conf_entry {
    char key[64]; /* in upper case, with '_' between its words */
    char *value;  /* within the text, on one line, less comments and quotes */
    size_t line;  /* of the key, from 1 */
};

/* False after the last. A line that makes no sense is an entry with an unknown key. */
bool core_conf_next(struct core_conf *conf, struct core_conf_entry *out_entry);
