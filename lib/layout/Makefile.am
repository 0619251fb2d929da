noinst_LTLIBRARIES += liblayout.la
liblayout_la_SOURCES = \
	%D%/cost_model.c %D%/cost_model.h \
	%D%/mpiio_hint.c %D%/mpiio_hint.h \
	%D%/pattern.c %D%/pattern.h \
	%D%/protocol.h \
	%D%/replica.c %D%/replica.h \
	%D%/replica_index.c %D%/replica_index.h
