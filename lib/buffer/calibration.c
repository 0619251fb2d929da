#include "lib/buffer/calibration.h"

#include "lib/common/io.h"
#include "lib/common/units.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define NAME "device"
#define TEXT_SIZE 96

int
sw_calibration_parse(const char *text, struct sw_device *device)
{
    struct sw_device found;

    if (strncmp(text, "1 ", 2) != 0)
        return -EPROTONOSUPPORT;
    text = sw_parse_field(text + 1, INT64_MAX, &found.write_max);
    text = sw_parse_field(text, INT64_MAX, &found.write_min);
    text = sw_parse_field(text, INT64_MAX, &found.demote_max);
    text = sw_parse_field(text, INT64_MAX, &found.demote_min);
    if (!text || *text || !sw_device_is_valid(&found))
        return -EBADMSG;
    *device = found;
    return 0;
}

int
sw_calibration_read(int directory_fd, struct sw_device *device)
{
    char text[TEXT_SIZE];
    int rc = sw_read_link(directory_fd, NAME, text, sizeof(text));

    return rc < 0 ? rc : sw_calibration_parse(text, device);
}

int
sw_calibration_write(int directory_fd, const struct sw_device *device)
{
    char text[TEXT_SIZE];
    int rc =
        sw_format(text, sizeof(text), "1 %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64,
                  device->write_max, device->write_min, device->demote_max, device->demote_min);

    rc = rc < 0 ? rc : sw_replace_link(directory_fd, NAME, text);
    return rc < 0 ? rc : sw_check(fsync(directory_fd));
}
