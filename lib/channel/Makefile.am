noinst_LTLIBRARIES += libchannel.la
libchannel_la_LIBADD = -lcrypto
libchannel_la_SOURCES = %D%/channel.c %D%/channel.h
