ACLOCAL_AMFLAGS = -I build-aux

AM_CPPFLAGS = -include config.h -I$(srcdir) -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
	-DSW_CONFIG_DIRECTORY='"$(sysconfdir)/spillway"' \
	-DSW_XLATOR_DIRECTORY='"$(xlatordir)"' -DSW_GLUSTER_VERSION='"$(GLUSTER_VERSION)"' \
	-DSW_FILTER_DIRECTORY='"$(filterdir)"' \
	$(CORE_CFLAGS) $(ADMIN_CFLAGS) $(RECOVERY_CFLAGS) $(CGROUP_CFLAGS) $(XML_CFLAGS) $(FUSE_CFLAGS)

# Callbacks have their signatures from Gluster and GLib, and tables leave defaults out.
AM_CFLAGS = -std=c11 -pthread -fstack-protector-strong -Wall -Wextra -Werror -Wshadow -Wformat=2 \
	-Wmissing-prototypes -Wno-unused-parameter -Wno-missing-field-initializers $(SANITIZER_FLAGS)

noinst_LTLIBRARIES = libio.la libcore.la libadmin.la libarrays.la libchannel.la libclient.la \
	libpeers.la libsource.la libstubs.la libvolume.la libxlator.la

libio_la_SOURCES = lib/base/io.c lib/base/io.h

libcore_la_LIBADD = libio.la $(CORE_LIBS) -lm
libcore_la_SOURCES = \
	lib/base/gfid.c \
	lib/base/gfid.h \
	lib/base/hash.h \
	lib/base/hex.c \
	lib/base/hex.h \
	lib/base/json.c \
	lib/base/json.h \
	lib/base/units.c \
	lib/base/units.h \
	lib/coding/code.c \
	lib/coding/code.h \
	lib/coding/domains.c \
	lib/coding/domains.h \
	lib/coding/message.c \
	lib/coding/message.h \
	lib/coding/roster.c \
	lib/coding/roster.h \
	lib/coding/shard.c \
	lib/coding/shard.h \
	lib/coding/slots.c \
	lib/coding/slots.h \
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
	lib/layout/cost.c \
	lib/layout/cost.h \
	lib/layout/lookup.c \
	lib/layout/lookup.h \
	lib/layout/note.c \
	lib/layout/note.h \
	lib/layout/pattern.c \
	lib/layout/pattern.h \
	lib/layout/protocol.h \
	lib/layout/replica.c \
	lib/layout/replica.h \
	lib/pfs/copy.c \
	lib/pfs/copy.h \
	lib/pfs/fingerprint.c \
	lib/pfs/fingerprint.h \
	lib/pfs/layout.c \
	lib/pfs/layout.h \
	lib/pfs/stripes.c \
	lib/pfs/stripes.h \
	lib/pfs/sums.c \
	lib/pfs/sums.h \
	lib/pfs/transfer.c \
	lib/pfs/trial.c \
	lib/pfs/trial.h \
	lib/pfs/overlay.c \
	lib/pfs/overlay.h \
	lib/pfs/visible.c \
	lib/pfs/visible.h \
	lib/policy/forecast.c \
	lib/policy/forecast.h \
	lib/policy/heat.c \
	lib/policy/heat.h \
	lib/policy/hosts.c \
	lib/policy/hosts.h \
	lib/policy/names.c \
	lib/policy/names.h \
	lib/policy/order.c \
	lib/policy/order.h \
	lib/policy/pace.c \
	lib/policy/pace.h \
	lib/policy/placement.c \
	lib/policy/placement.h \
	lib/policy/plan.c \
	lib/policy/plan.h \
	lib/policy/revision.h \
	lib/policy/tiering.c \
	lib/policy/tiering.h \
	lib/policy/turns.h \
	lib/policy/versions.c \
	lib/policy/versions.h

libsource_la_LIBADD = -lcurl -lcrypto
libsource_la_SOURCES = \
	lib/source/command.c \
	lib/source/local.c \
	lib/source/record.c \
	lib/source/record.h \
	lib/source/remote.c \
	lib/source/rules.c \
	lib/source/rules.h \
	lib/source/session.c \
	lib/source/session.h \
	lib/source/transport.h \
	lib/source/uri.c \
	lib/source/uri.h

