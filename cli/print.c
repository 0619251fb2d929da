#include "cli/cli.h"

#include "lib/common/io.h"

#include <sys/stat.h>
#include <unistd.h>

#define TERMINAL_PROGRESS_NS (SW_SECOND_NS / 2)
#define LOG_PROGRESS_NS (5 * SW_SECOND_NS)

void
print_json(json_t *result)
{
    g_autofree char *text = json_dumps(result, 0);

    g_print("%s\n", text);
    json_decref(result);
}

void
print_result(const struct invocation *call, json_t *result, const char *format, ...)
{
    va_list arguments;

    if (call->json) {
        print_json(result);
        return;
    }
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_print("%s\n", text);
    json_decref(result);
}

bool
print_document(const struct invocation *call, const GString *text, GError **error)
{
    const char *path = option_text(call, "output");
    g_autofree char *shown = sw_printable(path ? path : "");
    struct stat status;

    /* A new file is renamed into place, which would replace a device or a link. */
    if (path && lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return sw_fail(error, "%s is not a regular file: leave --output out, and redirect", shown);
    if (path && !g_file_set_contents(path, text->str, (gssize)text->len, error))
        return false;
    if (path && call->json)
        print_json(json_pack("{ss}", "output", shown));
    else if (!path)
        print_result(call, json_pack("{ss}", "text", text->str), "%s", text->str);
    return true;
}

void
print_relayed(const char *key, json_t *value)
{
    g_autoptr(json_t) line = json_pack("{so}", key, value);
    g_autofree char *text = json_dumps(line, JSON_COMPACT | JSON_ENSURE_ASCII);

    g_print("%s\n", text);
}

void
print_progress(const struct invocation *call, const char *text)
{
    static uint64_t due_ns; /* 0 until the work begins */
    bool is_terminal = isatty(STDERR_FILENO) && !call->is_relayed;
    bool is_due = text && due_ns && sw_now_ns() >= due_ns;

    if (!text || !due_ns || is_due)
        due_ns = !text ? 0
                       : sw_now_ns() + (is_terminal || call->is_relayed ? TERMINAL_PROGRESS_NS
                                                                        : LOG_PROGRESS_NS);
    if (is_due && call->is_relayed)
        print_relayed("progress", json_string(text));
    else if (is_due && (is_terminal || !call->json))
        g_printerr("%s%s", text, is_terminal ? "\033[K\r" : "\n");
    else if (!text && is_terminal)
        g_printerr("\033[K");
}

struct sw_size_text
member_size_text(const json_t *object, const char *key)
{
    return sw_size_text(sw_json_count(object, key));
}
