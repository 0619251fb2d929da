/* Prints etc/spillway.conf or docs/reference/settings.md, from the table in config.c. */
#include "lib/program/config.h"
#include "lib/program/process.h"

#define INTRODUCTION                                                                               \
    "Each host has one file. `spillway config check` checks it. spillwayd reads it again on "      \
    "SIGHUP; spillway-recoverd and spillway-staged read it only as they start. Sizes are binary: " \
    "200M, 200MB and 200MiB are the same."

static void
print_replaced(const char *text, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    g_autofree char *result = g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);

    g_print("%s", result);
}

static void
print_comment(const char *text)
{
    print_replaced(text, "(.{1,98})(?: |$)", "# \\1\\n");
}

/* packaging/conf-to-man.sed makes the manual page from this. */
static void
print_conf(void)
{
    print_comment("Spillway's settings, with their defaults. " INTRODUCTION);
    for (const struct sw_key *key = sw_config_keys; key->name; key++) {
        if (key->section)
            g_print("\n# --- %s ---\n", key->section);
        g_print("\n");
        print_comment(key->help);
        g_print("%s%s =%s%s\n", strcmp(key->name, "version") == 0 ? "" : "#", key->name,
                *key->preset ? " " : "", key->preset);
    }
}

static void
print_reference(void)
{
    g_print(
        "<!-- Made from lib/program/config.c by `scripts/build release update-settings`. -->\n"
        "# Settings\n\nThese are the keys of `/etc/spillway/spillway.conf`, or of the file that "
        "`$SPILLWAY_CONFIG` names.\n" INTRODUCTION "\n");
    for (const struct sw_key *key = sw_config_keys; key->name; key++) {
        if (key->section)
            g_print("\n## %s\n", key->section);
        if (key->section || key == sw_config_keys)
            g_print("\n| Key | Default | Values | Meaning |\n|---|---|---|---|\n");
        g_print("| `%s` | %s | %s | ", key->name, *key->preset ? key->preset : "empty",
                key->expected);
        print_replaced(key->help, "docs/(guide/(\\w+\\.md))", "[\\2](../\\1)");
        g_print(" |\n");
    }
}

int
main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "conf") == 0) {
        print_conf();
    } else if (argc == 2 && strcmp(argv[1], "reference") == 0) {
        print_reference();
    } else {
        g_printerr("Usage: %s conf|reference\n", argv[0]);
        return SW_EXIT_USAGE;
    }
    return EXIT_SUCCESS;
}
