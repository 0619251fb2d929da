check_PROGRAMS += \
	%D%/test_catalog \
	%D%/test_coordinator \
	%D%/test_lustre \
	%D%/test_patch_map \
	%D%/test_recovery \
	%D%/test_sources \
	%D%/test_translator
%C%_test_catalog_LDADD = librecoverd.la $(LDADD)
%C%_test_coordinator_LDADD = librecoverd.la $(LDADD)
EXTRA_%C%_test_coordinator_DEPENDENCIES = spillway-fetch
%C%_test_lustre_LDADD = librecovery-source.la librecovery.la $(LDADD)
%C%_test_patch_map_LDADD = librecovery-source.la librecovery.la $(LDADD)
%C%_test_recovery_LDADD = librecoverd.la $(LDADD)
%C%_test_sources_LDADD = librecovery-source.la librecovery.la $(LDADD)
%C%_test_translator_LDADD = libxlator-recovery.la $(LDADD)
%C%_test_patch_map_CPPFLAGS = $(AM_CPPFLAGS) -isystem .

# The one new file of the first patch, for its test.
BUILT_SOURCES = lustre_renew.h
CLEANFILES += lustre_renew.h
lustre_renew.h: lustre-patches/0001-uapi-describe-renewed-objects-and-their-patch-maps.patch
	sed -n '/^+++ .*lustre_renew.h/,$$ { /^+++\|lustre_user.h/!s/^+//p; }' $< >$@
