#include "cli/cli.h"

#include <sys/stat.h>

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

struct sw_size_text
member_size_text(const json_t *object, const char *key)
{
    return sw_size_text(sw_json_count(object, key));
}
