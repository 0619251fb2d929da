pkglibexec_PROGRAMS += spillway-rdma
spillway_rdma_LDADD = libsystem.la $(UCX_LIBS)
spillway_rdma_SOURCES = %D%/endpoint.c %D%/endpoint.h %D%/main.c
