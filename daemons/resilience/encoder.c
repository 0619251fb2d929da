#include "daemons/resilience/encoder.h"

#include "lib/common/units.h"

#include <fcntl.h>

struct encoder encoder;

uint64_t
encoder_load_time(const char *link)
{
    SW_AUTO_FD directory_fd = sw_brick_open_state(encoder.brick);
    char text[32];
    uint64_t unix_ns;

    return sw_read_link(directory_fd, link, text, sizeof(text)) >= 0 && text[0] == '1' &&
                   sw_parse_field(text + 1, sw_unix_ns(), &unix_ns)
               ? unix_ns
               : 0;
}

void
encoder_store_time(const char *link, uint64_t unix_ns)
{
    SW_AUTO_FD directory_fd = sw_brick_open_state(encoder.brick);
    g_autofree char *text = g_strdup_printf("1 %" G_GUINT64_FORMAT, unix_ns);

    (void)(unix_ns ? sw_replace_link(directory_fd, link, text) : unlinkat(directory_fd, link, 0));
}

int
encoder_each_name(const char *directory, sw_name_visitor *visit, void *context)
{
    g_autofree char *path = g_build_filename(encoder.brick, directory, NULL);

    return sw_each_name(AT_FDCWD, path, visit, context);
}
