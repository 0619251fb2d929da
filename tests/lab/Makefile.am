# The rpath is what makes libtool build it shared. It runs before the sanitizers are set up.
noinst_LTLIBRARIES += fault_injector.la
fault_injector_la_CFLAGS = $(AM_CFLAGS) -fno-sanitize=all
fault_injector_la_LDFLAGS = -module -avoid-version -rpath /nowhere
fault_injector_la_LIBADD = -ldl
fault_injector_la_SOURCES = %D%/fault_injector.c

if LAB
noinst_PROGRAMS += slowdev
slowdev_LDADD = libcommon.la $(FUSE_LIBS)
slowdev_SOURCES = %D%/slowdev.c
endif

EXTRA_DIST += %D%/boot %D%/cluster.sh %D%/faults %D%/gluster.supp %D%/init %D%/lustre \
	%D%/lustre/servers.sh %D%/machine_init %D%/pfs.sh %D%/server.sh %D%/slurm.sh
