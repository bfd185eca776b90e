# Sourced by the scripts beside it: moves to the project's root and names what the system lacks.

set -euo pipefail
if [ -n "${SAKIA_BIN:-}" ]; then
    SAKIA_BIN=$(realpath "$SAKIA_BIN")
fi
cd "$(dirname "${BASH_SOURCE[0]}")/.."

venv=target/tools/venv/bin
# Debian keeps nginx here, off an ordinary user's path.
PATH=$PATH:/usr/sbin

kerberos_packages=(krb5-kdc krb5-admin-server libkrb5-dev libclang-dev pkg-config)
has_kerberos() {
    command -v krb5kdc && command -v kadmin.local && pkg-config --exists mit-krb5-gssapi &&
        ldconfig --print-cache | grep libclang
} >/dev/null 2>&1

# Exits with a list of every one of the given tools that is absent or too old.
require() {
    local tool missing=()
    for tool in "$@"; do
        case $tool in
        cargo) cargo --version || missing+=("cargo: Rust, from rustup") ;;
        cc) cc --version || missing+=("cc: a C compiler (Debian: build-essential)") ;;
        c++) c++ --version || missing+=("c++: a C++ compiler (Debian: build-essential)") ;;
        mvn) command -v mvn || missing+=("mvn: Apache Maven (Debian: maven)") ;;
        go) command -v go || missing+=("go: Go, 1.21 or later (Debian: golang-go)") ;;
        npm) command -v npm || missing+=("npm: Node.js, 18 or later (Debian: npm)") ;;
        micromamba) command -v micromamba || missing+=("micromamba, which installs MinIO and Helm") ;;
        kerberos)
            has_kerberos ||
                missing+=("MIT Kerberos with its KDC and headers, and libclang (Debian: ${kerberos_packages[*]})")
            ;;
        chromium | nginx | openssl | rclone) command -v "$tool" || missing+=("$tool (Debian: $tool)") ;;
        java)
            javac --release 17 --version ||
                missing+=("java: a JDK, 17 or later (Debian: default-jdk-headless)")
            ;;
        python3)
            python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' ||
                missing+=("python3: Python 3.11 or later, with venv (Debian: python3-venv)")
            ;;
        esac
    done >/dev/null 2>&1
    if [ ${#missing[@]} -gt 0 ]; then
        echo "Install these first:" >&2
        printf '  %s\n' "${missing[@]}" >&2
        exit 1
    fi
}
