"""Makes a wheel carry the libraries that it needs, and their licence notices."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from auditwheel.wheeltools import InWheel

# They are large, and must suit the user's driver.
NVIDIA = ["libcuda*", "libcublas*", "libcudnn*", "libnccl*", "libnv*"]
# They must suit the user's launcher and network. Only a run under a launcher loads them.
MPI = ["libmpi*", "libopen-pal*", "libopen-rte*"]
# Libraries of headers alone, whose code is in ours.
COMPILED_IN = ["libcli11-dev", "libhowardhinnant-date-dev", "nlohmann-json3-dev"]
COMMON_LICENCES = Path("/usr/share/common-licenses")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def needed_libraries(wheel: Path) -> dict[str, Path]:
    """The files that the wheel's library loads on this system, by name."""
    with InWheel(wheel) as tree:
        listing = output_of("ldd", *tree.rglob("libsinga-like.so"))
    paths = [Path(path).resolve() for path in re.findall(r"=> (/.*) \(0x", listing)]
    return {path.name: path for path in paths}


def package_of(library: Path) -> str:
    """The Debian package that installed a file. It may know /usr/lib as /lib."""
    for path in (str(library), str(library).removeprefix("/usr")):
        owner = subprocess.run(
            ["dpkg-query", "--search", path], capture_output=True, text=True, check=False
        )
        if owner.returncode == 0:
            return owner.stdout.partition(":")[0]
    sys.exit(f"{library} is from no Debian package, so its licence is unknown; use the system's")


def write_notices(folder: Path, contents: dict[str, str]) -> None:
    """Copies the notice of each package, and the licences that the notices refer to."""
    (folder / COMMON_LICENCES.name).mkdir(parents=True)
    index = ["This wheel holds code of these Debian packages. `apt-get source` gets its source.\n"]
    for content, package in sorted(contents.items()):
        notice = Path("/usr/share/doc", package, "copyright")
        if not notice.exists():
            sys.exit(f"{notice} is missing; reinstall {package} with its documentation")
        shutil.copyfile(notice, folder / f"{package}.txt")
        for name in re.findall(rf"{COMMON_LICENCES}/([\w.-]*\w)", notice.read_text("utf-8")):
            if (COMMON_LICENCES / name).exists():
                shutil.copyfile(COMMON_LICENCES / name, folder / COMMON_LICENCES.name / name)
        source = output_of("dpkg-query", "-W", "-f${source:Package}=${source:Version}\n", package)
        index.append(f"{content}: {source.splitlines()[0]}, see {package}.txt")
    (folder / "README.txt").write_text("\n".join(index) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path, help="as pip built it")
    parser.add_argument("folder", type=Path, help="gets the new wheel")
    args = parser.parse_args()
    if not shutil.which("dpkg-query"):
        sys.exit("the notices come from Debian's packages; elsewhere, use `pip install .`")

    origins = needed_libraries(args.wheel)
    with tempfile.TemporaryDirectory() as scratch:
        repair = [sys.executable, "-m", "auditwheel", "repair", "-z1", "-w", scratch]
        excluded = [f"--exclude={pattern}" for pattern in NVIDIA + MPI]
        repaired = subprocess.run(
            [*repair, *excluded, args.wheel], capture_output=True, text=True, check=False
        )
        if repaired.returncode != 0:
            sys.exit(f"auditwheel failed:\n{repaired.stderr}")
        [wheel] = Path(scratch).glob("*.whl")
        result = args.folder / wheel.name
        with InWheel(wheel, result) as tree:
            contents = {f"{package} (compiled in)": package for package in COMPILED_IN}
            for copy in (tree / "singa_like.libs").iterdir():
                name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", copy.name)  # auditwheel adds a hash.
                contents[copy.name] = package_of(origins[name])
            [info] = tree.glob("*.dist-info")
            write_notices(info / "licenses/bundled", contents)
    print(f"{result} ({result.stat().st_size / 1e6:.1f} MB)")


if __name__ == "__main__":
    main()
