/* A brick's replayer: follows the journal, and collects the copies that nothing uses. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPLAY_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPLAY_H

#include "daemons/spillwayd/buffer/brick.h"

/* NULL if the brick's journal cannot be opened. */
struct replayer *replay_open(struct brick *brick);
void replay_close(struct replayer *replayer);

/* Returns how long the next pass may wait. */
uint64_t replay_run_pass(struct replayer *replayer);

/* The thread's main function. Takes over a reference to a struct brick, and ends with the brick. */
gpointer replay_main(gpointer brick);

#endif
