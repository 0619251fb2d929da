#include "lib/layout/mpiio_hint.h"

#include "lib/common/io.h"
#include "lib/common/units.h"

#include <inttypes.h>
#include <string.h>

int
sw_mpiio_hint_format(const struct sw_mpiio_hint *hint, char name[XATTR_NAME_MAX + 1])
{
    return sw_format(name, XATTR_NAME_MAX + 1,
                     SW_HINT_PREFIX " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s", hint->kind,
                     hint->group, hint->took_ns, sw_pattern_text(&hint->pattern).text);
}

int
sw_mpiio_hint_parse(const char *name, struct sw_mpiio_hint *hint)
{
    const char *rest = strncmp(name, SW_HINT_PREFIX, strlen(SW_HINT_PREFIX)) == 0
                           ? name + strlen(SW_HINT_PREFIX)
                           : NULL;

    rest = sw_parse_field(rest, SW_HINT_PARTS_FAILED, &hint->kind);
    rest = sw_parse_field(rest, INT64_MAX, &hint->group);
    rest = sw_parse_field(rest, SW_DAY_NS, &hint->took_ns);
    return rest && *rest == ' ' ? sw_pattern_parse(rest + 1, &hint->pattern) : -EINVAL;
}
