noinst_LTLIBRARIES += librecovery-source.la
librecovery_source_la_LIBADD = -lcurl
librecovery_source_la_SOURCES = \
	%D%/command.c \
	%D%/local.c \
	%D%/record.c %D%/record.h \
	%D%/remote.c \
	%D%/rules.c %D%/rules.h \
	%D%/schemes.h \
	%D%/session.c %D%/session.h \
	%D%/transport.h \
	%D%/uri.c %D%/uri.h
