/*
 * Makes this server's secret, and has glusterd copy it to the others: at the start, whenever a peer
 * or a peer's secret appears, and every ten minutes for any peer that was out of reach.
 */
#ifndef SW_DAEMONS_SPILLWAYD_SECRET_SENDER_H
#define SW_DAEMONS_SPILLWAYD_SECRET_SENDER_H

#include <glib.h>

/* A thread's main function. Ends when the daemon stops. */
gpointer secret_sender_main(gpointer unused);

#endif
