# shellcheck shell=bash
# Unpacks packages of Debian unstable with a private apt, so the system's packages stay as they are.
# The script that sources this defines `fail`, and `state`, which is apt's folder.
: "${state:?}"

# Prints the address of the system's Debian archive. Until apt has its lists, only the release's name tells which it is.
mirror() {
    local codename
    codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # apt expands it.
    local targets=(apt-get indextargets --format '$(REPO_URI)' 'Component: main')
    { "${targets[@]}" 'Label: Debian' && "${targets[@]}" --no-release-info "Release: $codename"; } | sed -n 1p
}

private() { "$1" --config-file "$state/apt.conf" "${@:2}"; }

# Takes Debian's name of a processor. The system's settings apply, for its proxy, but not its hooks.
start_apt() {
    local uri
    type -P apt-get >/dev/null || fail 'this needs Debian'
    uri=$(mirror)
    [[ -n $uri ]] || fail "apt's sources name no Debian archive"
    mkdir -p "$state"/{lists/partial,archives/partial,empty}
    # An empty status makes apt fetch every library.
    touch "$state/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg target=Packages] $uri unstable main" \
        >"$state/sources.list"
    cat >"$state/apt.conf" <<END
#clear APT::Update;
#clear APT::Default-Release;
#clear APT::Architectures;
#clear DPkg;
Dir::State "$state";
Dir::State::status "$state/status";
Dir::Cache "$state";
Dir::Log "$state";
Dir::Etc::sourcelist "$state/sources.list";
Dir::Etc::sourceparts "$state/empty";
Dir::Etc::preferences "$state/preferences";
Dir::Etc::preferencesparts "$state/empty";
APT::Architecture "$1";
APT::Architectures "$1";
APT::Sandbox::User "$(id --user --name)";
END
    private apt-get update --quiet --error-on=any
}

# Prints the package with the highest version in its name, of those whose whole name matches.
newest_package() {
    local package
    package=$(private apt-cache search --names-only "^$1$" | cut -d' ' -f1 | sort --version-sort | tail -n 1)
    [[ -n $package ]] || fail "Debian unstable has no package $1"
    echo "$package"
}

# Takes a folder and packages. Unpacks them and all that they depend on, except what an earlier call has unpacked.
unpack() {
    local file
    private apt-get install --quiet=2 --yes --download-only --no-install-recommends "${@:2}"
    cp "$state/status" "$state/status.new"
    for file in "$state"/archives/*.deb; do
        [[ -e $file ]] || continue
        dpkg-deb --extract "$file" "$1"
        printf 'Status: install ok installed\n%s\n\n' "$(dpkg-deb --field "$file")" >>"$state/status.new"
        rm "$file"
    done
    mv "$state/status.new" "$state/status"
}
