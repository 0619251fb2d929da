/* The thread that keeps the ledger and carries out the plans. */
#ifndef SW_DAEMONS_RESILIENCE_ENCODE_LOOP_H
#define SW_DAEMONS_RESILIENCE_ENCODE_LOOP_H

#include <glib.h>

gpointer labour_main(gpointer unused);

#endif
