/* The thread that keeps the ledger and carries out the plans. */
#ifndef SW_LABOUR_H
#define SW_LABOUR_H

#include <glib.h>

gpointer labour_main(gpointer unused);

#endif
