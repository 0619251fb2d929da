#include "lib/layout/hint.h"

#include "lib/common/units.h"

#include <inttypes.h>
#include <string.h>
#include <sys/xattr.h>

int
sw_hint_format(const struct sw_hint *hint, char name[XATTR_NAME_MAX + 1])
{
    return sw_format(name, XATTR_NAME_MAX + 1,
                     SW_HINT_PREFIX " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s", hint->kind,
                     hint->group, hint->took_ns, sw_pattern_text(&hint->pattern).text);
}

int
sw_hint_parse(const char *name, struct sw_hint *hint)
{
    const char *rest = strncmp(name, SW_HINT_PREFIX, strlen(SW_HINT_PREFIX)) == 0
                           ? name + strlen(SW_HINT_PREFIX)
                           : NULL;

    rest = sw_parse_field(rest, SW_HINT_RUN_READ_PARTS, &hint->kind);
    rest = sw_parse_field(rest, INT64_MAX, &hint->group);
    rest = sw_parse_field(rest, SW_DAY_NS, &hint->took_ns);
    return rest && *rest == ' ' ? sw_pattern_parse(rest + 1, &hint->pattern) : -EINVAL;
}

int
sw_hint_send(int fd, const struct sw_hint *hint, char answer[SW_HINT_ANSWER_BYTES])
{
    char name[XATTR_NAME_MAX + 1];
    int rc = sw_hint_format(hint, name);

    memset(answer, 0, SW_HINT_ANSWER_BYTES);
    rc = rc < 0 ? rc : sw_check((int)fgetxattr(fd, name, answer, SW_HINT_ANSWER_BYTES - 1));
    return rc < 0 ? rc : answer[0] == '-' ? 0 : -EPROTO;
}
