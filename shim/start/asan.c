/*
 * AddressSanitizer stops a program unless its runtime is the first library, lest an earlier one
 * take `malloc` from it. We take nothing of the kind. Its check passes over libraries that have no
 * name, so we go without ours until it is done. That leaves the user's options alone: a default of
 * ours would hide the program's `__asan_default_options`, or be hidden by it.
 *
 * The check comes before any constructor. Only the resolver of an indirect function runs earlier,
 * while we are being relocated, and it can call nothing.
 */
#include <link.h>
#include <stddef.h>

extern void __asan_init(void) __attribute__((weak)); /* NOLINT: not our choice */

static struct link_map *us;
static char *name;

static void put_name_back(void)
{
    if (us)
        us->l_name = name;
}

static __attribute__((used,
                      no_sanitize("address", "thread", "undefined"))) void (*hide_name(void))(void)
{
    for (struct link_map *map = __asan_init ? _r_debug.r_map : NULL; map; map = map->l_next) {
        if (map->l_ld == _DYNAMIC) {
            us = map;
            name = map->l_name;
            map->l_name = "";
        }
    }
    return put_name_back;
}

void shim_asan_finish(void) __attribute__((ifunc("hide_name"), visibility("hidden")));

static __attribute__((constructor)) void finish(void)
{
    shim_asan_finish();
}
