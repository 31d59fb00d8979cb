/* The settings that bear on the runs, which all batches must have in common. */
#pragma once

#include "tools/page.h"

/* Those that the environment or the site's file gives, by variable. */
json_t *ab_settings_json(void);

/* Dies if an earlier batch's have other values. Without such an object, they are taken to agree. */
void ab_settings_check(const char *path, const json_t *earlier);
