libbuffer_la_SOURCES += \
	%D%/assembly.c %D%/assembly.h \
	%D%/attributes.c %D%/attributes.h \
	%D%/calls.c %D%/calls.h \
	%D%/checksums.c %D%/checksums.h \
	%D%/coherence_probe.c %D%/coherence_probe.h \
	%D%/comparison.c %D%/comparison.h \
	%D%/copy.c %D%/copy.h \
	%D%/directory_map.c %D%/directory_map.h \
	%D%/fingerprint.c %D%/fingerprint.h \
	%D%/foreign_file.c %D%/foreign_file.h \
	%D%/hidden_directory.c %D%/hidden_directory.h \
	%D%/identity.c %D%/identity.h \
	%D%/inspect.c %D%/inspect.h \
	%D%/lustre_striping.c %D%/lustre_striping.h \
	%D%/membership.c %D%/membership.h \
	%D%/new_file.c %D%/new_file.h \
	%D%/overlay.c %D%/overlay.h \
	%D%/projects.c %D%/projects.h \
	%D%/shared_copy.c %D%/shared_copy.h \
	%D%/traits.c %D%/traits.h \
	%D%/transfer.c \
	%D%/visible_file.c %D%/visible_file.h
