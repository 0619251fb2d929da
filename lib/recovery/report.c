#include "lib/recovery/report.h"

#include "lib/common/io.h"
#include "lib/common/units.h"

#include <inttypes.h>

int
sw_report_parse(const char *text, struct sw_report *report)
{
    uint64_t done = 0;

    *report = (struct sw_report){0};
    text = text[0] == '1' ? text + 1 : NULL;
    text = sw_parse_field(text, UINT64_MAX, &report->id);
    text = sw_parse_field(text, 1, &done);
    text = text && *text == ' ' ? sw_gfid_parse(text + 1, &report->file) : NULL;
    report->done = done;
    if (!text || (*text && (*text != ' ' || sw_dentry_parse(text + 1, &report->dentry) < 0)))
        return -EPROTO;
    return 0;
}

void
sw_report_format(const struct sw_report *report, char text[SW_REPORT_TEXT_SIZE])
{
    char dentry[SW_DENTRY_TEXT_SIZE] = "";

    if (report->dentry.name[0])
        sw_dentry_format(&report->dentry, dentry);
    (void)sw_format(text, SW_REPORT_TEXT_SIZE, "1 %" PRIu64 " %d %s%s%s", report->id, report->done,
                    sw_gfid_text(report->file).text, *dentry ? " " : "", dentry);
}
