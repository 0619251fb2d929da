noinst_LTLIBRARIES += libxlator-recovery.la
libxlator_recovery_la_LIBADD = libtranslator.la libxlator.la librecovery-gluster.la librecovery.la
libxlator_recovery_la_SOURCES = \
	%D%/changes.c \
	%D%/coordinator.c \
	%D%/fops.c \
	%D%/health.c \
	%D%/hole_check.c \
	%D%/inode_state.c %D%/inode_state.h \
	%D%/listing.c \
	%D%/lost_files.c \
	%D%/queries.c \
	%D%/recovery.c %D%/recovery.h \
	%D%/silence.c \
	%D%/tasks.c %D%/tasks.h

xlator_LTLIBRARIES += recovery.la
recovery_la_LDFLAGS = $(XLATOR_LDFLAGS)
recovery_la_LIBADD = libxlator-recovery.la
recovery_la_SOURCES =

xlator_LTLIBRARIES += watchdog.la
watchdog_la_LDFLAGS = $(XLATOR_LDFLAGS)
watchdog_la_LIBADD = libtranslator.la libxlator.la
watchdog_la_SOURCES = %D%/watchdog/events.h %D%/watchdog/watchdog.c

dist_filter_SCRIPTS += %D%/spillway-recovery
