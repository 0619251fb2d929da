#include "cli/slurm/pattern.h"

#include "cli/buffer/job_options.h"

/* As in striped.dw/restart.{version}, or with a * for the first name. */
static bool
begins_with_space(const struct directives *all, const char *pattern)
{
    g_autofree char *first = g_strndup(pattern, strcspn(pattern, "/"));
    g_autofree char *valid = g_utf8_make_valid(first, -1);

    for (const struct space *space = FIRST_SPACE(all); strchr(pattern, '/') && space->variable;
         space++) {
        if (space->kind == SPACE_PER_NODE
                ? strcmp(first, "*") == 0 || g_str_has_prefix(first, "node.")
                : space->kind == SPACE_SHARED && g_pattern_match_simple(valid, space->name))
            return true;
    }
    return false;
}

bool
pattern_add(struct directives *all, const struct space *first, const char *pattern, unsigned line,
            GError **error)
{
    const char *rest = pattern;
    const struct space *space =
        pattern[0] == '$' ? directives_find_space(all, pattern, &rest, error) : first;

    if (!space)
        return false;
    rest += pattern[0] == '$' ? strspn(rest, "/") : 0;
    if (!job_options_check("pattern", rest, error))
        return false;
    if (space->kind != SPACE_SHARED && space->kind != SPACE_PER_NODE) {
        directives_note(all, line,
                        "pattern has no effect on a cache or a persistent buffer; use `spillway "
                        "job add` there");
        return true;
    }

    bool is_whole = pattern[0] != '$' && begins_with_space(all, pattern);
    g_autofree char *whole = is_whole ? g_strdup(pattern)
                                      : g_strconcat(space->kind == SPACE_PER_NODE ? "node.*/" : "",
                                                    space->name, "/", rest, NULL);
    if (is_whole)
        directives_note(all, line,
                        "the pattern's first name stands for the job's directory itself; for a "
                        "subdirectory, begin with a variable such as $DW_JOB_STRIPED/");
    g_ptr_array_add(all->job_options, g_strconcat("--pattern=", whole, NULL));
    return job_options_check("pattern", whole, error);
}
