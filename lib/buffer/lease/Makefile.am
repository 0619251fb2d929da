# Needs only the C library, since it goes into users' programs.
noinst_LTLIBRARIES += liblease.la
liblease_la_SOURCES = \
	%D%/connection.c %D%/connection.h \
	%D%/protocol.h \
	%D%/rdma.c %D%/rdma.h

noinst_LTLIBRARIES += liblease-tls.la
liblease_tls_la_LIBADD = $(TLS_LIBS)
liblease_tls_la_SOURCES = %D%/tls.c %D%/tls.h
