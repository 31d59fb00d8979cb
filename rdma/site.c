#include "rdma/site.h"

#include "core/parse.h"
#include "core/text.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_FILES = 5, MAX_FILE_BYTES = 1 << 20, MAX_LINES = 512 };

/* To UCX, a transport's own spelling beats the general one. Our queue pairs are RC. */
#define UCX_SPELLINGS(name)                                                    \
    "UCX_RC_MLX5_" name, "UCX_RC_VERBS_" name, "UCX_RC_" name, "UCX_IB_" name, \
        "UCX_DC_MLX5_" name, "UCX_DC_" name
#define OPENIB "OMPI_MCA_btl_openib_"
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

struct reader {
    struct rdma_site *site;
    char *files[MAX_FILES];
    size_t file_count, line_count;
    struct {
        const char *name, *value;
    } lines[MAX_LINES];
    char value[CORE_TEXT_BYTES];
};

/* An INI file. Another key than a variable limits the rest of its section to some machines. */
static void read_file(struct reader *self, const char *folder)
{
    char path[PATH_MAX + 16], *rest;
    bool applies = true;

    if (!folder || !*folder)
        return;
    snprintf(path, sizeof path, "%s/ucx.conf", folder);
    if (core_text_read(path, MAX_FILE_BYTES, &rest) != CORE_OK)
        return;
    self->files[self->file_count++] = rest;
    for (char *line; self->line_count < MAX_LINES && (line = core_text_line(&rest));) {
        line[strcspn(line, ";#")] = '\0';
        line = core_parse_trim(line);

        char *value = line + strcspn(line, "=:");

        applies |= *line == '[';
        if (*line == '[' || !*value)
            continue;
        *value++ = '\0';
        applies &= strncmp(line, "CPU ", 4) != 0 && strncmp(line, "Product ", 8) != 0;
        if (applies) {
            self->lines[self->line_count].name = core_parse_trim(line);
            self->lines[self->line_count++].value = value;
        }
    }
}

static int find_ucx_folder(struct dl_phdr_info *library, size_t bytes, void *out_folder)
{
    const char *name = strstr(library->dlpi_name, "/libucs.so");

    (void)bytes;
    if (name)
        snprintf(out_folder, PATH_MAX, "%.*s/../etc/ucx", (int)(name - library->dlpi_name),
                 library->dlpi_name);
    return name != NULL;
}

/* In UCX's order: a later file wins. */
static void read_files(struct reader *self, const char *system_path)
{
    char installed[PATH_MAX] = "";
    const char *folders[MAX_FILES] = {system_path, installed, getenv("HOME"),
                                      getenv("UCX_CONFIG_DIR"), "."};

    dl_iterate_phdr(find_ucx_folder, installed);
    for (size_t i = 0; i < MAX_FILES; i++)
        read_file(self, folders[i]);
}

/* Less spaces and quotes, and valid until the next call. NULL if it is missing or empty. */
static const char *look_up(struct reader *self, const char *name)
{
    const char *given = getenv(name);

    for (size_t i = self->line_count; !given && i-- > 0;)
        if (strcmp(self->lines[i].name, name) == 0)
            given = self->lines[i].value;
    if (!given || strlen(given) >= sizeof self->value - 1)
        return NULL;
    snprintf(self->value, sizeof self->value, "%s", given);
    for (char *quote = self->value; (quote = strpbrk(quote, "\"'"));)
        *quote = ' ';
    given = core_parse_trim(self->value);
    return *given ? given : NULL;
}

static void note(struct rdma_site *site, const char *name, const char *value, const char *remark)
{
    size_t used = strlen(site->summary);

    snprintf(site->summary + used, sizeof site->summary - used, "%s%s=%.100s%s", used ? ", " : "",
             name, value, remark);
}

static int read_number(struct reader *self, int min, int max, const char *const *names)
{
    for (; *names; names++) {
        const char *value = look_up(self, *names);
        long long number;

        if (!value)
            continue;
        if (strcasecmp(value, "auto") == 0)
            break;

        bool is_valid = core_parse_int(value, &number) && number >= min && number <= max;

        note(self->site, *names, value, is_valid ? "" : " (ignored)");
        if (is_valid)
            return (int)number;
    }
    return -1;
}

static void read_devices(struct reader *self)
{
    static const struct {
        const char *name, *sign, *omission;
    } lists[] = {
        {"UCX_NET_DEVICES", "", "left out by UCX_NET_DEVICES"},
        {OPENIB "if_include", "", "left out by btl_openib_if_include"},
        {OPENIB "if_exclude", "^", "left out by btl_openib_if_exclude"},
    };
    struct rdma_site *site = self->site;

    for (size_t i = 0; i < CORE_LENGTH(lists) && !site->omission; i++) {
        const char *value = look_up(self, lists[i].name);

        if (value) {
            snprintf(site->devices, sizeof site->devices, "%s%.1022s", lists[i].sign, value);
            site->omission = lists[i].omission;
            note(site, lists[i].name, value, "");
        }
    }
}

static void read_ordering(struct reader *self)
{
    static const char name[] = "UCX_IB_PCI_RELAXED_ORDERING";
    const char *value = look_up(self, name);

    if (value && (core_parse_is_off(value) || strcasecmp(value, "n") == 0)) {
        self->site->forbids_relaxed_order = true;
        note(self->site, name, value, "");
    }
}

void rdma_site_read(const char *system_path, struct rdma_site *out_site)
{
    struct reader self = {.site = out_site};

    *out_site = (struct rdma_site){0};
    read_files(&self, system_path);
    read_devices(&self);
    out_site->sl = read_number(&self, 0, 15, NAMES(UCX_SPELLINGS("SL"), OPENIB "ib_service_level"));
    out_site->traffic_class = read_number(&self, 0, 255, NAMES(UCX_SPELLINGS("TRAFFIC_CLASS")));
    out_site->gid =
        read_number(&self, 0, 255, NAMES(UCX_SPELLINGS("GID_INDEX"), OPENIB "gid_index"));
    out_site->pkey = read_number(&self, 1, 0xffff, NAMES(UCX_SPELLINGS("PKEY"), OPENIB "pkey"));
    out_site->rails = read_number(&self, 1, INT_MAX, NAMES("UCX_MAX_RNDV_RAILS"));
    read_ordering(&self);
    while (self.file_count > 0)
        free(self.files[--self.file_count]);
}
