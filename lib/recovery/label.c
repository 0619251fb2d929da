#include "lib/recovery/label.h"

#include "lib/common/hex.h"
#include "lib/common/io.h"
#include "lib/common/units.h"

#include <inttypes.h>
#include <string.h>

#define KEY_DIGITS ((size_t)2 * SW_KEY_BYTES)

int
sw_label_parse(const char *text, struct sw_label *label)
{
    *label = (struct sw_label){0};
    text = text[0] == '1' ? text + 1 : NULL;
    text = sw_parse_field(text, UINT32_MAX, &label->epoch);
    text = sw_parse_field(text, UINT32_MAX, &label->bricks);
    text = sw_parse_field(text, 1, &label->pending);
    text = sw_parse_field(text, SW_DAY_NS, &label->patience_ns);
    text = sw_parse_field(text, UINT16_MAX, &label->port);
    if (!text || *text++ != ' ' || sw_unhex(text, KEY_DIGITS, &label->key, SW_KEY_BYTES) < 0 ||
        text[KEY_DIGITS] != ' ' ||
        sw_format(label->host, sizeof(label->host), "%s", text + KEY_DIGITS + 1) < 0)
        return -EPROTO;
    return 0;
}

void
sw_label_format(const struct sw_label *label, char text[SW_LABEL_TEXT_SIZE])
{
    char key[KEY_DIGITS + 1];

    sw_hex(&label->key, SW_KEY_BYTES, key);
    (void)sw_format(text, SW_LABEL_TEXT_SIZE,
                    "1 %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s %s",
                    label->epoch, label->bricks, label->pending, label->patience_ns, label->port,
                    key, label->host);
}

void
sw_health_add(struct sw_health *health, const struct sw_label *label)
{
    struct sw_label *latest = &health->label;

    if (health->labelled++ == 0) {
        *latest = *label;
        return;
    }
    health->outdated += memcmp(latest, label, sizeof(*label)) != 0;
    /* Labels differ after an interrupted update. The one that reports more loss wins. */
    int order = sw_order(label->epoch, latest->epoch);
    order = order ? order : sw_order(label->pending, latest->pending);
    order = order ? order : sw_order(label->bricks, latest->bricks);
    if (order > 0)
        *latest = *label;
}

bool
sw_health_revise(struct sw_health *health)
{
    struct sw_label *label = &health->label;
    bool lost = health->labelled < label->bricks;

    if (health->down > 0 || health->labelled == 0)
        return false;
    /* A brick that was added has no label either, but then the count of labels has not fallen. */
    bool revised = lost || health->outdated > 0 || label->bricks != health->bricks ||
                   health->labelled < health->bricks;
    label->epoch += lost;
    label->pending |= lost;
    label->bricks = health->bricks;
    return revised;
}
