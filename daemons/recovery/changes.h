/* Acting on the reports that clients have stored. See lib/recovery/report.h. */
#ifndef SW_DAEMONS_RECOVERY_CHANGES_H
#define SW_DAEMONS_RECOVERY_CHANGES_H

/* Only the patrol calls these. */
void changes_tend(void);
void changes_stop(void);

#endif
