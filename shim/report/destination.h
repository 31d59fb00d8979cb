/* Where the report goes. Free of mpi.h. */
#pragma once

#include "core/status.h"

enum shim_report_kind { SHIM_REPORT_OFF, SHIM_REPORT_TABLE, SHIM_REPORT_JSON };

enum shim_report_kind shim_report_kind(void);

/* On rank 0. Fixes the file's name, before the program can change directory, and checks that it can
 * be made. A path from the site's file never fails this call or shim_report_store: they warn, once.
 */
int shim_report_prepare(bool is_spawned);

/* Whether a later report takes the place of an earlier one, as it does not in a pipe. */
bool shim_report_can_be_replaced(void);

/* One thread at a time. */
int shim_report_store(const char *text, size_t bytes);
