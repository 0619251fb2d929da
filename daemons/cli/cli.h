/* The commands of `spillway`, and what main.c hands them. */
#ifndef SW_CLI_H
#define SW_CLI_H

#include "lib/admin/rpc.h"

struct invocation {
    struct sw_config config;
    char **arguments; /* what is left after the options; never NULL */
    char *volume;     /* --volume, or NULL */
    char *pfs;
    gboolean json;
    gboolean yes;
    bool misused; /* set by a command whose error is one of usage */
};

/* Each prints its result, or returns false with a message that says what to do next. */
typedef bool command_function(struct invocation *call, GError **error);

command_function command_enable;
command_function command_disable;
command_function command_status;
command_function command_doctor;
command_function command_where;
command_function command_drain;
command_function command_evict;
command_function command_recall;
command_function command_release;
command_function command_throttle;

/* Prints a result for --json: one object on one line. Takes the reference. */
void print_json(json_t *result);

/* Prints the formatted text, or for --json the object. Takes the reference. */
void print_result(const struct invocation *call, json_t *result, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

#endif
