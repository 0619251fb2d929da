check_PROGRAMS += \
	%D%/test_config \
	%D%/test_signatures \
	%D%/test_spillwayd
%C%_test_signatures_LDADD = libspillwayd.la $(LDADD)
%C%_test_config_CPPFLAGS = $(AM_CPPFLAGS) -DSOURCE_ROOT='"$(abs_srcdir)"' \
	-DBUILD_ROOT='"$(abs_builddir)"'
EXTRA_%C%_test_config_DEPENDENCIES = document-settings$(EXEEXT)
%C%_test_spillwayd_LDADD = libspillwayd.la $(LDADD) $(CGROUP_LIBS)
