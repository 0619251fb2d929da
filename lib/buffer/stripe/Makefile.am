# Clients link this alone, without the rest of libbuffer.
noinst_LTLIBRARIES += libstripe-protocol.la
libstripe_protocol_la_SOURCES = %D%/protocol.c %D%/protocol.h

libbuffer_la_LIBADD = libstripe-protocol.la
libbuffer_la_SOURCES += %D%/base_file.c %D%/base_file.h %D%/stripe_file.c %D%/stripe_file.h
