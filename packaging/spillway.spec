# For EL 9.3 and later, and Fedora. From `make dist`: rpmbuild -tb spillway-0.1.0.tar.gz
# The translators load only into the Gluster that they were built for.
%global gluster_version %(pkg-config --modversion glusterfs-api 2>/dev/null | cut -d. -f2- | grep . || echo 0)
%global gluster_directory %{_libdir}/glusterfs/%{gluster_version}
%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}

Name:           spillway
Version:        0.1.0
Release:        1%{?dist}
Summary:        Burst buffer for GlusterFS
License:        LicenseRef-Not-Granted
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc help2man libacl-devel make redis systemd-rpm-macros xfsprogs-devel
BuildRequires:  pkgconfig(glib-2.0) >= 2.68 pkgconfig(libcgroup) >= 2.0 pkgconfig(libcurl) >= 7.76
BuildRequires:  pkgconfig(cmocka) pkgconfig(glusterfs-api) pkgconfig(hiredis) pkgconfig(inih)
BuildRequires:  pkgconfig(jansson) pkgconfig(openssl) pkgconfig(libisal) pkgconfig(libtirpc) pkgconfig(mount)
BuildRequires:  pkgconfig(liburcu-bp) pkgconfig(libxml-2.0) pkgconfig(sqlite3) pkgconfig(uuid)
BuildRequires:  pkgconfig(liburing) >= 2.3 pkgconfig(ucx) >= 1.10

%description
Spillway turns an SSD volume of stock GlusterFS into a burst buffer that jobs can overfill.

%package server
Summary:        Spillway's translators and mover
Requires:       %{name}-client = %{version}-%{release}
Requires:       glusterfs-server = %{gluster_version}

%description server
For the volume's servers.

%package client
Summary:        Spillway's command, Slurm plugin, recovery and staging
Requires:       glusterfs-fuse = %{gluster_version}

%description client
For compute, login and head nodes.

%package staging
Summary:        Exchange of arrays between coupled applications

%description staging
The library for Spillway's staging service.

%package staging-devel
Summary:        Development files for Spillway's staging library
Requires:       %{name}-staging = %{version}-%{release}

%description staging-devel
The header and the pkg-config file.

%prep
%setup -q

%build
%configure --without-mpi --with-systemdsystemunitdir=%{_unitdir} --with-xlatordir=%{gluster_directory}/xlator/user
%make_build

%install
%make_install
find %{buildroot} -name '*.la' -delete

%check
%make_build check

%post server
%{?systemd_post:%systemd_post spillwayd.service}

%preun server
if [ "$1" = 0 ] && grep -Eqs '^user\.xlator\.(tier|scheduler|resilience|layout)=|^user\.spillway\.recovery=on' /var/lib/glusterd/vols/*/info; then
    echo "A volume still uses Spillway. First run: spillway disable VOLUME --recall" >&2
    exit 1
fi
%{?systemd_preun:%systemd_preun spillwayd.service}

%postun server
%{?systemd_postun_with_restart:%systemd_postun_with_restart spillwayd.service}

%files server
%{_sbindir}/spillwayd
%{_libexecdir}/spillway/spillway-encoder
%{_libexecdir}/spillway/spillway-salvage
%{_libexecdir}/spillway/spillway-layout
%{_libexecdir}/spillway/spillway-importer
%{_libexecdir}/spillway/spillway-mover
%{_mandir}/man8/spillwayd.8*
%{_unitdir}/spillwayd.service
%{_unitdir}/spillway-metrics@.*
%{_datadir}/spillway/monitoring
%{gluster_directory}/filter/spillway-*
%{gluster_directory}/xlator/user/layout.so
%{gluster_directory}/xlator/user/resilience.so
%{gluster_directory}/xlator/user/scheduler.so
%{gluster_directory}/xlator/user/tier.so

%files client
%doc README.md docs
%dir %{_sysconfdir}/spillway
%config(noreplace) %{_sysconfdir}/spillway/*
%{_bindir}/spillway
%{_libdir}/spillway
%dir %{_libexecdir}/spillway
%{_libexecdir}/spillway/spillway-fetch
%{_libexecdir}/spillway/spillway-rdma
%{_sbindir}/spillway-*
%{_mandir}/man1/*
%{_mandir}/man5/*
%{_mandir}/man8/spillway-*
%{_unitdir}/spillway-recoverd@.service
%{_unitdir}/spillway-staged@.service
%{_datadir}/bash-completion/completions/spillway
%dir %{_datadir}/spillway
%{_datadir}/spillway/slurm
%dir %{gluster_directory}/xlator/user
%{gluster_directory}/xlator/user/pause.so
%{gluster_directory}/xlator/user/recovery.so
%{gluster_directory}/xlator/user/watchdog.so
%{gluster_directory}/xlator/user/stripe.so

%files staging
%{_libdir}/libspillway-staging.so.*

%files staging-devel
%{_includedir}/spillway-staging.h
%{_libdir}/libspillway-staging.so
%{_libdir}/pkgconfig/spillway-staging.pc
