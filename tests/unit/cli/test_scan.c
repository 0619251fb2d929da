#include "cli/recovery/transfers.h"
#include "lib/common/io.h"
#include "tests/unit/unit.h"

#include <string.h>

/* Each case is a script, and a line for each transfer in it. A problem shows as "?". */
static void
check(const char *const cases[][2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GString) found = g_string_new(NULL);
        g_autoptr(GArray) transfers =
            transfers_find("f", cases[i][0], strlen(cases[i][0]),
                           (char *[]){"HOME=/h", "DW_JOB_STRIPED=/bb", NULL}, "/w", NULL);

        assert_non_null(transfers);
        for (guint j = 0; j < transfers->len; j++) {
            const struct transfer *transfer = &g_array_index(transfers, struct transfer, j);
            g_string_append_printf(found, "%s%u %s %s", j ? "\n" : "", transfer->line,
                                   transfer->problem ? "?" : transfer->uri,
                                   transfer->problem ? "?" : transfer->destination);
        }
        assert_string_equal(found->str, cases[i][1]);
    }
}

static void
each_staging_command_is_understood(void **state)
{
    static const char *const cases[][2] = {
        {"cp -p /s/a b", "1 file:///s/a /w/b"},
        {"cp /s/a /s/b /d", "1 file:///s/a /d/a\n1 file:///s/b /d/b"},
        {"cp -t /d -- -a", "1 file:///w/-a /d/-a"},
        {"cp -r /s/tree/. /d", "1 file:///s/tree /d"},
        {"scp -P 2222 -i key alice@host:data/a /d/", "1 sftp://alice@host:2222/~/data/a /d/a"},
        {"scp out host:/results", ""},
        {"rsync -av --exclude '*.o' -e ssh host:/s/a /d/a", "1 sftp://host/s/a /d/a"},
        {"rsync -a /s/tree/ /d", "1 file:///s/tree /d"},
        {"curl -fsSLo a --retry 3 https://h/x", "1 https://h/x /w/a"},
        {"curl -O --output-dir /d https://h/x", "1 https://h/x /d/x"},
        {"curl https://h/x 2>log >a", "1 https://h/x /w/a"},
        {"curl https://h/x | tar x", ""},
        {"curl -o a h/x -O h/y -o b --url h/z h/printed",
         "1 http://h/x /w/a\n1 http://h/y /w/y\n1 http://h/z /w/b"},
        {"curl --remote-name-all h/x h/y", "1 http://h/x /w/x\n1 http://h/y /w/y"},
        {"wget -q -P /d ftp://h/x", "1 ftp://h/x /d/x"},
        {"wget --output-document=a h/x", "1 http://h/x /w/a"},
        {"globus-url-copy -vb -p 4 gsiftp://h/x file:///d/", "1 gsiftp://h/x /d/x"},
        {"#DW stage_in source=/s/a destination=$DW_JOB_STRIPED/a type=file", "1 file:///s/a /bb/a"},
        {"#dw Stage_In Type=Directory Source=/s Destination=/bb/d", "1 file:///s /bb/d"},
        {"#DW stage_out source=/bb/a destination=/s/a type=file", ""},
        {"time srun -n 1 /bin/cp /s/a b", "1 file:///s/a /w/b"},
    };
    check(cases, SW_COUNT(cases));
}

static void
the_shell_is_followed_as_far_as_it_can_be_without_running(void **state)
{
    static const char *const cases[][2] = {
        {"export A=/s; B=\"$A/x y\"\ncd ~/run && cp \"${B}\" ${C:-in}",
         "2 file:///s/x%20y /h/run/in"},
        {"\xef\xbb\xbf#!/bin/sh\r\n\r\ncp /s/a \\\r\n  b\r\n", "3 file:///s/a /w/b"},
        {"# cp a b\necho cp a b\ncat <<END\ncp a b\nEND\ncp /s/a b # c", "6 file:///s/a /w/b"},
        {"if true; then cp '/s/$a' b; fi", "1 file:///s/$a /w/b"},
        {"cp /s/$(date) b\ncp /s/$UNSET b\ncp `ls` b", "1 ? ?\n2 ? ?\n3 ? ?"},
        {"f=a\nfor f in 1 2; do cp /s/$f b; done", "2 ? ?"},
        {"cd $1\ncp /s/a b\ncp /s/a /d/b", "2 ? ?\n3 file:///s/a /d/b"},
        {"curl -O https://alice:hush@h/x\nwget -i list\nscp 'h:*.dat' .", "1 ? ?\n2 ? ?\n3 ? ?"},
    };
    check(cases, SW_COUNT(cases));
}

