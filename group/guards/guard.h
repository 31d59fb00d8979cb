/* The way of a call on host buffers while a guard is on. */
#pragma once

#include "core/engine.h"

/* In place of an engine's offer. Takes a group's `guards`. */
core_run_fn group_guard_run;
