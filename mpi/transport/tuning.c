#include "mpi/transport/tuning.h"

#include "core/format.h"
#include "core/parse.h"

#include <string.h>

#define SEPARATORS " \t\r\n,;\"'="

static const struct mpi_knob *find_knob(const char *variable,
                                        const struct mpi_transport **out_transport)
{
    for (size_t i = 0; i < mpi_transport_count * MPI_MOST_KNOBS; i++) {
        const struct mpi_transport *transport = &mpi_transports[i / MPI_MOST_KNOBS];
        const struct mpi_knob *knob = &transport->knobs[i % MPI_MOST_KNOBS];

        if (knob->variable && strcasecmp(knob->variable, variable) == 0) {
            *out_transport = transport;
            return knob;
        }
    }
    return NULL;
}

static int assign(struct mpi_tuning *tuning, const char *variable, const char *text)
{
    const struct mpi_transport *transport;
    const struct mpi_knob *knob = find_knob(variable, &transport);

    if (!knob)
        return core_fail(CORE_ERR_SETTING,
                         "\"%.60s\" is not a variable that pgshim may set; pgshim-routes(5) lists "
                         "them",
                         variable);
    if (tuning->transport && tuning->transport != transport)
        return core_fail(CORE_ERR_SETTING, "%s is of another transport than %s", knob->variable,
                         tuning->transport->knobs->variable);
    tuning->transport = transport;
    size_t *value = &tuning->values[knob - transport->knobs];

    if (*value)
        return core_fail(CORE_ERR_SETTING, "%s is there twice", knob->variable);
    if (!text || !core_parse_size(text, value) || *value < knob->min || *value > knob->max)
        return core_fail(CORE_ERR_SETTING, "%s takes %s to %s, and not \"%.40s\"", knob->variable,
                         core_size_word(knob->min).text, core_size_word(knob->max).text,
                         text ? text : "");
    return CORE_OK;
}

int mpi_tuning_parse(char *text, struct mpi_tuning *out_tuning)
{
    char *rest;

    *out_tuning = (struct mpi_tuning){0};
    for (char *variable = strtok_r(text, SEPARATORS, &rest); variable;
         variable = strtok_r(NULL, SEPARATORS, &rest))
        if (assign(out_tuning, variable, strtok_r(NULL, SEPARATORS, &rest)) != CORE_OK)
            return CORE_ERR_SETTING;

    const struct mpi_transport *transport = out_tuning->transport;

    if (!transport)
        return core_fail(CORE_ERR_SETTING, "there is no VARIABLE=VALUE");
    for (size_t i = 0; i < mpi_tuning_count(out_tuning); i++)
        if (!out_tuning->values[i])
            return core_fail(CORE_ERR_SETTING, "%s is missing; a transport's variables go together",
                             transport->knobs[i].variable);
    return transport->check ? transport->check(out_tuning->values) : CORE_OK;
}

struct mpi_tuning_text mpi_tuning_text(const struct mpi_tuning *tuning)
{
    struct mpi_tuning_text out = {""};

    for (size_t i = 0, at = 0; i < mpi_tuning_count(tuning); i++, at = strlen(out.text))
        snprintf(out.text + at, sizeof out.text - at, "%s%s=%s", i ? " " : "",
                 tuning->transport->knobs[i].variable, core_size_word(tuning->values[i]).text);
    return out;
}

size_t mpi_tuning_shm_bytes(const struct mpi_tuning *tuning)
{
    size_t bytes = 0;

    for (size_t i = 0; i < MPI_MOST_KNOBS; i++)
        bytes += tuning->values[i] * tuning->transport->knobs[i].shm_factor;
    return bytes;
}
