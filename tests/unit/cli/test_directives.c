#include "cli/slurm/directives.h"
#include "lib/common/io.h"
#include "tests/unit/unit.h"

#include <string.h>

#define JOBDW "#DW jobdw capacity=1GiB\n"

/* A script's capacities, variables, copies and job options; or the error. */
static char *
outline(const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(directives_t) all = directives_parse("f", text, strlen(text), &error);
    if (!all)
        return g_strdup(error->message);

    GString *found = g_string_new(NULL);
    g_string_printf(found, "%" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT, all->capacity_bytes,
                    all->capacity_bytes_per_node);
    for (guint i = 0; i < all->spaces->len; i++)
        g_string_append_printf(found, " %s", g_array_index(all->spaces, struct space, i).variable);
    for (guint i = 0; i < all->copies->len; i++) {
        const struct copy *copy = &g_array_index(all->copies, struct copy, i);
        g_string_append_printf(found, " %s>%s", copy->source,
                               copy->destination ? copy->destination : "");
    }
    for (guint i = 0; i < all->job_options->len; i++)
        g_string_append_printf(found, " %s", (char *)all->job_options->pdata[i]);
    if (all->notes->len > 0)
        g_string_append_printf(found, " (%u noted)", all->notes->len);
    return g_string_free(found, FALSE);
}

static void
check(const char *const cases[][2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *found = outline(cases[i][0]);
        assert_string_equal(found, cases[i][1]);
    }
}

static void
both_dialects_are_understood(void **state)
{
    static const char *const cases[][2] = {
        {"#!/bin/sh\ntrue\n" JOBDW, "f:3: a directive must come before the script's first command"},
        {"#DW jobdw type=scratch capacity=3.5TB access_mode=striped",
         "3500000000000 0 DW_JOB_STRIPED"},
        {"#DW jobdw capacity='3.5 TB'", "3500000000000 0 DW_JOB_STRIPED"},
        {"#DW jobdw capacity=2K access_mode=striped(MFS=1G,MFC=9),private",
         "2048 0 DW_JOB_STRIPED DW_JOB_PRIVATE"},
        {"#DW jobdw type=cache capacity=1GB pfs=/p", "0 0 DW_JOB_STRIPED_CACHE"},
        {"#DW jobdw type=xfs capacity=1KiB name=my-x\n#DW copy_in source=/a "
         "destination=$DW_JOB_my-x/a",
         "0 1024 DW_JOB_my_x /a>$DW_JOB_my-x/a"},
        {"#BB create_persistent name=p capacity=1G\n#DW persistentdw name=p",
         "0 0 DW_PERSISTENT_p DW_PERSISTENT_STRIPED_p"},
        {"#DW stage_out type=file \\\n#DW source=${DW_JOB_STRIPED}a destination='/b c'\n" JOBDW,
         "1073741824 0 DW_JOB_STRIPED ${DW_JOB_STRIPED}a>/b c"},
        {"\xef\xbb\xbf#!/bin/sh\r\n\r\n#dw  JobDW\tCapacity=1kib  # ours\r\n",
         "1024 0 DW_JOB_STRIPED"},
    };

    check(cases, SW_COUNT(cases));
}

