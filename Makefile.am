ACLOCAL_AMFLAGS = -I build-aux

# Gluster's macros are written in the GNU dialect.
AM_CPPFLAGS = -include config.h -I$(srcdir) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
	-Dtypeof=__typeof__ -Dasm=__asm__ \
	-DSW_CONFIG_DIRECTORY='"$(sysconfdir)/spillway"' -DSW_LIBEXEC_DIRECTORY='"$(pkglibexecdir)"' \
	-DSW_XLATOR_DIRECTORY='"$(xlatordir)"' -DSW_FILTER_DIRECTORY='"$(filterdir)"' \
	-DSW_LIBRARY_DIRECTORY='"$(pkglibdir)"' -DSW_GLUSTER_VERSION='"$(GLUSTER_VERSION)"' \
	$(CORE_CFLAGS) $(PROGRAM_CFLAGS) $(GLUSTER_CFLAGS) $(RECOVERY_CFLAGS) $(CGROUP_CFLAGS) \
	$(URING_CFLAGS) $(UCX_CFLAGS) $(XML_CFLAGS) $(FUSE_CFLAGS)

# Callbacks have their signatures from Gluster and GLib, and tables leave defaults out.
AM_CFLAGS = -std=c11 -pthread -fstack-protector-strong \
	-Wall -Wextra -Werror -Wshadow -Wformat=2 -Wmissing-prototypes \
	-Wno-unused-parameter -Wno-missing-field-initializers $(SANITIZER_FLAGS)

# Each folder's fragment adds to these. A program's code is a library, so that unit tests can link it.
bin_PROGRAMS =
sbin_PROGRAMS =
pkglibexec_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
noinst_LTLIBRARIES =
pkglib_LTLIBRARIES =
xlator_LTLIBRARIES =
dist_filter_SCRIPTS =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md README.md debian docs examples lustre-patches python scenarios \
	scripts tests/fuzz tests/integration tests/stress

include lib/common/Makefile.am
include lib/buffer/Makefile.am
include lib/channel/Makefile.am
include lib/layout/Makefile.am
include lib/resilience/Makefile.am
include lib/recovery/Makefile.am
include lib/staging/Makefile.am
include lib/program/Makefile.am
include xlators/common/Makefile.am
include xlators/offload/Makefile.am
include xlators/buffer/scheduler/Makefile.am
include xlators/buffer/stripe/Makefile.am
include xlators/buffer/tier/Makefile.am
include xlators/layout/Makefile.am
include xlators/pause/Makefile.am
include xlators/recovery/Makefile.am
include xlators/resilience/Makefile.am
include daemons/spillwayd/Makefile.am
include daemons/buffer/Makefile.am
include daemons/layout/Makefile.am
include daemons/resilience/Makefile.am
include daemons/recovery/Makefile.am
include daemons/staging/Makefile.am
include client/staging/Makefile.am
include client/preload/Makefile.am
include client/adios2/Makefile.am
include client/layout/Makefile.am
include cli/Makefile.am
include bench/Makefile.am
include tests/lab/Makefile.am
include tests/unit/Makefile.am
include packaging/Makefile.am

install-data-hook:
	cd '$(DESTDIR)$(xlatordir)' && rm -f $(xlator_LTLIBRARIES)

uninstall-hook:
	cd '$(DESTDIR)$(xlatordir)' && rm -f $(xlator_LTLIBRARIES:.la=.so)

AM_DISTCHECK_CONFIGURE_FLAGS = --with-xlatordir="$$dc_install_base/xlator/user"
