"""Packs an installed tree as a wheel: STAGING OUT VERSION. The tree is in STAGING/sidelight."""

import platform
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from elftools.elf.elffile import ELFFile

SOURCES = Path(__file__).parent
PATCHELF = Path(sys.executable).with_name("patchelf")
# Where pip puts NVIDIA's libraries, as seen from the cuda backend.
NVIDIA_FOLDERS = ["cu13", "cublas", "cuda_nvrtc", "cudnn", "nccl"]


def patch(binary: Path, *arguments: str) -> str:
    return subprocess.run(
        [PATCHELF, *arguments, binary], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def weaken_unique_symbols(binary: Path) -> None:
    """The loader merges such symbols across copies of a library. Two C++ libraries then garble streams."""
    unique, weak, info_offset = 10, 2, 4
    with binary.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".dynsym").header
    content = bytearray(binary.read_bytes())
    for at in range(table.sh_offset + info_offset, table.sh_offset + table.sh_size, table.sh_entsize):
        binding, kind = divmod(content[at], 16)
        if binding == unique:
            content[at] = weak * 16 + kind
    binary.write_bytes(content)


def give_libraries_own_names(package: Path) -> None:
    """A process loads one library of each name, and NumPy or PyTorch may have brought an older one."""
    folder = package / "lib/sidelight/libraries"
    # Exceptions need one unwinder in a process, so that comes from the system.
    (folder / "libgcc_s.so.1").unlink()
    names = {file.name: "sidelight-" + file.resolve().name for file in folder.iterdir()}
    for old, new in names.items():
        if (folder / old).is_symlink():
            (folder / old).unlink()
        else:
            patch((folder / old).rename(folder / new), "--set-soname", new)
    for binary in [package / "bin/sidelight", *package.rglob("*.so"), *folder.glob("*.so.*")]:
        weaken_unique_symbols(binary)
        needed = [name for name in patch(binary, "--print-needed").split() if name in names]
        if needed:
            patch(binary, *(word for name in needed for word in ("--replace-needed", name, names[name])))


def write_metadata(folder: Path, version: str) -> None:
    project = tomllib.loads((SOURCES.parent / "pyproject.toml").read_text())["project"]
    fields = [
        "Metadata-Version: 2.4",
        "Name: sidelight",
        f"Version: {version}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {name}" for name in project["dependencies"]),
    ]
    folder.mkdir()
    (folder / "METADATA").write_text("\n".join(fields) + "\n")
    tag = f"cp312-abi3-manylinux_2_28_{platform.machine()}"
    (folder / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: sidelight\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )
    (folder / "entry_points.txt").write_text("[console_scripts]\nsidelight = sidelight_command:main\n")


def main(staging: Path, out: Path, version: str) -> None:
    package = staging / "sidelight"
    shutil.copytree(
        SOURCES / "sidelight", package, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
    )
    shutil.copy(SOURCES / "sidelight_command.py", staging)
    patch(
        package / "_native.abi3.so",
        "--force-rpath",
        "--set-rpath",
        "$ORIGIN/lib/sidelight:$ORIGIN/lib/sidelight/libraries",
    )
    for backend in package.glob("lib/sidelight/backends/cuda.so"):
        folders = [
            patch(backend, "--print-rpath").strip(),
            *(f"$ORIGIN/../../../../nvidia/{name}/lib" for name in NVIDIA_FOLDERS),
        ]
        patch(backend, "--force-rpath", "--set-rpath", ":".join(folders))
    give_libraries_own_names(package)
    write_metadata(staging / f"sidelight-{version}.dist-info", version)
    for earlier in out.glob("sidelight-*.whl"):
        earlier.unlink()
    subprocess.run([sys.executable, "-m", "wheel", "pack", staging, "--dest-dir", out], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
