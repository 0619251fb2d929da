noinst_LTLIBRARIES += libencoder.la
libencoder_la_LIBADD = libresilience-rpc.la libresilience.la libgluster-client.la libprogram.la
libencoder_la_SOURCES = \
	%D%/chunk_table.c %D%/chunk_table.h \
	%D%/classes.c %D%/classes.h \
	%D%/encode_loop.c \
	%D%/encoder.c %D%/encoder.h \
	%D%/lease_batch.c %D%/lease_batch.h \
	%D%/manifest_body.c %D%/manifest_body.h \
	%D%/manifests.c %D%/manifests.h \
	%D%/plan.c %D%/plan.h \
	%D%/queries.c %D%/queries.h \
	%D%/recode.c %D%/recode.h \
	%D%/scrub.c %D%/scrub.h \
	%D%/sweep.c %D%/sweep.h \
	%D%/topology.c

pkglibexec_PROGRAMS += spillway-encoder
spillway_encoder_LDADD = libencoder.la
spillway_encoder_SOURCES = %D%/main.c

include %D%/salvage/Makefile.am
