# What runs inside users' programs too, and so needs only the C library.
noinst_LTLIBRARIES += liblayout-client.la
liblayout_client_la_SOURCES = \
	%D%/hint.c %D%/hint.h \
	%D%/parts_directory.c %D%/parts_directory.h \
	%D%/pattern.c %D%/pattern.h \
	%D%/run.c %D%/run.h

noinst_LTLIBRARIES += liblayout.la
liblayout_la_LIBADD = liblayout-client.la
liblayout_la_SOURCES = \
	%D%/cost_model.c %D%/cost_model.h \
	%D%/protocol.h \
	%D%/replica.c %D%/replica.h \
	%D%/replica_index.c %D%/replica_index.h
