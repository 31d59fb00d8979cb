#include "rdma/rival.h"

#include "core/text.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLINGSHOT_GBITS = 200 }; /* of the slowest card that has this driver */

#define FLAW(fabric) \
    "no faster than the MPI's " fabric ", so used only if PGSHIM_RDMA_DEVICE names it"

/* Adds up `gbits_of` for the paths that match. */
static int sum(const char *folder, const char *pattern, const char *driver,
               int (*gbits_of)(const char *path, const char *driver))
{
    char path[PATH_MAX];
    glob_t found = {0};
    int gbits = 0;

    snprintf(path, sizeof path, "%s/%s", folder, pattern);
    if (glob(path, GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            gbits += gbits_of(found.gl_pathv[i], driver);
    globfree(&found);
    return gbits;
}

/* By its driver: udev may have renamed the device, and libibverbs may lack its provider. */
static int verbs_port_gbits(const char *path, const char *driver)
{
    if (!strstr(core_text_peek("%s/../../device/uevent", path).text, driver) ||
        !strstr(core_text_peek("%s/state", path).text, "ACTIVE"))
        return 0;
    return (int)strtol(core_text_peek("%s/rate", path).text, NULL, 10);
}

/* -1 if it is down. */
static int interface_gbits(const char *path, const char *driver)
{
    long mbits = strtol(core_text_peek("%s/speed", path).text, NULL, 10);

    (void)driver;
    if (strcmp(core_text_peek("%s/operstate", path).text, "down") == 0)
        return -1;
    return mbits > 0 ? (int)(mbits / 1000) : 0;
}

/* A container may see the card without its Ethernet interface. */
static int slingshot_gbits(const char *path, const char *driver)
{
    int gbits = sum(path, "device/net/*", driver, interface_gbits);

    return gbits < 0 ? 0 : gbits > 0 ? gbits : SLINGSHOT_GBITS;
}

struct rdma_rival rdma_rival_find(const char *classes_path)
{
    static const char verbs_ports[] = "infiniband/*/ports/*";
    const struct rdma_rival rivals[] = {
        {sum(classes_path, verbs_ports, "DRIVER=hfi", verbs_port_gbits), FLAW("Omni-Path")},
        {sum(classes_path, verbs_ports, "DRIVER=ib_qib", verbs_port_gbits), FLAW("TrueScale")},
        {sum(classes_path, verbs_ports, "DRIVER=efa", verbs_port_gbits), FLAW("EFA")},
        {sum(classes_path, "cxi/cxi*", NULL, slingshot_gbits), FLAW("Slingshot")},
    };
    struct rdma_rival best = {0};

    for (size_t i = 0; i < CORE_LENGTH(rivals); i++)
        if (rivals[i].gbits > best.gbits)
            best = rivals[i];
    return best;
}
