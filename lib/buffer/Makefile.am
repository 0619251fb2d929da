noinst_LTLIBRARIES += libbuffer.la
libbuffer_la_SOURCES = \
	%D%/calibration.c %D%/calibration.h \
	%D%/import_protocol.c %D%/import_protocol.h \
	%D%/job.c %D%/job.h \
	%D%/journal.c %D%/journal.h \
	%D%/mover_protocol.h \
	%D%/record.c %D%/record.h \
	%D%/relay_protocol.h \
	%D%/scheduler_protocol.h \
	%D%/tier_protocol.c %D%/tier_protocol.h

include %D%/lease/Makefile.am
include %D%/pfs/Makefile.am
include %D%/policy/Makefile.am
include %D%/stripe/Makefile.am
