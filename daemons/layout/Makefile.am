noinst_LTLIBRARIES += liblayout-builder.la
liblayout_builder_la_SOURCES = \
	%D%/advice.c \
	%D%/analysis.c %D%/analysis.h \
	%D%/builder.h \
	%D%/building.c \
	%D%/calibration.c \
	%D%/expiry.c \
	%D%/parts.c \
	%D%/queries.c \
	%D%/translator.c

pkglibexec_PROGRAMS += spillway-layout
spillway_layout_LDADD = liblayout-builder.la liblayout.la libgluster-client.la libprogram.la
spillway_layout_SOURCES = %D%/main.c
