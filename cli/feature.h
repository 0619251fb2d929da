/*
 * The features that a volume can have. enable, disable, status, doctor and calibrate work from
 * the table in feature_table.c. A feature is a row there, and its code in cli/NAME/feature.c.
 */
#ifndef SW_CLI_FEATURE_H
#define SW_CLI_FEATURE_H

#include "cli/checks.h"
#include "cli/cluster.h"

/* Each step is run for all the selected features, in the table's order, before the next step. */
enum feature_step {
    ENABLE_SET_UP,    /* the checks have passed; the planned options are set after this step */
    ENABLE_RESTARTED, /* only if the bricks were restarted to load translators */
    ENABLE_FINISH,
    ENABLE_FAILED, /* undoes what `plan` did outside the volume; cannot fail */

    DISABLE_CHECK, /* changes nothing */
    DISABLE_BEGIN,
    DISABLE_RESTORE_DATA, /* brings back to the bricks what stock Gluster could not read */
    DISABLE_FREEZE,       /* keeps it there; the translators are unloaded after this step */
    DISABLE_FAILED,       /* resumes work if they could not be unloaded; cannot fail */
    DISABLE_FINISH,
    DISABLE_CLEAN_UP, /* the volume no longer has the features, even if this fails */

    FEATURE_STEPS
};

/* An option of `spillway enable`. Giving one that takes a value selects its feature. */
struct feature_option {
    struct option_row row;
    const char *key; /* the volume option that it sets, or NULL if the feature reads it itself */
    char *(*normalize)(const char *text); /* to a form that a volfile takes; NULL if not valid */
    const char *expected;
};

/* A feature's code. Any member but `check` and the two for the status may be NULL. */
struct feature_ops {
    const struct feature_option *options; /* ends with a NULL argument */
    const struct option_row *disable_option;

    /* Plans the volume options that depend on the volume, or that were not given. */
    bool (*plan)(const struct invocation *call, struct volume *volume, GError **error);

    /* For enable, of the volume with its planned options; for doctor, of the volume as it is. */
    void (*check)(const struct invocation *call, const struct volume *volume, bool enabling,
                  json_t *problems);
    bool (*steps[FEATURE_STEPS])(const struct invocation *call, const struct volume *volume,
                                 GError **error);

    void (*add_status)(const struct invocation *call, const struct volume *volume, json_t *status);
    void (*print_status)(const json_t *part);

    /* Adds its measurements to the result, and a table of them to the text. */
    bool (*calibrate)(const struct invocation *call, const struct volume *volume, json_t *result,
                      GString *text, GError **error);
};

struct feature_translator {
    const char *option; /* user.xlator.NAME, which loads it */
    const char *above;  /* the value of that option: the brick's translator that it sits on */
    bool guarded;       /* it leaves holes, so spillway-guard stops a brick that lacks it */
};

struct feature {
    const char *name;   /* also its flag, and its member in JSON results */
    const char *noun;   /* "volume V has no ..." */
    const char *effect; /* "Volume V ..." */
    const char *enable_help;
    const char *disable_help;
    bool is_default; /* it has no flag, and its status is the top level of the volume's */
    unsigned needs;  /* of enum volume_need */

    /* It is enabled if its first translator is loaded, or without one, if its switch is "on". */
    struct feature_translator translators[3]; /* ends with a NULL option */
    const char *switch_option;

    const struct gluster_option *sets;     /* enable sets these, and doctor checks them */
    const struct gluster_option *excludes; /* the admin's choices: enable refuses to change them */
    const struct feature_ops *ops;
};

extern const struct feature features[]; /* ends with a NULL name */

typedef unsigned feature_set; /* a bit for each row */

#define FEATURE_BIT(feature) (1U << ((feature)-features))
#define FEATURES_ALL UINT_MAX

/* The set's first feature after `previous`, which is NULL at the start; NULL at the end. */
const struct feature *feature_next(feature_set set, const struct feature *previous);

feature_set features_enabled(const struct volume *volume);
feature_set features_on_bricks(feature_set set); /* those of the set that have translators */

/* The options of the two commands. */
const struct option_row *feature_enable_options(void);
const struct option_row *feature_disable_options(void);

/*
 * The features that the command line names. If it names none: for enable, the volume's features on
 * bricks, or else the default one; for disable, all that the volume has.
 */
feature_set features_named(const struct invocation *call);
feature_set features_to_enable(const struct invocation *call, const struct volume *volume);
feature_set features_to_disable(const struct invocation *call, const struct volume *volume,
                                GError **error); /* 0 if it names one that the volume lacks */

/* Whether the bricks lack a translator of the set. A running brick cannot load one. */
bool features_need_restart(feature_set set, const struct volume *volume);

/* Plans all the options that enabling the feature sets, but for those that load translators. */
bool feature_plan(const struct feature *feature, struct invocation *call, struct volume *volume,
                  GError **error);
void feature_check(const struct feature *feature, const struct invocation *call,
                   const struct volume *volume, bool enabling, json_t *problems);

/* Stops at the first feature that fails. */
bool features_run(feature_set set, enum feature_step step, const struct invocation *call,
                  const struct volume *volume, GError **error);

/* The object that `spillway status --json` prints, with a part from each enabled feature. */
json_t *features_status(const struct invocation *call, const struct volume *volume);

/* For a feature_option that is a time. */
char *feature_normalize_time(const char *text);
#define FEATURE_TIME_EXPECTED "a time from 1s to 10y"

#endif