# Only its age and current version ever rise, so that the soname stays.
lib_LTLIBRARIES = libspillway-staging.la
libspillway_staging_la_SOURCES =
libspillway_staging_la_LIBADD = libclient.la libio.la
libspillway_staging_la_LDFLAGS = -version-info 2:0:1 -Wl,-z,defs \
	-Wl,--version-script=$(srcdir)/lib/staging/spillway-staging.map
include_HEADERS = lib/staging/spillway-staging.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = lib/staging/spillway-staging.pc

pkglib_LTLIBRARIES = libspillway-preload.la

if MPI
pkglib_LTLIBRARIES += libspillway-mpiio.la
libspillway_mpiio_la_CPPFLAGS = $(MPI_CPPFLAGS)
libspillway_mpiio_la_LDFLAGS = -avoid-version -Wl,-z,defs -export-symbols-regex '^MPI_File_'
libspillway_mpiio_la_LIBADD = libio.la $(MPI_LIBS) -lm
libspillway_mpiio_la_SOURCES = \
	lib/base/units.c \
	lib/layout/note.c \
	lib/layout/pattern.c \
	lib/mpiio/interposer.c \
	lib/mpiio/shape.c \
	lib/mpiio/shape.h \
	lib/mpiio/source.c \
	lib/mpiio/source.h
endif
MPI_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)

# Gluster's macros are written in the GNU dialect.
XLATOR_CPPFLAGS = $(AM_CPPFLAGS) $(GLUSTER_CFLAGS) -Dtypeof=__typeof__ -Dasm=__asm__
XLATOR_LDFLAGS = -module -avoid-version -Wl,-z,defs -export-symbols-regex '^xlator_api$$'

libxlator_la_CPPFLAGS = $(XLATOR_CPPFLAGS)
libxlator_la_LIBADD = libcore.la -lglusterfs -luuid -ldl
libxlator_la_SOURCES = \
	xlators/common/calls.c \
	xlators/common/calls.h \
	xlators/common/gluster.c \
	xlators/common/gluster.h \
	xlators/common/options.c \
	xlators/common/options.h \
	xlators/common/pool.c \
	xlators/common/pool.h \
	xlators/common/questions.c \
	xlators/common/questions.h \
	xlators/common/server.c \
	xlators/common/server.h

libstubs_la_CPPFLAGS = $(XLATOR_CPPFLAGS)
libstubs_la_LIBADD = libxlator.la
libstubs_la_SOURCES = \
	xlators/stubs/allocate.c \
	xlators/stubs/data.c \
	xlators/stubs/file.c \
	xlators/stubs/file.h \
	xlators/stubs/gate.c \
	xlators/stubs/gate.h \
	xlators/stubs/keeper.h \
	xlators/stubs/relay.c \
	xlators/stubs/relay.h \
	xlators/stubs/veil.c

xlator_LTLIBRARIES = layout.la recovery.la resilience.la scheduler.la tier.la
dist_filter_SCRIPTS = xlators/recovery/spillway-recovery xlators/stubs/spillway-guard

layout_la_CPPFLAGS = $(XLATOR_CPPFLAGS)
layout_la_LDFLAGS = $(XLATOR_LDFLAGS)
layout_la_LIBADD = libxlator.la
layout_la_SOURCES = \
	xlators/layout/changes.c \
	xlators/layout/commands.c \
	xlators/layout/draft.c \
	xlators/layout/draft.h \
	xlators/layout/fops.h \
	xlators/layout/layout.c \
	xlators/layout/layout.h \
	xlators/layout/probe.c \
	xlators/layout/reads.c \
	xlators/layout/store.c \
	xlators/layout/store.h \
	xlators/layout/trace.c \
	xlators/layout/trace.h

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
tier_la_LIBADD = libstubs.la
tier_la_SOURCES = \
	lib/pfs/attributes.c \
	xlators/tier/attributes.c \
	xlators/tier/backing.c \
	xlators/tier/backing.h \
	xlators/tier/changes.c \
	xlators/tier/changes.h \
	xlators/tier/commands.c \
	xlators/tier/commands.h \
	xlators/tier/direct.c \
	xlators/tier/direct.h \
	xlators/tier/file.c \
	xlators/tier/file.h \
	xlators/tier/fops.h \
	xlators/tier/handles.c \
	xlators/tier/handles.h \
	xlators/tier/inspect.c \
	xlators/tier/inspect.h \
	xlators/tier/jobs.c \
	xlators/tier/jobs.h \
	xlators/tier/names.c \
	xlators/tier/opening.c \
	xlators/tier/remote.c \
	xlators/tier/remote.h \
	xlators/tier/request.c \
	xlators/tier/request.h \
	xlators/tier/revision.c \
	xlators/tier/revision.h \
	xlators/tier/snapshots.c \
	xlators/tier/snapshots.h \
	xlators/tier/space.c \
	xlators/tier/space.h \
	xlators/tier/state.c \
	xlators/tier/state.h \
	xlators/tier/tier.c \
	xlators/tier/tier.h \
	xlators/tier/watch.c \
	xlators/tier/watch.h

