ACLOCAL_AMFLAGS = -I build-aux

AM_CPPFLAGS = -include config.h -I$(srcdir) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
	-DSW_CONFIG_PATH='"$(sysconfdir)/spillway/spillway.conf"' \
	-DSW_XLATOR_DIRECTORY='"$(xlatordir)"' -DSW_GLUSTER_VERSION='"$(GLUSTER_VERSION)"' \
	$(CORE_CFLAGS) $(ADMIN_CFLAGS) $(CGROUP_CFLAGS) $(XML_CFLAGS) $(FUSE_CFLAGS)

# Callbacks have their signatures from Gluster and GLib, and tables leave defaults out.
AM_CFLAGS = -std=c11 -pthread -fstack-protector-strong -Wall -Wextra -Werror -Wshadow -Wformat=2 \
	-Wmissing-prototypes -Wno-unused-parameter -Wno-missing-field-initializers $(SANITIZER_FLAGS)

noinst_LTLIBRARIES = libcore.la libadmin.la libxlator.la

libcore_la_LIBADD = $(CORE_LIBS) -lm
libcore_la_SOURCES = \
	lib/base/gfid.c \
	lib/base/gfid.h \
	lib/base/hash.h \
	lib/base/io.c \
	lib/base/io.h \
	lib/base/units.c \
	lib/base/units.h \
	lib/format/brick.c \
	lib/format/brick.h \
	lib/format/control.c \
	lib/format/control.h \
	lib/format/device.c \
	lib/format/device.h \
	lib/format/job.c \
	lib/format/job.h \
	lib/format/journal.c \
	lib/format/journal.h \
	lib/format/record.c \
	lib/format/record.h \
	lib/format/schedule.h \
	lib/format/socket.c \
	lib/format/socket.h \
	lib/pfs/copy.c \
	lib/pfs/copy.h \
	lib/pfs/layout.c \
	lib/pfs/layout.h \
	lib/pfs/sums.c \
	lib/pfs/sums.h \
	lib/pfs/transfer.c \
	lib/policy/forecast.c \
	lib/policy/forecast.h \
	lib/policy/hosts.c \
	lib/policy/hosts.h \
	lib/policy/names.c \
	lib/policy/names.h \
	lib/policy/pace.c \
	lib/policy/pace.h \
	lib/policy/placement.c \
	lib/policy/placement.h \
	lib/policy/plan.c \
	lib/policy/plan.h \
	lib/policy/tiering.c \
	lib/policy/tiering.h \
	lib/policy/turns.h \
	lib/policy/versions.c \
	lib/policy/versions.h

libadmin_la_LIBADD = libcore.la $(ADMIN_LIBS)
libadmin_la_SOURCES = \
	lib/admin/config.c \
	lib/admin/config.h \
	lib/admin/error.c \
	lib/admin/error.h \
	lib/admin/redis.c \
	lib/admin/redis.h \
	lib/admin/rpc.c \
	lib/admin/rpc.h \
	lib/admin/settings.c \
	lib/admin/settings.h

# Gluster's macros are written in the GNU dialect.
XLATOR_CPPFLAGS = $(AM_CPPFLAGS) $(GLUSTER_CFLAGS) -Dtypeof=__typeof__ -Dasm=__asm__
XLATOR_LDFLAGS = -module -avoid-version -Wl,-z,defs -export-symbols-regex '^xlator_api$$'

libxlator_la_CPPFLAGS = $(XLATOR_CPPFLAGS)
libxlator_la_LIBADD = libcore.la -lglusterfs -luuid -ldl
libxlator_la_SOURCES = \
	xlators/common/gluster.c \
	xlators/common/gluster.h \
	xlators/common/options.c \
	xlators/common/options.h \
	xlators/common/pool.c \
	xlators/common/pool.h \
	xlators/common/server.c \
	xlators/common/server.h

xlator_LTLIBRARIES = scheduler.la tier.la

scheduler_la_CPPFLAGS = $(XLATOR_CPPFLAGS)
scheduler_la_LDFLAGS = $(XLATOR_LDFLAGS)
scheduler_la_LIBADD = libxlator.la
scheduler_la_SOURCES = \
	xlators/scheduler/fops.c \
	xlators/scheduler/fops.h \
	xlators/scheduler/queue.c \
	xlators/scheduler/queue.h \
	xlators/scheduler/scheduler.c \
	xlators/scheduler/scheduler.h \
	xlators/scheduler/writeback.c \
	xlators/scheduler/writeback.h

