noinst_LTLIBRARIES += libspillwayd.la
libspillwayd_la_LIBADD = -lsqlite3
libspillwayd_la_SOURCES = \
	%D%/challenges.c %D%/challenges.h \
	%D%/daemon.c %D%/daemon.h \
	%D%/listener.c %D%/listener.h \
	%D%/secret_sender.c %D%/secret_sender.h \
	%D%/service.c %D%/service.h \
	%D%/subprocess.c %D%/subprocess.h \
	%D%/supervisor.c %D%/supervisor.h \
	%D%/throttle.c %D%/throttle.h

sbin_PROGRAMS += spillwayd
spillwayd_LDADD = libspillwayd.la libprogram.la $(CGROUP_LIBS)
spillwayd_SOURCES = %D%/main.c

include %D%/buffer/Makefile.am
include %D%/buffer/jobs/Makefile.am
include %D%/buffer/replay/Makefile.am