static void
mistakes_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"\n#DW jobwd capacity=1G", "f:2: there is no directive \"jobwd\"; the nearest is jobdw"},
        {"#DW jobdw capcity=1G", "f:1: there is no key \"capcity\"; the nearest is capacity"},
        {"#DW jobdw capacity = 1G",
         "f:1: expected KEY=VALUE, with no space, but found \"capacity\""},
        {"#DW jobdw capacity=big",
         "f:1: capacity is \"big\", but must be a size such as 100GiB or 3.5TB"},
        {"#DW jobdw type=scratch", "f:1: jobdw needs capacity="},
        {"#DW jobdw capacity=1G capacity=2G", "f:1: capacity is given twice"},
        {"#DW persistentdw name=../x",
         "f:1: name is \"../x\", but must be up to 63 letters, digits, - and _"},
        {JOBDW JOBDW, "f:2: an earlier directive has already defined DW_JOB_STRIPED"},
        {JOBDW "#DW stage_in source=/a destination=$DW_JOB_STRIPED/../b",
         "f:2: a path in $DW_JOB_STRIPED cannot have .."},
        {JOBDW "#DW stage_in source=/a destination=/b",
         "f:2: /b must begin with a variable such as $DW_JOB_STRIPED"},
        {"#DW jobdw capacity=1G access_mode=striped,private\n"
         "#DW stage_in source=/a destination=$DW_JOB_PRIVAT/a",
         "f:2: no directive defines $DW_JOB_PRIVAT, and the shell's variables are not known here; "
         "the nearest is $DW_JOB_PRIVATE"},
        {"#DW jobdw \\\ntrue", "f:1: it ends with \\, but no directive follows"},
    };

    check(cases, SW_COUNT(cases));
}

static void
each_key_has_its_verbs_and_its_bounds(void **state)
{
    static const char *const cases[][2] = {
        {"#DW jobdw capacity=1K pattern=c.{version} keep=2 pool=any",
         "1024 0 DW_JOB_STRIPED --keep=2 --pattern=striped.dw/c.{version}"},
        {"#DW jobdw capacity=1K keep=101",
         "f:1: keep is \"101\", but must be a number from 1 to 100, or all"},
        {"#DW jobdw capacity=1K type=file", "f:1: there is no type \"file\"; the nearest is cache"},
        {"#DW stage_in source=/a type=list", "0 0 /a>"},
        {"#DW copy_in source=/a type=list", "f:1: there is no key \"type\"; the nearest is job"},
        {"#DW copy_in destination=/a", "f:1: copy_in needs source="},
        {"#BB destroy_persistent name=p hurry", "0 0"},
        {"#BB destroy_persistent name",
         "f:1: expected KEY=VALUE, with no space, but found \"name\""},
    };

    check(cases, SW_COUNT(cases));
}

static void
a_pattern_is_relative_to_what_the_job_sees(void **state)
{
    static const char *const cases[][2] = {
        {"#DW jobdw capacity=1K pattern=a/c.{version}",
         "1024 0 DW_JOB_STRIPED --pattern=striped.dw/a/c.{version}"},
        {"#DW jobdw capacity=1K pattern=$DW_JOB_STRIPED/*/c.{version}",
         "1024 0 DW_JOB_STRIPED --pattern=striped.dw/*/c.{version}"},
        {"#DW jobdw capacity=1K access_mode=private pattern=c.{version}",
         "1024 0 DW_JOB_PRIVATE --pattern=node.*/private.dw/c.{version}"},
        {"#DW jobdw capacity=1K pattern=striped.dw/c.{version}",
         "1024 0 DW_JOB_STRIPED --pattern=striped.dw/c.{version} (1 noted)"},
    };

    check(cases, SW_COUNT(cases));
}

static void
what_has_no_effect_is_noted(void **state)
{
    static const char *const cases[][2] = {
        {"#DW swap 10GiB\n#DW container name=c anything", "0 0 (2 noted)"},
        {"#DW jobdw capacity=1K sync_on_close=yes pool=any", "1024 0 DW_JOB_STRIPED (1 noted)"},
    };

    check(cases, SW_COUNT(cases));
}

static void
too_many_directives_are_refused(void **state)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (int i = 0; i <= DIRECTIVES_MAX_COUNT; i++)
        g_string_append(text, "#BB destroy_persistent name=a\n");
    g_autofree char *found = outline(text->str);
    assert_string_equal(found, "f:257: the limits are 256 directives, of 8192 bytes each");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_dialects_are_understood),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(each_key_has_its_verbs_and_its_bounds),
        cmocka_unit_test(a_pattern_is_relative_to_what_the_job_sees),
        cmocka_unit_test(what_has_no_effect_is_noted),
        cmocka_unit_test(too_many_directives_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
