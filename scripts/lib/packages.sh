# shellcheck shell=bash
# Installs what the scripts need and the machine lacks. Debian's packages go to the system, through sudo for a user who is
# not root; Python wheels go to a folder of the user's.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
tools=${ZLUDA_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/zluda-tools}
export ZLUDA_TOOLS=$tools

build_packages=(
    ccache clang-22 cmake g++ git lld-22 ninja-build python3 python3-venv
    catch2 libcapstone-dev libcli11-dev libfmt-dev liblld-22-dev liblz4-dev libxxhash-dev libzstd-dev llvm-22-dev
    libze-dev nlohmann-json3-dev ocl-icd-opencl-dev spirv-headers spirv-tools zlib1g-dev
)
lint_packages=(clang-format-22 clang-tidy-22 shellcheck)

need_debian() {
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "Packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
            exit 1
        fi
        as_root=(sudo)
    fi
    echo "Installing Debian packages: ${missing[*]}"
    "${as_root[@]}" apt-get -qq -o Acquire::Retries=3 update
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -y -o Acquire::Retries=3 --no-install-recommends install "${missing[@]}" >/dev/null
}

# need_wheels FOLDER PIP-ARGUMENTS...: a virtual environment under $tools that holds exactly these.
need_wheels() (
    folder=$tools/$1
    shift
    mkdir -p "$tools"
    exec 9>"$folder.lock"
    flock 9
    [[ $(cat "$folder/.installed" 2>/dev/null) != "$*" ]] || return 0
    echo "Installing into $folder: $*"
    python3 -m venv --clear "$folder"
    "$folder/bin/pip" install -q --disable-pip-version-check "$@"
    echo "$*" >"$folder/.installed"
)

# link_wheel_folder ENVIRONMENT PATH NAME: gives a folder inside site-packages a short name under $tools.
link_wheel_folder() {
    ln -sfn "$tools/$1"/lib/python3*/site-packages/"$2" "$tools/$3"
}

need_toolkit() {
    local nvcc
    nvcc=$(command -v nvcc || echo /usr/local/cuda/bin/nvcc)
    if "$nvcc" --version 2>/dev/null | grep -q 'release 13\.0'; then return 0; fi
    need_wheels toolkit-wheels 'nvidia-cuda-nvcc==13.0.*' 'nvidia-cuda-runtime==13.0.*' 'nvidia-cuda-cccl==13.0.*' \
        'nvidia-cuda-crt==13.0.*' 'nvidia-nvvm==13.0.*'
    link_wheel_folder toolkit-wheels nvidia/cu13 cuda
    ln -sfn lib "$tools/cuda/lib64"
}

