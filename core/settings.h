/* The settings of core/settings.def, read from the environment. See also core/site.h. */
#pragma once

#include "core/status.h"

/* In the order of PGSHIM_ENGINE's choices. */
enum core_engine_choice {
    CORE_CHOICE_AUTO,
    CORE_CHOICE_SHM,
    CORE_CHOICE_RDMA,
    CORE_CHOICE_TCP,
    CORE_CHOICE_NCCL,
    CORE_CHOICE_RCCL, /* a group gets CORE_CHOICE_NCCL in its place */
    CORE_CHOICE_MPI,
};

/* In the order of PGSHIM_GPU's choices. */
enum { CORE_GPU_AUTO, CORE_GPU_ON, CORE_GPU_OFF };

#define CORE_SIZE_UNSET SIZE_MAX
#define CORE_TEXT_BYTES 1024
#define CORE_PROGRAMS_BYTES 8192

enum core_setting_kind {
    CORE_SETTING_BOOL,
    CORE_SETTING_INT,
    CORE_SETTING_SIZE,
    CORE_SETTING_SECONDS,
    CORE_SETTING_CHOICE,
    CORE_SETTING_COLLECTIVES,
    CORE_SETTING_TEXT,
    CORE_SETTING_PROGRAMS,
};

#define CORE_FIELD_BOOL(field) bool field
#define CORE_FIELD_INT(field) int field
#define CORE_FIELD_SIZE(field) size_t field
#define CORE_FIELD_SECONDS(field) double field
#define CORE_FIELD_CHOICE(field) int field
#define CORE_FIELD_COLLECTIVES(field) unsigned field
#define CORE_FIELD_TEXT(field) char field[CORE_TEXT_BYTES]
#define CORE_FIELD_PROGRAMS(field) char field[CORE_PROGRAMS_BYTES]

struct core_settings {
#define SETTING(field, variable, kind, ...) CORE_FIELD_##kind(field);
#include "core/settings.def"
#undef SETTING
};

enum {
#define SETTING(field, ...) CORE_SETTING_INDEX_##field,
#include "core/settings.def"
#undef SETTING
    CORE_SETTING_COUNT
};

/* A field's row of the table. */
#define CORE_SETTING(field) (&core_setting_table[CORE_SETTING_INDEX_##field])

enum core_origin { CORE_FROM_DEFAULT, CORE_FROM_SITE, CORE_FROM_USER };

struct core_setting {
    const char *variable, *default_text, *help;
    enum core_setting_kind kind;
    bool shared;
    bool takes_off;  /* a word for it, as 0; a TEXT is then empty */
    bool takes_zero; /* below its range */
    bool is_users_own, is_deadline;
    double min, max;
    const char *const *choices;
    size_t offset_bytes, bytes; /* in struct core_settings */
};

extern struct core_settings core_settings CORE_HIDDEN;
extern const struct core_setting core_setting_table[];
extern const size_t core_setting_count;

/* Fills core_settings, while no other thread reads it. A malformed value leaves its default, and
 * fails with the variable and the accepted values. */
int core_settings_load(void);

/* The same, with a valid text or NULL for each setting, to take the place of its default. */
int core_settings_load_over(const char *const *site_texts);

/* As of the last load. */
enum core_origin core_setting_origin(const struct core_setting *setting);

/* Whether the environment gives it a value. */
bool core_setting_is_given(const struct core_setting *setting);

/* Fills the setting's field of `out`. Fails with the variable and the accepted values. */
int core_setting_parse(const struct core_setting *setting, const char *text,
                       struct core_settings *out);

/* Says what the setting accepts, as in "a size, such as 8192 or 8K". */
void core_setting_describe(const struct core_setting *setting, char *out_text, size_t bytes);

/* Equal for equal values, however they were spelled. */
uint64_t core_setting_digest(const struct core_setting *setting);

/* core/misspelt.c. Warns of each unknown PGSHIM_* variable, with the nearest known one. */
void core_settings_warn_unknown(void);

/* The variable that is most like `name`, which has fewer than 64 bytes. */
const char *core_settings_nearest(const char *name);

/* Whether a name of up to 63 bytes may have been meant for that PGSHIM_* one. */
bool core_settings_resembles(const char *name, const struct core_setting *setting);
