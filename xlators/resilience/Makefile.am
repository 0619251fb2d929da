noinst_LTLIBRARIES += libxlator-resilience.la
libxlator_resilience_la_LIBADD = libtranslator.la libxlator-offload.la libresilience-rpc.la libresilience.la libbuffer.la
libxlator_resilience_la_SOURCES = \
	%D%/chunk_ops.c %D%/chunk_ops.h \
	%D%/chunk_state.c %D%/chunk_state.h \
	%D%/cleanup.c %D%/cleanup.h \
	%D%/events.c %D%/events.h \
	%D%/fops.c %D%/fops.h \
	%D%/io.c %D%/io.h \
	%D%/leases.c %D%/leases.h \
	%D%/manifest_store.c %D%/manifest_store.h \
	%D%/map.c %D%/map.h \
	%D%/map_repair.c \
	%D%/map_store.c %D%/map_store.h \
	%D%/messages.c %D%/messages.h \
	%D%/migration.c %D%/migration.h \
	%D%/read_ahead.c %D%/read_ahead.h \
	%D%/request.c %D%/request.h \
	%D%/resilience.c %D%/resilience.h \
	%D%/shard_store.c %D%/shard_store.h

xlator_LTLIBRARIES += resilience.la
resilience_la_LDFLAGS = $(XLATOR_LDFLAGS)
resilience_la_LIBADD = libxlator-resilience.la
resilience_la_SOURCES =