sbin_PROGRAMS = spillway-recoverd spillway-staged spillway-upcall spillwayd

spillway_upcall_LDADD = libchannel.la libcore.la
spillway_upcall_SOURCES = daemons/upcall/main.c

spillwayd_CPPFLAGS = $(XLATOR_CPPFLAGS)
spillwayd_LDADD = libpeers.la libadmin.la $(CGROUP_LIBS) -lgfapi
spillwayd_SOURCES = \
	daemons/spillwayd/activity.c \
	daemons/spillwayd/activity.h \
	daemons/spillwayd/aides.c \
	daemons/spillwayd/aides.h \
	daemons/spillwayd/arranger/analysis.c \
	daemons/spillwayd/arranger/analysis.h \
	daemons/spillwayd/arranger/answers.c \
	daemons/spillwayd/arranger/arranger.h \
	daemons/spillwayd/arranger/building.c \
	daemons/spillwayd/arranger/calls.c \
	daemons/spillwayd/arranger/costs.c \
	daemons/spillwayd/arranger/main.c \
	daemons/spillwayd/arranger/parts.c \
	daemons/spillwayd/arranger/upkeep.c \
	daemons/spillwayd/audit.c \
	daemons/spillwayd/audit.h \
	daemons/spillwayd/brick.c \
	daemons/spillwayd/brick.h \
	daemons/spillwayd/challenges.c \
	daemons/spillwayd/challenges.h \
	daemons/spillwayd/coder/answers.c \
	daemons/spillwayd/coder/answers.h \
	daemons/spillwayd/coder/classes.c \
	daemons/spillwayd/coder/classes.h \
	daemons/spillwayd/coder/coder.h \
	daemons/spillwayd/coder/labour.c \
	daemons/spillwayd/coder/labour.h \
	daemons/spillwayd/coder/ledger.c \
	daemons/spillwayd/coder/ledger.h \
	daemons/spillwayd/coder/main.c \
	daemons/spillwayd/coder/patrol.c \
	daemons/spillwayd/coder/patrol.h \
	daemons/spillwayd/coder/plan.c \
	daemons/spillwayd/coder/plan.h \
	daemons/spillwayd/coder/recode.c \
	daemons/spillwayd/coder/recode.h \
	daemons/spillwayd/coder/scene.c \
	daemons/spillwayd/coder/shift.c \
	daemons/spillwayd/coder/shift.h \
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
	daemons/spillwayd/history.c \
	daemons/spillwayd/history.h \
	daemons/spillwayd/index.c \
	daemons/spillwayd/index.h \
	daemons/spillwayd/inspect.c \
	daemons/spillwayd/inspect.h \
	daemons/spillwayd/jobs/answers.c \
	daemons/spillwayd/jobs/answers.h \
	daemons/spillwayd/jobs/catalog.c \
	daemons/spillwayd/jobs/catalog.h \
	daemons/spillwayd/jobs/digest.c \
	daemons/spillwayd/jobs/digest.h \
	daemons/spillwayd/jobs/exchange.c \
	daemons/spillwayd/jobs/exchange.h \
	daemons/spillwayd/jobs/heartbeat.c \
	daemons/spillwayd/jobs/heartbeat.h \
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
	daemons/spillwayd/secret_sender.c \
	daemons/spillwayd/secret_sender.h \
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
	daemons/spillwayd/tree/backlog.c \
	daemons/spillwayd/tree/backlog.h \
	daemons/spillwayd/tree/conflicts.c \
	daemons/spillwayd/tree/conflicts.h \
	daemons/spillwayd/tree/copies.c \
	daemons/spillwayd/tree/directories.c \
	daemons/spillwayd/tree/garbage.c \
	daemons/spillwayd/tree/garbage.h \
	daemons/spillwayd/tree/lost_bricks.c \
	daemons/spillwayd/tree/lost_bricks.h \
	daemons/spillwayd/tree/map.c \
	daemons/spillwayd/tree/names.c \
	daemons/spillwayd/tree/occupant.c \
	daemons/spillwayd/tree/plan.c \
	daemons/spillwayd/tree/plan.h \
	daemons/spillwayd/tree/point.c \
	daemons/spillwayd/tree/point.h \
	daemons/spillwayd/tree/point_report.c \
	daemons/spillwayd/tree/point_report.h \
	daemons/spillwayd/tree/publication.c \
	daemons/spillwayd/tree/publication.h \
	daemons/spillwayd/tree/replay.c \
	daemons/spillwayd/tree/replay.h \
	daemons/spillwayd/tree/report_exchange.c \
	daemons/spillwayd/tree/report_exchange.h \
	daemons/spillwayd/tree/reports.c \
	daemons/spillwayd/tree/reports.h \
	daemons/spillwayd/tree/revisions.c \
	daemons/spillwayd/tree/revisions.h \
	daemons/spillwayd/tree/source.c \
	daemons/spillwayd/tree/tree.c \
	daemons/spillwayd/tree/tree.h \
	daemons/spillwayd/trim.c \
	daemons/spillwayd/trim.h \
	daemons/spillwayd/volume_layout.c \
	daemons/spillwayd/volume_layout.h \
	daemons/spillwayd/watcher.c \
	daemons/spillwayd/watcher.h \
	daemons/spillwayd/worker/calibrate.c \
	daemons/spillwayd/worker/chore.h \
	daemons/spillwayd/worker/coded.c \
	daemons/spillwayd/worker/demote.c \
	daemons/spillwayd/worker/edit.c \
	daemons/spillwayd/worker/mend.c \
	daemons/spillwayd/worker/remove.c \
	daemons/spillwayd/worker/worker.c \
	daemons/spillwayd/worker/worker.h \
	lib/gluster/context.c \
	lib/gluster/context.h

