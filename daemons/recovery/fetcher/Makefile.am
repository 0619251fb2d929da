pkglibexec_PROGRAMS += spillway-fetch
spillway_fetch_LDADD = librecovery-source.la librecovery.la libprogram.la
spillway_fetch_SOURCES = %D%/main.c %D%/protocol.h
