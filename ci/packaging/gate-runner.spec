# Packs the tree that ci/release.sh has staged. It defines "staged" and "gate_version".

# The binary is already stripped, and may be for another architecture.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
# The oldest rpm that comes with glibc 2.17 reads no zstd.
%global _binary_payload w6.xzdio
%global use_source_date_epoch_as_buildtime 1
%global _buildhost release

Name: gate-runner
Version: %{gate_version}
Release: 1
Summary: Acceptance test for GPU nodes
License: MIT
Vendor: Lanes and Clocks
# What the optional scripts need is not needed to run the gate.
AutoReqProv: no
Requires: glibc >= 2.17

%description
Measures a node's NVIDIA GPUs under load, accepts or rejects it, and names
the part to fix. It uses the driver's own libraries and needs no CUDA toolkit.

%install
cp -a %{staged}/. %{buildroot}

%files
%defattr(-,root,root,-)
/opt/gate-runner
/usr/bin/gate-runner
/usr/share/bash-completion/completions/gate-runner
/usr/share/fish/vendor_completions.d/gate-runner.fish
/usr/share/zsh/site-functions/_gate-runner
/usr/share/doc/gate-runner
/usr/share/man/man1/*