bin_PROGRAMS = spillway
spillway_LDADD = libchannel.la libclient.la libsource.la libadmin.la $(XML_LIBS)
spillway_SOURCES = \
	daemons/cli/ask.c \
	daemons/cli/ask.h \
	daemons/cli/checks.c \
	daemons/cli/checks.h \
	daemons/cli/coherence.c \
	daemons/cli/coherence.h \
	daemons/cli/cli.h \
	daemons/cli/cluster.c \
	daemons/cli/cluster.h \
	daemons/cli/commands.c \
	daemons/cli/commands.h \
	daemons/cli/config.c \
	daemons/cli/enable.c \
	daemons/cli/input/copier.c \
	daemons/cli/input/copier.h \
	daemons/cli/input/feature.c \
	daemons/cli/input/feature.h \
	daemons/cli/input/input.c \
	daemons/cli/input/input.h \
	daemons/cli/input/recover.c \
	daemons/cli/input/scan.c \
	daemons/cli/input/script.c \
	daemons/cli/input/script.h \
	daemons/cli/input/source.c \
	daemons/cli/input/stage.c \
	daemons/cli/input/transfers.c \
	daemons/cli/input/transfers.h \
	daemons/cli/job.c \
	daemons/cli/job_options.c \
	daemons/cli/job_options.h \
	daemons/cli/layout/commands.c \
	daemons/cli/layout/feature.c \
	daemons/cli/layout/feature.h \
	daemons/cli/main.c \
	daemons/cli/monitor/metrics.c \
	daemons/cli/monitor/report.c \
	daemons/cli/monitor/timeline.c \
	daemons/cli/monitor/timeline.h \
	daemons/cli/monitor/top.c \
	daemons/cli/mount.c \
	daemons/cli/mount.h \
	daemons/cli/move.c \
	daemons/cli/pin.c \
	daemons/cli/plan.c \
	daemons/cli/plan.h \
	daemons/cli/profile.c \
	daemons/cli/profile.h \
	daemons/cli/protect/coders.c \
	daemons/cli/protect/coders.h \
	daemons/cli/protect/feature.c \
	daemons/cli/protect/feature.h \
	daemons/cli/protect/inquiry.c \
	daemons/cli/protect/inquiry.h \
	daemons/cli/protect/protect.c \
	daemons/cli/protect/scrub.c \
	daemons/cli/repair/exempt.c \
	daemons/cli/repair/fsck.c \
	daemons/cli/repair/orphans.c \
	daemons/cli/repair/orphans.h \
	daemons/cli/repair/restore.c \
	daemons/cli/simulate.c \
	daemons/cli/simulate.h \
	daemons/cli/simulate_queue.c \
	daemons/cli/simulator/queue.c \
	daemons/cli/simulator/queue.h \
	daemons/cli/simulator/runs.c \
	daemons/cli/simulator/runs.h \
	daemons/cli/simulator/scenario.c \
	daemons/cli/simulator/scenario.h \
	daemons/cli/simulator/server.c \
	daemons/cli/simulator/trace.c \
	daemons/cli/simulator/trace.h \
	daemons/cli/simulator/world.c \
	daemons/cli/simulator/world.h \
	daemons/cli/slurm/admission.c \
	daemons/cli/slurm/admission.h \
	daemons/cli/slurm/copies.c \
	daemons/cli/slurm/copies.h \
	daemons/cli/slurm/directives.c \
	daemons/cli/slurm/directives.h \
	daemons/cli/slurm/job.c \
	daemons/cli/slurm/job.h \
	daemons/cli/slurm/merge.c \
	daemons/cli/slurm/merge.h \
	daemons/cli/slurm/node.c \
	daemons/cli/slurm/output.c \
	daemons/cli/slurm/output.h \
	daemons/cli/slurm/steps.c \
	daemons/cli/staging/arrays.c \
	daemons/cli/staging/common.c \
	daemons/cli/staging/common.h \
	daemons/cli/staging/service.c \
	daemons/cli/staging/variables.c \
	daemons/cli/status.c \
	daemons/cli/status.h \
	daemons/cli/task.c \
	daemons/cli/task.h \
	daemons/cli/volume.c \
	daemons/cli/volume.h \
	daemons/cli/where.c

