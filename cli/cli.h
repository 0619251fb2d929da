/* The commands of `spillway`, and the parsed command line that each is given. */
#ifndef SW_CLI_CLI_H
#define SW_CLI_CLI_H

#include "lib/common/units.h"
#include "lib/program/rpc.h"

#define MAX_OPTIONS 32

/* A command's option. A flag has "" for its argument. Tables end with a NULL argument. */
struct option_row {
    const char *argument;
    const char *help;
    struct sw_key key; /* with only a name, the value is left as it was typed */
};

struct invocation {
    struct sw_config config;
    char **arguments; /* what is left after the options; never NULL */
    char *volume;     /* --volume, or NULL */
    const struct option_row *options;
    char **values[MAX_OPTIONS];
    gboolean flags[MAX_OPTIONS];
    gboolean json;
    gboolean yes;
    bool is_relayed; /* it runs on a server, for a caller on some client */
    uint32_t user;   /* that caller, to whose files it is confined; or 0 */
    bool misused;    /* set by a command whose error is one of usage */
};

/* Each prints its result, or returns false with a message that says what to do next. */
typedef bool command_function(struct invocation *call, GError **error);

command_function command_enable;
command_function command_disable;
command_function command_restart;
command_function command_status;
command_function command_doctor;
command_function command_top;
command_function command_why;
command_function command_usage;
command_function command_undrained;
command_function command_relay;
command_function command_metrics;
command_function command_report;
command_function command_config_check;
command_function command_slurm_check;
command_function command_slurm_pool;
command_function command_slurm_step;
command_function command_slurm_node;
command_function command_resume;
command_function command_where;
command_function command_drain;
command_function command_evict;
command_function command_recall;
command_function command_refresh;
command_function command_release;
command_function command_fsck;
command_function command_restore;
command_function command_exempt;
command_function command_throttle;
command_function command_calibrate;
command_function command_plan;
command_function command_simulate;
command_function command_job_add;
command_function command_job_list;
command_function command_job_remove;
command_function command_job_fail;
command_function command_pin;
command_function command_unpin;
command_function command_prefetch;
command_function command_stage_in;
command_function command_stage_out;
command_function command_source_set;
command_function command_source_show;
command_function command_source_scan;
command_function command_recover;
command_function command_protect;
command_function command_salvage;
command_function command_scrub;
command_function command_layout_show;
command_function command_layout_advise;
command_function command_layout_build;
command_function command_layout_drop;
command_function command_staging_ls;
command_function command_staging_put;
command_function command_staging_get;
command_function command_staging_rm;
command_function command_staging_set;
command_function command_staging_persist;
command_function command_staging_status;
command_function command_staging_backup;
command_function command_staging_restore;

extern const struct option_row top_options[];
extern const struct option_row metrics_options[];
extern const struct option_row report_options[];
extern const struct option_row drain_options[];
extern const struct option_row restart_options[];
extern const struct option_row prefetch_options[];
extern const struct option_row slurm_check_options[];
extern const struct option_row fsck_options[];
extern const struct option_row exempt_options[];
extern const struct option_row plan_options[];
extern const struct option_row stage_in_options[];
extern const struct option_row stage_out_options[];
extern const struct option_row source_set_options[];
extern const struct option_row source_scan_options[];
extern const struct option_row recover_options[];
extern const struct option_row protect_options[];
extern const struct option_row salvage_options[];
extern const struct option_row staging_put_options[];
extern const struct option_row staging_get_options[];
extern const struct option_row staging_set_options[];
extern const struct option_row job_add_options[];
extern const struct option_row job_name_options[];

/* An option's last value, or all of them; or NULL. */
const char *option_text(const struct invocation *call, const char *name);
char **option_list(const struct invocation *call, const char *name);
bool option_flag(const struct invocation *call, const char *name);

/* Parses the options that were given into the structure that their table describes. */
bool read_options(const struct invocation *call, void *settings, GError **error);

/* Checks for root and loads the configuration. main.c does it unless a command is FOR_USERS. */
bool require_admin(struct invocation *call, GError **error);

/* Prints a result for --json: one object on one line. Takes the reference. */
void print_json(json_t *result);

/* Prints a document; or with --output, replaces that file in one step. */
bool print_document(const struct invocation *call, const GString *text, GError **error);

/* Prints the formatted text, or for --json the object. Takes the reference. */
void print_result(const struct invocation *call, json_t *result, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Shows a line now and then, on standard error. NULL says that the work has ended. */
void print_progress(const struct invocation *call, const char *text);

/* Prints a line of a relayed command's output. Takes the reference. */
void print_relayed(const char *key, json_t *value);

/* A member that is a number of bytes, as in "1.5 GiB". */
struct sw_size_text member_size_text(const json_t *object, const char *key);

#endif
