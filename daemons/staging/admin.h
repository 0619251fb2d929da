/* Requests about variables, and about the service as a whole. */
#ifndef SW_DAEMONS_STAGING_ADMIN_H
#define SW_DAEMONS_STAGING_ADMIN_H

#include "daemons/staging/session.h"

call_handler admin_list;
call_handler admin_delete;
call_handler admin_retain;
call_handler admin_protect;
call_handler admin_status;
call_handler admin_backup;
call_handler admin_restore;

json_t *admin_describe_node(void);

#endif
