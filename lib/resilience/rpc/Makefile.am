noinst_LTLIBRARIES += libresilience-rpc.la
libresilience_rpc_la_LIBADD = -lglusterfs
libresilience_rpc_la_SOURCES = \
	%D%/ipc_codec.c %D%/ipc_codec.h \
	%D%/listing.c %D%/listing.h \
	%D%/peers.c %D%/peers.h \
	%D%/pending_call.c %D%/pending_call.h \
	%D%/shard_io.c %D%/shard_io.h \
	%D%/volfile.c %D%/volfile.h
