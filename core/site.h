/* The site's file: settings below the environment's. Nothing in it makes a call here fail. */
#pragma once

#include "core/settings.h"

#include <limits.h>

#define CORE_SITE_MAX_BYTES (64 * CORE_KIB)
enum { CORE_SITE_MAX_MISTAKES = 20 };

struct core_site {
    char path[PATH_MAX]; /* where it is or would be; empty under PGSHIM_SITE_FILE=off */
    bool exists;
    bool is_unclear; /* a mistake hides which programs are meant, so all are left out */
    /* By setting: its valid text or NULL, and the last line that gave it. */
    char *texts[CORE_SETTING_COUNT];
    size_t lines[CORE_SETTING_COUNT];
    size_t mistake_count;
    char mistakes[CORE_SITE_MAX_MISTAKES][CORE_MESSAGE_BYTES]; /* the first, each with the path */
};

extern struct core_site core_site CORE_HIDDEN;

/* Reads the file that belongs to this libpgshim.so, which may be NULL, in place of any earlier. */
void core_site_read(const char *library);

/* core_settings_load, with the file's values for defaults. Only the environment can fail it. */
int core_site_load(void);

/* Loads again, without the file's value for this setting. */
void core_site_drop(const struct core_setting *setting);

/* If the setting's value is the file's, drops it, with core_error_text() as the mistake. */
bool core_site_excuse(const struct core_setting *setting);

/* By the loaded settings. */
bool core_site_leaves_out(const char *program);

/* For what measures pgshim. Sets the environment so that the site does not leave this process or
 * its children to stock MPI, get their reports, or watch them for hangs, and so that a report slows
 * only their collectives. The user's choices stay. */
void core_site_overrule(void);
