"""tools/check_includes.py, on small trees."""

import subprocess
import sys
from pathlib import Path

import pytest

TOOL = Path(__file__).resolve().parents[2] / "tools/check_includes.py"
SOUND = {
    "include/singa-like/singa.h": '"singa-like/model/net.h"',
    "include/singa-like/core/tensor.h": "<vector>",
    "include/singa-like/model/net.h": '"singa-like/core/tensor.h" "singa-like/proto/layer.pb.h"',
    "src/core/device/cuda/status.h": "<cuda_runtime_api.h>",
    "src/core/device/cuda/stream.h": '"core/device/cuda/status.h"',
    "src/core/group/mpi/channel.h": "<mpi.h>",
    "src/io/file.h": '"singa-like/model/net.h"',
    "src/data/idx.h": '"io/file.h"',
    "include/singa-like/io/model.h": '"singa-like/model/net.h"',
    "include/singa-like/train/job.h": '"singa-like/proto/job.pb.h"',
    "src/serve/prediction.h": '"data/idx.h" "singa-like/io/model.h"',
    "src/job/net.h": '"serve/prediction.h" "singa-like/train/job.h"',
    "src/convert/onnx/import.h": '"job/net.h"',
    "src/train/run.h": '"job/net.h"',
    "src/cli/command.h": '"data/idx.h" "singa-like/singa.h"',
    "python/native/object.h": '"data/idx.h"',
    "test/support/testing.h": '"data/idx.h"',
    "test/cuda/a.cc": '<cudnn.h> "core/device/cuda/stream.h" "support/testing.h"',
    "examples/a.cc": "<singa-like/singa.h>",
}


def check(root, files):
    for name, headers in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("".join(f"#include {each}\n" for each in headers.split()))
    done = subprocess.run([sys.executable, TOOL, root], capture_output=True, text=True, check=False)
    assert not done.stderr
    return done.returncode, done.stdout.splitlines()


def test_a_sound_tree_passes(tmp_path):
    assert check(tmp_path, SOUND) == (0, [])


@pytest.mark.parametrize(
    ("file", "header", "fault"),
    [
        ("src/io/a.cc", '"data/idx.h"', "io cannot include data"),
        ("src/io/a.cc", '"../data/idx.h"', "io cannot include data"),
        ("src/io/a.cc", "<singa-like/singa.h>", "io cannot include train"),
        ("src/data/table/a.cc", '"singa-like/io/model.h"', "data cannot include serve"),
        ("src/serve/a.cc", '"singa-like/train/job.h"', "serve cannot include job"),
        ("src/job/a.cc", '"convert/onnx/import.h"', "job cannot include convert"),
        ("src/convert/a.cc", '"train/run.h"', "convert cannot include train"),
        ("python/a.i", '"cli/command.h"', "python cannot include cli"),
        ("src/io/a.cc", '"support/testing.h"', "io cannot include a file of test/"),
        ("src/core/a.cc", '"singa-like/proto/layer.pb.h"', "core knows no protobuf"),
        ("src/core/a.cc", "<google/protobuf/message.h>", "core knows no protobuf"),
        ("include/singa-like/io/a.h", '"io/file.h"', "only public headers"),
        ("examples/b.cc", '"io/file.h"', "only public headers"),
        ("src/model/a.cc", "<cublas_v2.h>", "NVIDIA's headers belong in"),
        ("src/model/a.cc", '"core/device/cuda/stream.h"', "it brings in NVIDIA's headers"),
        ("test/a.cc", "<mpi.h>", "MPI's headers belong in"),
        ("src/extra/a.cc", "<vector>", "extra has no level"),
    ],
)
def test_names_a_fault(tmp_path, file, header, fault):
    status, [line] = check(tmp_path, SOUND | {file: header})
    assert status == 1
    assert line.startswith(f"{file}:1: {header[1:-1]}: {fault}")


def test_names_each_cycle(tmp_path):
    ring = {"src/io/a.h": '"io/b.h"', "src/io/b.h": '"c.h"', "src/io/c.h": '"io/a.h"'}
    status, lines = check(tmp_path, SOUND | ring | {"src/io/self.h": '"io/self.h"'})
    assert (status, len(lines)) == (1, 2)
    assert any("src/io/a.h -> src/io/b.h" in line for line in lines)
