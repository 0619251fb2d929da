noinst_LTLIBRARIES += libresilience.la
libresilience_la_SOURCES = \
	%D%/chunk_map.c %D%/chunk_map.h \
	%D%/failure_domains.c %D%/failure_domains.h \
	%D%/heat.c %D%/heat.h \
	%D%/manifest.c %D%/manifest.h \
	%D%/membership.c %D%/membership.h \
	%D%/protocol.c %D%/protocol.h \
	%D%/reed_solomon.c %D%/reed_solomon.h \
	%D%/shard.c %D%/shard.h

include %D%/rpc/Makefile.am
