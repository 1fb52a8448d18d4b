"""The command-line program that belongs to the package under test."""

import subprocess
from pathlib import Path

import singa_like as sl

PACKAGE = Path(sl.__file__).parent
# In a wheel, or else in a build.
PROGRAM = next(PACKAGE.glob("bin/singa-like"), PACKAGE.parents[1] / "bin/singa-like")
# Open MPI then stays on this machine, and runs as root and on fewer cores than processes.
MPI_SETTINGS = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "SINGA_MPI_TIMEOUT": "60",
}


def run(folder, *arguments, **options):
    return subprocess.run(
        [PROGRAM, *arguments], cwd=folder, capture_output=True, text=True, check=False, **options
    )
