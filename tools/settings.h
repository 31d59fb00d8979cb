/* The part of `pgshim info` about the site's file and the settings. */
#pragma once

/* Loads what a job on this host would, and fails if that would stop. */
int tools_settings_load(void);

void tools_settings_show(void);