tier_la_CPPFLAGS = $(XLATOR_CPPFLAGS)
tier_la_LDFLAGS = $(XLATOR_LDFLAGS)
tier_la_LIBADD = libxlator.la
tier_la_SOURCES = \
	xlators/tier/attributes.c \
	xlators/tier/backing.c \
	xlators/tier/backing.h \
	xlators/tier/changes.c \
	xlators/tier/changes.h \
	xlators/tier/commands.c \
	xlators/tier/commands.h \
	xlators/tier/data.c \
	xlators/tier/direct.c \
	xlators/tier/direct.h \
	xlators/tier/file.c \
	xlators/tier/file.h \
	xlators/tier/fops.h \
	xlators/tier/gate.c \
	xlators/tier/gate.h \
	xlators/tier/inspect.c \
	xlators/tier/inspect.h \
	xlators/tier/names.c \
	xlators/tier/questions.c \
	xlators/tier/questions.h \
	xlators/tier/remote.c \
	xlators/tier/remote.h \
	xlators/tier/request.c \
	xlators/tier/request.h \
	xlators/tier/space.c \
	xlators/tier/space.h \
	xlators/tier/state.c \
	xlators/tier/state.h \
	xlators/tier/tier.c \
	xlators/tier/tier.h

sbin_PROGRAMS = spillwayd
spillwayd_LDADD = libadmin.la $(CGROUP_LIBS) -lgfapi
spillwayd_SOURCES = \
	daemons/spillwayd/brick.c \
	daemons/spillwayd/brick.h \
	daemons/spillwayd/control.c \
	daemons/spillwayd/control.h \
	daemons/spillwayd/crew.c \
	daemons/spillwayd/crew.h \
	daemons/spillwayd/daemon.c \
	daemons/spillwayd/daemon.h \
	daemons/spillwayd/divert.c \
	daemons/spillwayd/divert.h \
	daemons/spillwayd/hand.c \
	daemons/spillwayd/hand.h \
	daemons/spillwayd/index.c \
	daemons/spillwayd/index.h \
	daemons/spillwayd/jobs/answers.c \
	daemons/spillwayd/jobs/answers.h \
	daemons/spillwayd/jobs/catalog.c \
	daemons/spillwayd/jobs/catalog.h \
	daemons/spillwayd/jobs/digest.c \
	daemons/spillwayd/jobs/digest.h \
	daemons/spillwayd/jobs/exchange.c \
	daemons/spillwayd/jobs/exchange.h \
	daemons/spillwayd/jobs/pointers.c \
	daemons/spillwayd/jobs/pointers.h \
	daemons/spillwayd/jobs/review.c \
	daemons/spillwayd/jobs/review.h \
	daemons/spillwayd/jobs/roster.c \
	daemons/spillwayd/jobs/roster.h \
	daemons/spillwayd/liaison.c \
	daemons/spillwayd/liaison.h \
	daemons/spillwayd/listener.c \
	daemons/spillwayd/listener.h \
	daemons/spillwayd/main.c \
	daemons/spillwayd/mirror.c \
	daemons/spillwayd/mirror.h \
	daemons/spillwayd/probe.c \
	daemons/spillwayd/probe.h \
	daemons/spillwayd/room.c \
	daemons/spillwayd/room.h \
	daemons/spillwayd/service.c \
	daemons/spillwayd/service.h \
	daemons/spillwayd/status.c \
	daemons/spillwayd/status.h \
	daemons/spillwayd/survey.c \
	daemons/spillwayd/survey.h \
	daemons/spillwayd/task.c \
	daemons/spillwayd/task.h \
	daemons/spillwayd/throttle.c \
	daemons/spillwayd/throttle.h \
	daemons/spillwayd/tree/attributes.c \
	daemons/spillwayd/tree/directories.c \
	daemons/spillwayd/tree/map.c \
	daemons/spillwayd/tree/names.c \
	daemons/spillwayd/tree/replay.c \
	daemons/spillwayd/tree/replay.h \
	daemons/spillwayd/tree/source.c \
	daemons/spillwayd/tree/tree.c \
	daemons/spillwayd/tree/tree.h \
	daemons/spillwayd/trim.c \
	daemons/spillwayd/trim.h \
	daemons/spillwayd/watcher.c \
	daemons/spillwayd/watcher.h \
	daemons/spillwayd/worker/calibrate.c \
	daemons/spillwayd/worker/chore.h \
	daemons/spillwayd/worker/demote.c \
	daemons/spillwayd/worker/remove.c \
	daemons/spillwayd/worker/worker.c \
	daemons/spillwayd/worker/worker.h

