/* The settings of core/settings.def, read from the environment. */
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

enum core_setting_kind {
    CORE_SETTING_BOOL,
    CORE_SETTING_INT,
    CORE_SETTING_SIZE,
    CORE_SETTING_SECONDS,
    CORE_SETTING_CHOICE,
    CORE_SETTING_COLLECTIVES,
    CORE_SETTING_TEXT,
};

#define CORE_FIELD_BOOL(field) bool field
#define CORE_FIELD_INT(field) int field
#define CORE_FIELD_SIZE(field) size_t field
#define CORE_FIELD_SECONDS(field) double field
#define CORE_FIELD_CHOICE(field) int field
#define CORE_FIELD_COLLECTIVES(field) unsigned field
#define CORE_FIELD_TEXT(field) char field[CORE_TEXT_BYTES]

struct core_settings {
#define SETTING(field, variable, kind, ...) CORE_FIELD_##kind(field);
#include "core/settings.def"
#undef SETTING
};

struct core_setting {
    const char *variable, *default_text, *help;
    enum core_setting_kind kind;
    bool shared;
    bool takes_off;  /* a word for it, as 0; a TEXT is then empty */
    bool takes_zero; /* below its range */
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

/* Says what the setting accepts, as in "a size, such as 8192 or 8K". */
void core_setting_describe(const struct core_setting *setting, char *out_text, size_t bytes);

/* Equal for equal values, however they were spelled. */
uint64_t core_setting_digest(const struct core_setting *setting);

/* core/misspelt.c. Warns of each unknown PGSHIM_* variable, with the nearest known one. */
void core_settings_warn_unknown(void);