static void
a_value_that_depends_on_the_run_is_never_guessed(void **state)
{
    static const char *const cases[][2] = {
        {"if x; then A=/s; else A=/t; fi\ncp $A/a b\nA=/u\ncp $A/a b", "2 ? ?\n4 file:///u/a /w/b"},
        {"A=/s\n[ -d /t ] && A=/t\ncp $A/a b", "3 ? ?"},
        {"A=/s\nx ||\n  A=/t\ncp $A/a b", "4 ? ?"},
        {"mkdir r && cd r || exit\ncp /s/a b", "2 file:///s/a /w/r/b"},
        {"builtin cd /d\ncp /s/a b", "2 file:///s/a /d/b"},
        {"(cd /d; x)\ncp /s/a b", "2 ? ?"},
        {"case $1 in a) cd /d;; esac\ncp /s/a b\ncd /e\ncp /s/a b", "2 ? ?\n4 file:///s/a /e/b"},
        {"f() { A=/t; }\nA=/s\nf\ncp $A/a b", "4 ? ?"},
        {"A=/s\nfunction f {\ncp $A/a /d/b\n}\nA=/t", "3 ? ?"},
        {"A=/s\nA=/t cp $A/a b\ncp $A/a b", "2 file:///s/a /w/b\n3 file:///s/a /w/b"},
        {"i=1; ((i++)); cp /s/$i b\nA=(x y); cp /s/$A b\nB=x; B+=y; cp /s/$B b",
         "1 ? ?\n2 ? ?\n3 ? ?"},
        {"A=/s; read -r x A; cp $A/a b", "1 ? ?"},
        {"F='/s/a /s/b'; cp $F d\ncp /s/{a,b} d\ncp ~bob/a d\ncp $FLAGS /s/a d",
         "1 ? ?\n2 ? ?\n3 ? ?\n4 ? ?"},
        {"cp /s/${SLURM_ARRAY_TASK_ID:-0} b", "1 ? ?"},
        {"cp /s/a b\necho 'x\ncp /s/b c", "1 file:///s/a /w/b\n2 ? ?"},
    };
    check(cases, SW_COUNT(cases));
}

static void
a_command_that_may_do_something_else_is_reported(void **state)
{
    static const char *const cases[][2] = {
        {"cp --parents /s/a /d/\nrsync -aR /s/a /d/\ncurl -r 0-9 -o a h/x", "1 ? ?\n2 ? ?\n3 ? ?"},
        {"wget -O a h/x h/y\ncurl h/x h/y >a\nwget 'h/x?v=1'", "1 ? ?\n2 ? ?\n3 ? ?"},
        {"srun ./app --mode cp a b\nsrun --chdir=/d cp a b", "1 ? ?\n2 ? ?"},
        {"curl -H \"Authorization: $(token)\" -o a h/x", "1 http://h/x /w/a"},
    };
    check(cases, SW_COUNT(cases));
}

static void
two_sources_for_one_name_are_both_contested(void **state)
{
    static const char script[] = "cp /s/a x; cp /s/a x; cp /s/b y; cp /s/c x";
    g_autoptr(GArray) transfers = transfers_find("f", script, strlen(script), NULL, "/w", NULL);

    assert_int_equal(transfers->len, 4);
    for (guint i = 0; i < transfers->len; i++)
        assert_int_equal(g_array_index(transfers, struct transfer, i).is_contested, i != 2);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_staging_command_is_understood),
        cmocka_unit_test(the_shell_is_followed_as_far_as_it_can_be_without_running),
        cmocka_unit_test(a_value_that_depends_on_the_run_is_never_guessed),
        cmocka_unit_test(a_command_that_may_do_something_else_is_reported),
        cmocka_unit_test(two_sources_for_one_name_are_both_contested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
