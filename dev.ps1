# ./dev for Windows: `./dev.ps1 help` lists the commands. This script only installs what is missing, from MSYS2.
# The work is done in xtask/.
$ErrorActionPreference = 'Stop'

function Invoke-Checked($Program) {
    & $Program @args | Out-Host
    if ($LASTEXITCODE) { throw "$Program failed with status $LASTEXITCODE" }
}

$tools = Join-Path $env:LOCALAPPDATA 'warpline'
$msys = if ($env:MSYS2_ROOT) { $env:MSYS2_ROOT } else { 'C:\msys64' }
$isArm = [Runtime.InteropServices.RuntimeInformation]::OSArchitecture -eq 'Arm64'
$folder, $prefix = if ($isArm) { 'clangarm64', 'mingw-w64-clang-aarch64' } else { 'mingw64', 'mingw-w64-x86_64' }

if (-not (Test-Path "$msys\usr\bin\bash.exe")) {
    Write-Host "dev: installing MSYS2 in $msys"
    Invoke-Checked winget install --exact --id MSYS2.MSYS2 --location $msys --accept-source-agreements
}

if ('cargo', 'clang', 'llvm-config', 'python' | Where-Object { -not (Test-Path "$msys\$folder\bin\$_.exe") }) {
    $packages = 'cc', 'clang', 'llvm', 'python', 'python-pip', 'rust' | ForEach-Object { "$prefix-$_" }
    Write-Host "dev: installing $packages from MSYS2"
    Invoke-Checked "$msys\usr\bin\bash.exe" -lc "pacman -Sy --needed --noconfirm tar $packages"
}

$env:PATH = "$msys\$folder\bin;$msys\usr\bin;$env:PATH"
$env:LLVM_CONFIG = "$msys\$folder\bin\llvm-config.exe"
$env:WARPLINE_TOOLS = $tools
if (($version = & $env:LLVM_CONFIG --version) -notlike '22.*') { throw "Warpline needs LLVM 22, and MSYS2 has $version" }

if (-not (Test-Path "$tools\headers\.complete")) {
    Write-Host "dev: installing CCCL's and NVTX's headers in $tools"
    New-Item -ItemType Directory -Force $tools | Out-Null
    $micromamba = 'https://github.com/mamba-org/micromamba-releases/releases/download/2.3.2-0/micromamba-win-64'
    Invoke-WebRequest $micromamba -OutFile "$tools\micromamba.exe"
    # They are the same on every platform, and xtask expects Linux's layout.
    Invoke-Checked "$tools\micromamba.exe" create -y -r "$tools\mamba" -p "$tools\headers" --platform linux-64 `
        --override-channels -c conda-forge --no-deps cccl=3.0.1
    Invoke-Checked python -m pip install -q --upgrade --no-deps --target "$tools\nvtx" `
        --only-binary=:all: --platform manylinux_2_5_x86_64 nvidia-nvtx==13.0.85
    New-Item "$tools\headers\.complete" | Out-Null
}

cargo run --quiet --manifest-path "$PSScriptRoot\xtask\Cargo.toml" -- @args
exit $LASTEXITCODE
