/*
 * The site's file in a job. Whether the job may start is judged on the environment alone. What the
 * file adds holds only where all ranks come out alike, and else they go back to the environment's
 * values, on which they agree. Free of mpi.h.
 */
#pragma once

#include "shim/start/fact.h"

enum { SHIM_SITE_FACTS = 4 };

/* Loads the settings with the file's, which is read once. It says nothing of any mistake. */
void shim_site_load(void);

/* Before the handshake, where the environment is valid: loads the file and its route table. */
void shim_site_bring(struct shim_fact *out_facts);

/* After it, with all ranks' facts. The first rank warns of what is wrong, in one line. */
void shim_site_settle(const struct shim_fact *facts, bool is_first_rank);

/* From then on: the engine is CORE_CHOICE_MPI since some rank's program is left out. */
bool shim_site_leaves_out(void);

/* It is so for that reason or as the file says it, and the user needs no advice on speed. */
bool shim_site_keeps_stock(void);
