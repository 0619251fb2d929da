#include "lib/common/units.h"

#include "lib/common/io.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNIT_MAX 16

struct unit {
    const char *spellings; /* each between two bars */
    uint64_t factor;
};

static const struct unit size_units[] = {
    {"||b|", 1},
    {"|k|kb|ki|kib|", SW_KIB},
    {"|m|mb|mi|mib|", SW_MIB},
    {"|g|gb|gi|gib|", SW_GIB},
    {"|t|tb|ti|tib|", SW_GIB * 1024},
    {"|p|pb|pi|pib|", SW_GIB * 1024 * 1024},
    {NULL, 0},
};

static const struct unit duration_units[] = {
    {"|ms|msec|", SW_MILLISECOND_NS},
    {"||s|sec|secs|second|seconds|", SW_SECOND_NS},
    {"|m|min|mins|minute|minutes|", 60 * SW_SECOND_NS},
    {"|h|hr|hrs|hour|hours|", 3600 * SW_SECOND_NS},
    {"|d|day|days|", SW_DAY_NS},
    {"|w|week|weeks|", 7 * SW_DAY_NS},
    {"|y|yr|yrs|year|years|", 365 * SW_DAY_NS},
    {NULL, 0},
};

static const struct unit percent_units[] = {{"||%|", 1}, {NULL, 0}};
static const struct unit no_units[] = {{"||", 1}, {NULL, 0}};

static uint64_t
unit_factor(const char *text, const struct unit *units, bool per_second)
{
    char word[UNIT_MAX + 3] = "|";
    size_t length = 1;

    for (; *text; text++) {
        if (isspace((unsigned char)*text))
            continue;
        if (length > UNIT_MAX || *text == '|')
            return 0;
        word[length++] = (char)tolower((unsigned char)*text);
    }
    if (per_second && length > 2 && strcmp(word + length - 2, "/s") == 0)
        length -= 2;
    word[length] = '|';
    word[length + 1] = '\0';
    while (units->spellings && !strstr(units->spellings, word))
        units++;
    return units->factor;
}

static int
parse(const char *text, const struct unit *units, bool per_second, uint64_t *result)
{
    __extension__ typedef unsigned __int128 wide;
    wide digits = 0;
    wide scale = 1;
    bool fraction = false;

    while (isspace((unsigned char)*text))
        text++;
    if (!isdigit((unsigned char)*text))
        return -EINVAL;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !fraction); text++) {
        if (*text == '.') {
            fraction = true;
            continue;
        }
        digits = digits * 10 + (unsigned)(*text - '0');
        scale *= fraction ? 10 : 1;
        if (digits > UINT64_MAX || scale > UINT64_MAX)
            return -ERANGE;
    }

    uint64_t factor = unit_factor(text, units, per_second);
    if (factor == 0 || (factor == 1 && digits % scale != 0))
        return -EINVAL;
    wide value = digits * factor / scale;
    if (value > INT64_MAX || (value == 0 && digits != 0))
        return -ERANGE;
    *result = (uint64_t)value;
    return 0;
}

int
sw_parse_size(const char *text, uint64_t *bytes)
{
    return parse(text, size_units, false, bytes);
}

int
sw_parse_rate(const char *text, uint64_t *bytes_per_second)
{
    return parse(text, size_units, true, bytes_per_second);
}

int
sw_parse_duration(const char *text, uint64_t *ns)
{
    return parse(text, duration_units, false, ns);
}

int
sw_parse_percent(const char *text, uint64_t *percent)
{
    return parse(text, percent_units, false, percent);
}

int
sw_parse_count(const char *text, uint64_t *count)
{
    return parse(text, no_units, false, count);
}

const char *
sw_parse_field(const char *text, uint64_t most, uint64_t *value)
{
    char *end;

    if (!text || text[0] != ' ' || !isdigit((unsigned char)text[1]))
        return NULL;
    *value = strtoull(text + 1, &end, 10);
    return *value <= most ? end : NULL;
}

struct sw_size_text
sw_size_text(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct sw_size_text result;
    double value = (double)bytes;
    size_t unit = 0;

    for (; value >= 1024; unit++)
        value /= 1024;
    (void)sw_format(result.text, sizeof(result.text), "%.*f %s", unit > 0, value, names[unit]);
    return result;
}

struct sw_size_text
sw_duration_text(double seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"y", 365 * 86400}, {"d", 86400}, {"h", 3600}, {"min", 60}, {"s", 1}};
    struct sw_size_text result;
    size_t unit = 0;

    while (unit + 1 < SW_COUNT(units) && seconds < 2 * units[unit].seconds)
        unit++;
    (void)sw_format(result.text, sizeof(result.text), "%.1f %s", seconds / units[unit].seconds,
                    units[unit].name);
    return result;
}
