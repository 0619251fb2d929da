#include "lib/program/users.h"

#include "lib/program/error.h"

#include <pwd.h>

#define ENTRY_BYTES 16384

char *
sw_user_name(uint32_t uid)
{
    g_autofree char *buffer = g_malloc(ENTRY_BYTES);
    struct passwd *found = NULL;
    struct passwd entry;

    (void)getpwuid_r(uid, &entry, buffer, ENTRY_BYTES, &found);
    return found ? sw_printable(found->pw_name) : g_strdup_printf("%u", uid);
}
