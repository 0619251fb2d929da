# What a site installs beside the programs: settings, units, manual pages, and files for other tools.

slurmdir = $(pkgdatadir)/slurm
dist_slurm_DATA = packaging/slurm/burst_buffer.conf packaging/slurm/burst_buffer.lua \
	packaging/slurm/job_submit.lua
dist_slurm_SCRIPTS = packaging/slurm/spillway-node
monitoringdir = $(pkgdatadir)/monitoring
dist_monitoring_DATA = packaging/monitoring/alerts.yml packaging/monitoring/dashboard.json

services = \
	packaging/systemd/spillway-metrics@.service \
	packaging/systemd/spillway-recoverd@.service \
	packaging/systemd/spillway-staged@.service \
	packaging/systemd/spillwayd.service
unit_DATA = $(services)
dist_unit_DATA = packaging/systemd/spillway-metrics@.timer

$(services): Makefile $(services:=.in)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	sed 's|[@]bindir@|$(bindir)|; s|[@]sbindir@|$(sbindir)|' '$(srcdir)/$@.in' >'$@'

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = packaging/completion/spillway

man_MANS = spillway.conf.5
spillway.conf.5: etc/spillway.conf packaging/conf-to-man.sed
	$(AM_V_GEN)sed -f $(srcdir)/packaging/conf-to-man.sed $(srcdir)/etc/spillway.conf >$@

if MANUAL
man_MANS += spillway.1 spillway-recoverd.8 spillway-staged.8 spillway-upcall.8 spillwayd.8
TO_MAN = $(AM_V_GEN)$(HELP2MAN) --no-info --source=Spillway --version-string=$(VERSION) --output=$@
spillway.1: spillway
	$(TO_MAN) --help-option=--help-all --name='manage a Spillway volume' ./spillway
spillway-recoverd.8: spillway-recoverd
	$(TO_MAN) --section=8 --name='recover lost job input' ./spillway-recoverd
spillway-staged.8: spillway-staged
	$(TO_MAN) --section=8 --name='stage arrays for applications' ./spillway-staged
spillway-upcall.8: spillway-upcall
	$(TO_MAN) --section=8 --name="report a Lustre client's failed read" ./spillway-upcall
spillwayd.8: spillwayd
	$(TO_MAN) --section=8 --name='move files between bricks and the PFS' ./spillwayd
endif

# Installing never overwrites a site's settings. Uninstalling takes only those that are unchanged.
settings = etc/sources etc/spillway.conf
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(sysconfdir)/spillway'
	for file in $(settings); do \
		to='$(DESTDIR)$(sysconfdir)/spillway/'$${file#etc/}; \
		test -e "$$to" || $(INSTALL_DATA) '$(srcdir)/'$$file "$$to" || exit; \
	done
uninstall-local:
	for file in $(settings); do \
		to='$(DESTDIR)$(sysconfdir)/spillway/'$${file#etc/}; \
		! cmp -s '$(srcdir)/'$$file "$$to" || rm "$$to"; \
	done

CLEANFILES += $(man_MANS) $(services)
EXTRA_DIST += $(services:=.in) $(settings) packaging/conf-to-man.sed packaging/spillway.spec
