#include "lib/layout/mpiio_hint.h"

#include "lib/common/io.h"
#include "lib/common/units.h"

#include <inttypes.h>
#include <string.h>

int
sw_note_format(const struct sw_note *note, char name[XATTR_NAME_MAX + 1])
{
    return sw_format(name, XATTR_NAME_MAX + 1,
                     SW_NOTE_PREFIX " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s", note->kind,
                     note->group, note->took_ns, sw_pattern_text(&note->pattern).text);
}

int
sw_note_parse(const char *name, struct sw_note *note)
{
    const char *rest = strncmp(name, SW_NOTE_PREFIX, strlen(SW_NOTE_PREFIX)) == 0
                           ? name + strlen(SW_NOTE_PREFIX)
                           : NULL;

    rest = sw_parse_field(rest, SW_NOTE_PARTS_FAILED, &note->kind);
    rest = sw_parse_field(rest, INT64_MAX, &note->group);
    rest = sw_parse_field(rest, SW_DAY_NS, &note->took_ns);
    return rest && *rest == ' ' ? sw_pattern_parse(rest + 1, &note->pattern) : -EINVAL;
}
