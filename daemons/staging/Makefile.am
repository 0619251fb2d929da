noinst_LTLIBRARIES += libstaged.la
libstaged_la_LIBADD = libstaging.la libresilience.la
libstaged_la_SOURCES = \
	%D%/admin.h \
	%D%/arena.c %D%/arena.h \
	%D%/barrier.c %D%/barrier.h \
	%D%/catalog.c %D%/catalog.h \
	%D%/catch_up.c %D%/catch_up.h \
	%D%/cover.c %D%/cover.h \
	%D%/deletions.c %D%/deletions.h \
	%D%/directories.c %D%/directories.h \
	%D%/events.c %D%/events.h \
	%D%/get.c %D%/get.h \
	%D%/grid.c %D%/grid.h \
	%D%/index.c %D%/index.h \
	%D%/lookup.c %D%/lookup.h \
	%D%/overwritten.c %D%/overwritten.h \
	%D%/prefetch.c %D%/prefetch.h \
	%D%/publisher.c %D%/publisher.h \
	%D%/put.c %D%/put.h \
	%D%/retention.c %D%/retention.h \
	%D%/scan.c \
	%D%/server_choice.c %D%/server_choice.h \
	%D%/service.c \
	%D%/session.c %D%/session.h \
	%D%/signature.c %D%/signature.h \
	%D%/spill.c %D%/spill.h \
	%D%/spool.c %D%/spool.h \
	%D%/staged.c %D%/staged.h \
	%D%/store.c %D%/store.h \
	%D%/variable_record.c %D%/variable_record.h \
	%D%/variables.c \
	%D%/waiters.c %D%/waiters.h

sbin_PROGRAMS += spillway-staged
spillway_staged_LDADD = libstaged.la libprogram.la
spillway_staged_SOURCES = %D%/main.c
