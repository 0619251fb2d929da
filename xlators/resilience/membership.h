/* What this brick tells the others of itself, and the encoding token that it may keep for its set.
 */
#ifndef SW_XLATORS_RESILIENCE_MEMBERSHIP_H
#define SW_XLATORS_RESILIENCE_MEMBERSHIP_H

#include "xlators/resilience/resilience.h"

struct res_company *res_company_create(void);

/* Each returns the message's error. */
int res_hello(struct resilience *res, struct sw_message *message);
int res_token(struct resilience *res, const struct sw_message *message);

#endif
