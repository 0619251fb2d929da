#include "cli/copy/sources.h"

#include "lib/recovery/source/uri.h"

#include <errno.h>
#include <glob.h>
#include <sys/stat.h>

bool
sources_is_pattern(const char *source)
{
    struct stat status;

    return !g_uri_peek_scheme(source) && strpbrk(source, "*?[") && lstat(source, &status) < 0;
}

/* A directory that cannot be listed may hold matches. */
static int
is_fatal(const char *path, int error)
{
    return error != ENOENT && error != ENOTDIR;
}

char **
sources_expand(const char *pattern, GError **error)
{
    g_autofree char *shown = sw_printable(pattern);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    glob_t found = {0};
    int rc = glob(pattern, 0, is_fatal, &found);
    bool expanded = rc == 0 || sw_fail(error,
                                       rc == GLOB_NOMATCH ? SOURCES_NO_MATCH "%s"
                                                          : "a directory in %s cannot be listed",
                                       shown);

    for (size_t i = 0; expanded && i < found.gl_pathc; i++) {
        g_autofree char *name = g_path_get_basename(found.gl_pathv[i]);
        g_autofree char *path = g_canonicalize_filename(found.gl_pathv[i], NULL);
        g_autofree char *twice = sw_printable(name);

        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        expanded = g_hash_table_add(names, g_steal_pointer(&name)) ||
                   sw_fail(error, "%s matches several named %s, which would replace each other",
                           shown, twice);
        g_strv_builder_add(paths, path);
    }
    globfree(&found);
    if (expanded && g_hash_table_size(names) == 0)
        expanded = sw_fail(error, SOURCES_NO_MATCH "%s", shown);
    return expanded ? g_strv_builder_end(paths) : NULL;
}

char *
sources_name(const char *source, GError **error)
{
    g_autofree char *uri = sw_uri_normalize(source, error);
    g_auto(sw_uri_t) parts = {0};

    if (!uri)
        return NULL;
    g_autofree char *name =
        sw_uri_split(uri, &parts) && !(*parts.host && g_str_has_suffix(parts.path, "/"))
            ? g_path_get_basename(parts.path)
            : g_strdup("/");
    if (!g_strv_contains((const char *[]){"/", ".", "..", NULL}, name))
        return g_steal_pointer(&name);
    sw_fail(error, "only a local directory can be copied as a tree: name a file");
    return NULL;
}
