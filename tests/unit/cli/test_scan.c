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

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_staging_command_is_understood),
        cmocka_unit_test(the_shell_is_followed_as_far_as_it_can_be_without_running),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