noinst_PROGRAMS = encoding exchange lookup placement
lookup_LDADD = libcore.la
lookup_SOURCES = scripts/lib/lookup.c
exchange_LDADD = libspillway-staging.la libio.la
exchange_SOURCES = scripts/lib/exchange.c
encoding_LDADD = libcore.la
encoding_SOURCES = scripts/lib/encoding.c
placement_LDADD = libadmin.la
placement_LDFLAGS = -Wl,--wrap=sw_rank_compare
placement_SOURCES = daemons/spillwayd/index.c scripts/lib/placement.c

if MPI
noinst_PROGRAMS += hyperslabs
hyperslabs_CPPFLAGS = $(MPI_CPPFLAGS)
hyperslabs_LDADD = $(MPI_LIBS)
hyperslabs_SOURCES = scripts/lib/hyperslabs.c
endif

# The rpath is what makes libtool build it shared. It runs before the sanitizers are set up.
noinst_LTLIBRARIES += tripwire.la
tripwire_la_CFLAGS = $(AM_CFLAGS) -fno-sanitize=all
tripwire_la_LDFLAGS = -module -avoid-version -rpath /nowhere
tripwire_la_LIBADD = -ldl
tripwire_la_SOURCES = scripts/lib/lab/tripwire.c

if LAB
noinst_PROGRAMS += slowdev
slowdev_LDADD = libcore.la $(FUSE_LIBS)
slowdev_SOURCES = scripts/lib/lab/slowdev.c
endif

check_PROGRAMS = \
	tests/unit/test_boxes \
	tests/unit/test_coding \
	tests/unit/test_config \
	tests/unit/test_copy \
	tests/unit/test_decisions \
	tests/unit/test_directives \
	tests/unit/test_formats \
	tests/unit/test_heat \
	tests/unit/test_layout \
	tests/unit/test_lustre \
	tests/unit/test_overlay \
	tests/unit/test_patch_map \
	tests/unit/test_policy \
	tests/unit/test_queue \
	tests/unit/test_recovery \
	tests/unit/test_scan \
	tests/unit/test_simulator \
	tests/unit/test_sources \
	tests/unit/test_versions
