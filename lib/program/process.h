/* Process set-up that the programs share. */
#ifndef SW_PROGRAM_PROCESS_H
#define SW_PROGRAM_PROCESS_H

#include <glib.h>
#include <stdbool.h>

#define SW_EXIT_USAGE 2

/* Holds the mutex until the end of the enclosing block. */
#define LOCK_SCOPE(mutex) G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(mutex)

/* Adds the words of a list that ends with NULL, or those that are given. */
void sw_add_word_list(GStrvBuilder *builder, const char *const *words);
#define sw_add_words(builder, ...)                                                                 \
    sw_add_word_list(builder, (const char *const[]){__VA_ARGS__, NULL})

/* Raises it to the hard limit: a walk holds a descriptor per level, and a daemon one per client. */
void sw_raise_file_limit(void);

/*
 * Logs to standard error, with the time or for the journal with a priority; ignores SIGPIPE; and
 * raises the limit on open files.
 */
void sw_become_daemon(void);

/* A daemon that admins start. */
struct sw_daemon {
    const char *name;
    const char *operand;        /* as --help shows it; NULL if it takes none */
    const char *wrong_operands; /* what to say if they are too few or too many */
    const char *summary;
    const GOptionEntry *options; /* besides --version and --help; may be NULL */
    bool (*serve)(const char *operand, GError **error);
};

/* Reads the command line, and serves until the daemon stops. Returns the exit status. */
int sw_daemon_main(const struct sw_daemon *program, int argc, char **argv);

/* A main loop that quits on SIGINT and SIGTERM. */
GMainLoop *sw_main_loop_new(void);

#endif