# The toolkit may lack the maths libraries' headers, or have other versions. Only the headers of the wheels are kept.
need_maths_headers() (
    include=$(dirname "$(realpath "$(command -v nvcc || echo /usr/local/cuda/bin/nvcc)" 2>/dev/null)")/../include
    version=$(awk '$1 == "#define" && $2 ~ /^(CUBLAS_VER|CUDNN|CUFFT_VER)_(MAJOR|MINOR)$/ { printf "%s.", $3 }' \
        "$include/cublas_api.h" "$include/cudnn_version.h" "$include/cufft.h" 2>/dev/null || true)
    [[ ! -e $tools/maths-headers && ($version != 13.1.9.19.12.0. || -e $tools/cuda) ]] || return 0
    need_wheels maths-wheels --no-deps nvidia-cublas==13.1.0.3 nvidia-cudnn-cu13==9.19.0.56 nvidia-cufft==12.0.0.61
    headers=$(mktemp -d "$tools/maths-headers.XXXXXX")
    cp "$tools"/maths-wheels/lib/python3*/site-packages/nvidia/*/include/{cublas,cudnn,cufft,cudalibxt}*.h "$headers"
    mv -T "$headers" "$tools/maths-headers"
    rm -r "$tools/maths-wheels"
)

need_build_tools() {
    need_debian "${build_packages[@]}"
    need_toolkit
    need_maths_headers
    need_wheels openblas-wheel --no-deps scipy-openblas32==0.3.34.481.8
}

# The older CUDA runtimes that one test program also runs on: $tools/cudart-12/lib and $tools/cudart-11/lib.
need_test_tools() {
    need_debian gdb
    need_wheels cudart-12-wheel --no-deps 'nvidia-cuda-runtime-cu12==12.9.*'
    link_wheel_folder cudart-12-wheel nvidia/cuda_runtime cudart-12
    need_wheels cudart-11-wheel --no-deps 'nvidia-cuda-runtime-cu11==11.8.*'
    link_wheel_folder cudart-11-wheel nvidia/cuda_runtime cudart-11
    # The maths libraries' tests work out their expected values with it.
    need_wheels numpy numpy==2.4.6
    # The simulated Intel GPU: the Level Zero loader, Intel's OpenCL CPU runtime, and two more checkers of SPIR-V.
    need_debian libze1 intel-opencl-icd llvm-spirv-15
    need_wheels intel-runtime --no-deps intel-opencl-rt==2026.2.0 intel-cmplr-lib-rt==2026.2.1 tbb==2023.2.0
}

# For the suite `compilers`: NVRTC and nvJitLink of CUDA 12 and 13, and CuPy.
need_run_time_compilers() {
    need_wheels compilers cupy-cuda13x==14.2.0 numpy==2.4.6 'cuda-toolkit[nvrtc,nvjitlink,cudart,cccl]==13.0.3.0' \
        'nvidia-cuda-nvrtc-cu12==12.9.*' 'nvidia-nvjitlink-cu12==12.9.*'
}

# The Python packages that compile kernels as they run, about 2 GB, in $tools/apps.
need_python_applications() {
    need_debian python3-dev
    need_wheels apps cupy-cuda13x==14.2.0 'numba-cuda[cu13]==0.30.4' numba==0.68.1 triton==3.9.0 warp-lang==1.20.1 \
        cuda-core==1.3.1 cuda-bindings==13.5.1 nvidia-ml-py==13.620.70 numpy==2.4.6 \
        'cuda-toolkit[nvrtc,cudart,cccl,curand,nvvm]==13.0.3.0'
}

# need_sources NAMES...: Debian's source packages, in $tools/sources, for libraries that its cross toolchains lack.
need_sources() (
    need_debian bzip2 xz-utils
    mkdir -p "$tools"
    exec 9>"$tools/sources.lock"
    flock 9
    missing=()
    for name; do [[ -d $tools/sources/$name ]] || missing+=("$name"); done
    ((${#missing[@]})) || return 0
    echo "Installing into $tools/sources: Debian's sources of ${missing[*]}"
    rm -rf "$tools/sources.part"
    mkdir -p "$tools"/{sources,sources.part/apt/lists/partial}
    cd "$tools/sources.part/apt" || exit
    # The system's own mirrors, with lists of our own, so that no setting changes and root is not needed.
    # shellcheck disable=SC2016
    apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Created-By: Packages' \
        'Component: main' "Release: $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" | sort -u >sources.list
    apt=(apt-get -qq -o Acquire::Retries=3 -o "APT::Sandbox::User=$(id -un)" -o "Dir::Etc::SourceList=$PWD/sources.list"
        -o Dir::Etc::SourceParts=/dev/null -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
    # A mirror of another vendor's may have no sources.
    "${apt[@]}" update || true
    "${apt[@]}" source --download-only "${missing[@]}"
    rm -f ./*.asc
    for name in "${missing[@]}"; do
        mkdir "../$name"
        tar -xf "$name"_*.orig.tar.* -C "../$name" --strip-components=1
        mv "../$name" "$tools/sources"
    done
    rm -r "$tools/sources.part"
)

need_windows_tools() {
    need_debian g++-mingw-w64-x86-64-posix libz-mingw-w64-dev wine wine64
    need_sources libzstd lz4
}

need_aarch64_tools() {
    need_debian libstdc++-12-dev-arm64-cross qemu-user
    need_sources libzstd lz4 zlib
}

need_sanitizers() {
    need_debian libclang-rt-22-dev
}

# The Blender Foundation's wheel asks for Python 3.11, which is Debian 12's.
need_blender() {
    need_debian libgl1 libsm6 libxfixes3 libxi6 libxkbcommon0 libxrender1 libxxf86vm1 zstd
    need_wheels blender bpy==5.0.1
}

need_lint_tools() {
    need_debian "${lint_packages[@]}"
    need_wheels lint 'ruff==0.14.*' 'mypy==1.18.*'
}

# cannot_test REASON: ends a script whose tests cannot start. That is a failure unless ZLUDA_TEST_MAY_SKIP is 1.
cannot_test() {
    echo "${0##*/}: NOTHING WAS TESTED: the build is done, but $1" >&2
    if [[ ${ZLUDA_TEST_MAY_SKIP:-} == 1 ]]; then exit 0; fi
    exit 1
}

# build_preset NAME [TARGETS...]: builds in build-NAME.
build_preset() {
    [[ -f $root/build-$1/build.ninja ]] || (cd "$root" && cmake --preset "$1")
    ninja -C "$root/build-$1" -j "$(nproc)" "${@:2}"
}

# build_project [TARGETS...]
build_project() {
    [[ -f $root/build/build.ninja ]] || (cd "$root" && cmake --preset default)
    ninja -C "$root/build" -j "$(nproc)" "$@"
}
