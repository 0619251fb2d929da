#include "lib/recovery/label.h"

#include "lib/common/hex.h"
#include "lib/common/io.h"
#include "lib/common/units.h"

#include <inttypes.h>
#include <string.h>

#define KEY_DIGITS ((size_t)2 * SW_KEY_BYTES)

int
sw_label_parse(const char *text, struct sw_label *stamp)
{
    *stamp = (struct sw_label){0};
    text = text[0] == '1' ? text + 1 : NULL;
    text = sw_parse_field(text, UINT32_MAX, &stamp->epoch);
    text = sw_parse_field(text, UINT32_MAX, &stamp->bricks);
    text = sw_parse_field(text, 1, &stamp->pending);
    text = sw_parse_field(text, SW_DAY_NS, &stamp->patience_ns);
    text = sw_parse_field(text, UINT16_MAX, &stamp->port);
    if (!text || *text++ != ' ' || sw_unhex(text, KEY_DIGITS, &stamp->key, SW_KEY_BYTES) < 0 ||
        text[KEY_DIGITS] != ' ' ||
        sw_format(stamp->host, sizeof(stamp->host), "%s", text + KEY_DIGITS + 1) < 0)
        return -EPROTO;
    return 0;
}

void
sw_label_format(const struct sw_label *stamp, char text[SW_STAMP_TEXT_SIZE])
{
    char key[KEY_DIGITS + 1];

    sw_hex(&stamp->key, SW_KEY_BYTES, key);
    (void)sw_format(text, SW_STAMP_TEXT_SIZE,
                    "1 %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s %s",
                    stamp->epoch, stamp->bricks, stamp->pending, stamp->patience_ns, stamp->port,
                    key, stamp->host);
}

void
sw_census_add(struct sw_census *census, const struct sw_label *stamp)
{
    struct sw_label *latest = &census->stamp;

    if (!stamp)
        return;
    if (census->stamped++ == 0) {
        *latest = *stamp;
        return;
    }
    census->behind += memcmp(latest, stamp, sizeof(*stamp)) != 0;
    /* Where an update was cut short, the more careful stamp counts. */
    int order = sw_order(stamp->epoch, latest->epoch);
    order = order ? order : sw_order(stamp->pending, latest->pending);
    order = order ? order : sw_order(stamp->bricks, latest->bricks);
    if (order > 0)
        *latest = *stamp;
}

bool
sw_census_revise(struct sw_census *census)
{
    struct sw_label *stamp = &census->stamp;
    bool lost = census->stamped < stamp->bricks;

    if (census->down > 0 || census->stamped == 0)
        return false;
    /* An added brick has no stamp either, but then none of the others is missing. */
    bool revised = lost || census->behind > 0 || stamp->bricks != census->bricks ||
                   census->stamped < census->bricks;
    stamp->epoch += lost;
    stamp->pending |= lost;
    stamp->bricks = census->bricks;
    return revised;
}
