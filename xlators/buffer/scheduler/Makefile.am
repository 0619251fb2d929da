noinst_LTLIBRARIES += libxlator-scheduler.la
libxlator_scheduler_la_LIBADD = libtranslator.la libxlator.la libbuffer.la
libxlator_scheduler_la_SOURCES = \
	%D%/fops.c %D%/fops.h \
	%D%/lost_locks.c %D%/lost_locks.h \
	%D%/queue.c %D%/queue.h \
	%D%/scheduler.c %D%/scheduler.h \
	%D%/writeback.c %D%/writeback.h

xlator_LTLIBRARIES += scheduler.la
scheduler_la_LDFLAGS = $(XLATOR_LDFLAGS)
scheduler_la_LIBADD = libxlator-scheduler.la
scheduler_la_SOURCES =
