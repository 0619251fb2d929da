/* The coordinator's answers to the requests in lib/recovery/protocol.h. */
#ifndef SW_DAEMONS_RECOVERY_REQUESTS_H
#define SW_DAEMONS_RECOVERY_REQUESTS_H

#include "daemons/recovery/recoverd.h"

json_t *requests_answer(const json_t *request);

/* Users' questions, which are in reports.c. */
json_t *report_show(const json_t *request);
json_t *report_recover(const json_t *request);
json_t *report_status(const json_t *request);

#endif