TESTS = $(check_PROGRAMS)
AM_TESTS_ENVIRONMENT = CMOCKA_MESSAGE_OUTPUT=TAP; export CMOCKA_MESSAGE_OUTPUT;
LDADD = libadmin.la $(CMOCKA_LIBS)
tests_unit_test_boxes_LDADD = libarrays.la $(LDADD)
tests_unit_test_boxes_SOURCES = lib/staging/cover.c lib/staging/grid.c tests/unit/test_boxes.c
tests_unit_test_config_CPPFLAGS = $(AM_CPPFLAGS) -DEXAMPLE_CONFIG='"$(srcdir)/etc/spillway.conf"'
tests_unit_test_decisions_SOURCES = \
	tests/unit/test_decisions.c \
	daemons/spillwayd/index.c \
	daemons/spillwayd/trim.c
tests_unit_test_directives_SOURCES = \
	daemons/cli/job_options.c \
	daemons/cli/slurm/directives.c \
	tests/unit/test_directives.c
tests_unit_test_layout_SOURCES = daemons/spillwayd/arranger/analysis.c tests/unit/test_layout.c
tests_unit_test_lustre_LDADD = libchannel.la $(LDADD)
tests_unit_test_patch_map_CPPFLAGS = $(AM_CPPFLAGS) -isystem .
tests_unit_test_queue_SOURCES = \
	daemons/cli/simulator/queue.c \
	daemons/cli/simulator/runs.c \
	daemons/cli/simulator/trace.c \
	tests/unit/test_queue.c
tests_unit_test_recovery_LDADD = libchannel.la $(LDADD)
tests_unit_test_scan_LDADD = libsource.la $(LDADD)
tests_unit_test_scan_SOURCES = \
	daemons/cli/input/script.c \
	daemons/cli/input/transfers.c \
	tests/unit/test_scan.c
tests_unit_test_sources_LDADD = libsource.la $(LDADD)
tests_unit_test_simulator_SOURCES = \
	daemons/cli/simulator/runs.c \
	daemons/cli/simulator/scenario.c \
	daemons/cli/simulator/server.c \
	daemons/cli/simulator/world.c \
	tests/unit/test_simulator.c

# For the linter. The example is built by its test, as a user would build it.
EXAMPLE_CPPFLAGS = $(MPI_CPPFLAGS) -I$(srcdir)/lib/staging

# The one new file of the first patch, for its test.
BUILT_SOURCES = lustre_renew.h
CLEANFILES = $(BUILT_SOURCES)
lustre_renew.h: lustre-patches/0001-uapi-describe-renewed-objects-and-their-patch-maps.patch
	sed -n '/^+++ .*lustre_renew.h/,$$ { /^+++\|lustre_user.h/!s/^+//p; }' $< >$@

EXTRA_DIST = \
	CHANGELOG.md \
	README.md \
	debian \
	docs \
	examples \
	lib/staging/spillway-staging.map \
	lustre-patches \
	python \
	scenarios \
	scripts/bench \
	scripts/build \
	scripts/demo \
	scripts/fuzz \
	scripts/lab \
	scripts/lustre-lab \
	scripts/setup \
	scripts/test \
	scripts/trial \
	scripts/lib/benchmarks \
	scripts/lib/common.sh \
	scripts/lib/lab/cluster.sh \
	scripts/lib/lab/faults \
	scripts/lib/lab/gluster.supp \
	scripts/lib/lab/init \
	scripts/lib/lab/server.sh \
	scripts/lib/lab/slurm.sh \
	scripts/lib/lustre \
	scripts/lib/trials \
	tests/fio \
	tests/fuzz \
	tests/integration \
	tests/unit/pfs.h tests/unit/unit.h

include $(srcdir)/daemons/recoverd/recoverd.am
include $(srcdir)/daemons/staged/staged.am
include $(srcdir)/lib/admin/admin.am
include $(srcdir)/lib/preload/preload.am
include $(srcdir)/xlators/resilience/resilience.am
include $(srcdir)/site/site.am

install-data-hook:
	cd '$(DESTDIR)$(xlatordir)' && rm -f $(xlator_LTLIBRARIES)

uninstall-hook:
	cd '$(DESTDIR)$(xlatordir)' && rm -f $(xlator_LTLIBRARIES:.la=.so)

AM_DISTCHECK_CONFIGURE_FLAGS = --with-xlatordir="$$dc_install_base/xlator/user"
