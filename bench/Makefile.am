noinst_PROGRAMS += bricks
bricks_LDADD = $(spillwayd_LDADD)
bricks_SOURCES = %D%/programs/bricks.c
bricks_LDFLAGS = -Wl,--wrap=clock_gettime,--wrap=role_update

noinst_PROGRAMS += encoding
encoding_LDADD = libresilience.la libcommon.la
encoding_SOURCES = %D%/programs/encoding.c

noinst_PROGRAMS += exchange
exchange_LDADD = libspillway-staging.la libsystem.la
exchange_SOURCES = %D%/programs/exchange.c

noinst_PROGRAMS += lookup
lookup_LDADD = liblayout.la libcommon.la
lookup_SOURCES = %D%/programs/lookup.c

noinst_PROGRAMS += pipe
pipe_LDADD = libsystem.la
pipe_SOURCES = %D%/programs/pipe.c

noinst_PROGRAMS += placement
placement_LDADD = libspillwayd.la libprogram.la
placement_SOURCES = %D%/programs/placement.c
placement_LDFLAGS = -Wl,--wrap=sw_rank_compare

if MPI
noinst_PROGRAMS += hyperslabs
hyperslabs_LDADD = $(MPI_LIBS)
hyperslabs_SOURCES = %D%/programs/hyperslabs.c
hyperslabs_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
endif

EXTRA_DIST += $(srcdir)/%D%/*.py
