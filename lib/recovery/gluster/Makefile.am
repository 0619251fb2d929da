noinst_LTLIBRARIES += librecovery-gluster.la
librecovery_gluster_la_LIBADD = -lglusterfs
librecovery_gluster_la_SOURCES = \
	%D%/attributes.c %D%/attributes.h \
	%D%/fail_fast.h \
	%D%/labels.c %D%/labels.h \
	%D%/reports.c %D%/reports.h \
	%D%/sync_calls.c %D%/sync_calls.h
