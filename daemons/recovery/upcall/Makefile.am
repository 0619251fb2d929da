sbin_PROGRAMS += spillway-upcall
spillway_upcall_LDADD = librecovery.la libcommon.la
spillway_upcall_SOURCES = %D%/main.c
