#include "lib/program/process.h"

#include <glib-unix.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <syslog.h>
#include <unistd.h>

static void
write_log(const char *domain, GLogLevelFlags level, const char *message, gpointer unused)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%FT%T.%fZ");

    if (level & (G_LOG_LEVEL_INFO | G_LOG_LEVEL_DEBUG))
        return;
    if (g_log_writer_is_journald(STDERR_FILENO))
        (void)fprintf(stderr, "<%d>%s\n", level & G_LOG_LEVEL_MESSAGE ? LOG_INFO : LOG_WARNING,
                      message);
    else
        (void)fprintf(stderr, "%s %s%s\n", time,
                      level & G_LOG_LEVEL_MESSAGE ? "" : "warning: ", message);
}

void
sw_add_word_list(GStrvBuilder *builder, const char *const *words)
{
    for (; *words; words++)
        g_strv_builder_add(builder, *words);
}

void
sw_raise_file_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
}

void
sw_become_daemon(void)
{
    (void)setlocale(LC_CTYPE, "");
    (void)signal(SIGPIPE, SIG_IGN);
    g_log_set_default_handler(write_log, NULL);
    sw_raise_file_limit();
}

int
sw_daemon_main(const struct sw_daemon *program, int argc, char **argv)
{
    gboolean version = FALSE;
    const GOptionEntry common[] = {
        {"version", 0, 0, G_OPTION_ARG_NONE, &version, "Show the version", NULL}, {0}};
    g_autoptr(GOptionContext) context = g_option_context_new(program->operand);
    g_autoptr(GError) error = NULL;

    sw_become_daemon();
    g_option_context_set_summary(context, program->summary);
    if (program->options)
        g_option_context_add_main_entries(context, program->options, NULL);
    g_option_context_add_main_entries(context, common, NULL);
    if (!g_option_context_parse(context, &argc, &argv, &error) ||
        (!version && argc != 1 + !!program->operand)) {
        g_printerr("%s: %s. See --help\n", program->name,
                   error ? error->message : program->wrong_operands);
        return SW_EXIT_USAGE;
    }
    if (version) {
        g_print("%s " PACKAGE_VERSION "\n", program->name);
    } else if (!program->serve(program->operand ? argv[1] : NULL, &error)) {
        g_printerr("%s: %s\n", program->name, error->message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

static gboolean
on_stop(gpointer loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

GMainLoop *
sw_main_loop_new(void)
{
    GMainLoop *loop = g_main_loop_new(NULL, FALSE);

    g_unix_signal_add(SIGINT, on_stop, loop);
    g_unix_signal_add(SIGTERM, on_stop, loop);
    return loop;
}
