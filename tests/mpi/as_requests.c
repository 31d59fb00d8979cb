/*
 * A preload that turns each blocking collective into its non-blocking form and a wait, or with
 * TEST_FORM=persistent into that form. So any test of the blocking calls also tests those.
 * Arguments and handles are words, as in shim/names/name.h.
 */
#include "shim/rows.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef uintptr_t word;

int MPI_Info_create(word *), MPI_Info_free(word *);
int MPI_Start(word *), MPI_Wait(word *, void *), MPI_Request_free(word *);

static int is_persistent(void)
{
    const char *form = getenv("TEST_FORM");

    return form && strcmp(form, "persistent") == 0;
}

static int finish(int code, word *request, word *info)
{
    word status[8];

    if (*info)
        MPI_Info_free(info);
    if (code == 0 && is_persistent())
        code = MPI_Start(request);
    if (code != 0)
        return code;
    code = MPI_Wait(request, status);
    if (is_persistent())
        MPI_Request_free(request);
    return code;
}

#define PARAMETER(field) word field
#define FIRST(name, ...) name
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, describer, traits, nonblocking, \
                   mpix)                                                                       \
    int FIRST nonblocking(SHIM_EACH(PARAMETER, arguments), word *);                            \
    __attribute__((weak)) int c_name##_init(SHIM_EACH(PARAMETER, arguments), word, word *),    \
        FIRST mpix(SHIM_EACH(PARAMETER, arguments), word, word *);                             \
    int c_name(SHIM_EACH(PARAMETER, arguments))                                                \
    {                                                                                          \
        word request = 0, info = 0;                                                            \
                                                                                               \
        if (!is_persistent())                                                                  \
            return finish(FIRST nonblocking(SHIM_BARE arguments, &request), &request, &info);  \
        MPI_Info_create(&info);                                                                \
        return finish(                                                                         \
            (c_name##_init ? c_name##_init : FIRST mpix)(SHIM_BARE arguments, info, &request), \
            &request, &info);                                                                  \
    }
#include "core/collectives.def"