bin_PROGRAMS = spillway
spillway_LDADD = libadmin.la $(XML_LIBS)
spillway_SOURCES = \
	daemons/cli/ask.c \
	daemons/cli/ask.h \
	daemons/cli/checks.c \
	daemons/cli/checks.h \
	daemons/cli/cli.h \
	daemons/cli/cluster.c \
	daemons/cli/cluster.h \
	daemons/cli/enable.c \
	daemons/cli/job.c \
	daemons/cli/main.c \
	daemons/cli/mount.c \
	daemons/cli/mount.h \
	daemons/cli/move.c \
	daemons/cli/pin.c \
	daemons/cli/plan.c \
	daemons/cli/simulate.c \
	daemons/cli/simulator/scenario.c \
	daemons/cli/simulator/scenario.h \
	daemons/cli/simulator/server.c \
	daemons/cli/simulator/world.c \
	daemons/cli/simulator/world.h \
	daemons/cli/status.c \
	daemons/cli/task.c \
	daemons/cli/task.h \
	daemons/cli/volume.c \
	daemons/cli/volume.h \
	daemons/cli/where.c

noinst_PROGRAMS = placement
placement_LDADD = libadmin.la
placement_LDFLAGS = -Wl,--wrap=sw_rank_compare
placement_SOURCES = daemons/spillwayd/index.c scripts/lib/placement.c

if LAB
noinst_PROGRAMS += slowdev
slowdev_LDADD = libcore.la $(FUSE_LIBS)
slowdev_SOURCES = scripts/lib/lab/slowdev.c
endif

check_PROGRAMS = \
	tests/unit/test_config \
	tests/unit/test_copy \
	tests/unit/test_decisions \
	tests/unit/test_formats \
	tests/unit/test_policy \
	tests/unit/test_simulator \
	tests/unit/test_versions
TESTS = $(check_PROGRAMS)
AM_TESTS_ENVIRONMENT = CMOCKA_MESSAGE_OUTPUT=TAP; export CMOCKA_MESSAGE_OUTPUT;
LDADD = libadmin.la $(CMOCKA_LIBS)
tests_unit_test_config_CPPFLAGS = $(AM_CPPFLAGS) -DEXAMPLE_CONFIG='"$(srcdir)/etc/spillway.conf"'
tests_unit_test_decisions_SOURCES = \
	tests/unit/test_decisions.c \
	daemons/spillwayd/index.c \
	daemons/spillwayd/trim.c
tests_unit_test_simulator_SOURCES = \
	tests/unit/test_simulator.c \
	daemons/cli/simulator/scenario.c \
	daemons/cli/simulator/server.c \
	daemons/cli/simulator/world.c

EXTRA_DIST = \
	README.md \
	docs \
	scenarios \
	scripts/bench \
	scripts/build \
	scripts/demo \
	scripts/lab \
	scripts/setup \
	scripts/test \
	scripts/lib/benchmarks \
	scripts/lib/common.sh \
	scripts/lib/lab/cluster.sh \
	scripts/lib/lab/faults \
	scripts/lib/lab/gluster.supp \
	scripts/lib/lab/init \
	tests/fio \
	tests/integration \
	tests/unit/unit.h

# An example, so that installing never overwrites a site's settings.
dist_doc_DATA = etc/spillway.conf

install-data-hook:
	cd '$(DESTDIR)$(xlatordir)' && rm -f $(xlator_LTLIBRARIES)

uninstall-hook:
	rm -f '$(DESTDIR)$(xlatordir)/scheduler.so' '$(DESTDIR)$(xlatordir)/tier.so'

AM_DISTCHECK_CONFIGURE_FLAGS = --with-xlatordir="$$dc_install_base/xlator"
