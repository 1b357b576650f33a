# shellcheck shell=bash
# Wine without a display, in a prefix inside the build, with a stand-in for WSL that runs the Linux compiler process.

windows_build=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)/build-windows
export WINEPREFIX=$windows_build/wine WINEDEBUG=-all WINEARCH=win64 LC_ALL=C.UTF-8
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winex11.drv=d'
unset DISPLAY WAYLAND_DISPLAY
wine=/usr/lib/wine/wine64
wineserver=/usr/lib/wine/wineserver

# Fails if Wine itself does not work on this machine.
prepare_wine() {
    local system=$WINEPREFIX/drive_c/windows/system32
    if [[ ! -f $system/wsl.exe ]]; then
        timeout 600 "$wine" wineboot --init </dev/null &>"$windows_build/wine.log" || return
        # A crash must end the program, and not wait in a debugger.
        timeout 100 "$wine" reg add 'HKLM\Software\Microsoft\Windows NT\CurrentVersion\AeDebug' /v Debugger /d '' /f \
            </dev/null &>>"$windows_build/wine.log" || return
        ln -sfn "$windows_build/tests/windows/wsl.exe" "$system/wsl.exe"
    fi
    ln -sfn "$windows_build/../build/libexec/zluda/zluda-compiler" "$windows_build/bin/zluda-compiler"
    # Without this, Wine starts its services again for each program.
    "$wineserver" --persistent=30 </dev/null &>/dev/null || true
}
