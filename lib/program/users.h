/* Users' names. */
#ifndef SW_PROGRAM_USERS_H
#define SW_PROGRAM_USERS_H

#include <stdint.h>

/* Printable; or the number, if this host does not know it. The caller frees it. */
char *sw_user_name(uint32_t uid);

#endif
