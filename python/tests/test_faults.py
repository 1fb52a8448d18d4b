"""Kills and full disks, for runs on text, checkpoints, masks and tables. Those on arrays are in
test/cli/."""

import resource
import signal
import subprocess

import numpy as np
import pandas as pd
import pytest
from checkpoints import png
from program import PROGRAM, run
from test_pretrained import checkpoint, tuning_job

# Each of these keeps a state of its own between steps.
SETTINGS = """
    average_weights: 0.9 accumulate: 2 schedule { type: "plateau" patience: 0 gamma: 0.9 }
    threads: 1 checkpoint_minutes: 0"""
TRAIN = [PROGRAM, "train", "job.prototxt", "--set", "epochs=12", "--resume"]


def text(folder):
    (folder / "notes.txt").write_text("".join(f"{i} times two is {2 * i}\n" for i in range(30)))
    (folder / "job.prototxt").write_text(f"""
        data {{ train {{ path: "notes.txt" }} text {{ context: 12 }} validation_fraction: 0.2 }}
        layer {{ name: "tokens" type: "embedding" embedding_conf {{ num_output: 8 }} }}
        layer {{ type: "transformer" transformer_conf {{
                 num_layers: 1 num_heads: 2 causal: true rotary: true dropout: 0.1 }} }}
        layer {{ type: "dense" dense_conf {{ axis: -1 tie: "tokens" }} }}
        loss {{ label_smoothing: 0.1 }} batch_size: 8 device: "cpu" {SETTINGS}""")
    return TRAIN


def lora(folder):
    head = 'layer { type: "dense" dense_conf { num_output: 2 } }'
    tuning_job(folder, checkpoint(folder, "BertModel"), head, "lora { rank: 2 }" + SETTINGS)
    return [*TRAIN, "--set", "data.validation_fraction=0.25"]


def masks(folder):
    for name in "images", "masks":
        (folder / name).mkdir()
        for i in range(20):
            colours = 255 * np.eye(3, dtype=np.uint8)
            pixels = colours[np.random.default_rng(i).integers(0, 3, (8, 8))]
            (folder / name / f"{i}.png").write_bytes(png(pixels))
    (folder / "job.prototxt").write_text(f"""
        data {{ train {{ path: "images" labels: "masks" }} validation_fraction: 0.2
                augment {{ pad: 1 flip: true min_area: 0.5 contrast: 0.2 }} }}
        layer {{ type: "convolution"
                 convolution_conf {{ num_output: 4 kernel_size: 2 stride: 2 }} }}
        layer {{ type: "groupnorm" groupnorm_conf {{ num_groups: 2 }} }}
        layer {{ type: "deconvolution"
                 convolution_conf {{ num_output: 3 kernel_size: 2 stride: 2 }} }}
        loss {{ type: "focal" }} batch_size: 4 device: "cpu" {SETTINGS}""")
    return TRAIN


def table(folder):
    rng = np.random.default_rng(0)
    columns = {
        "day": pd.date_range("2024-01-01", periods=60, freq="37h"),
        "shop": rng.choice(list("abcdef"), 60),
        "note": rng.choice(["left at the door", "nobody at home", "signed for"], 60),
        "size": rng.normal(size=60),
        "weight": rng.uniform(1, 2, 60),
        "hours": rng.normal(40, 9, 60),
    }
    pd.DataFrame(columns).to_csv(folder / "rows.csv", index=False)
    (folder / "job.prototxt").write_text(f"""
        data {{ train {{ path: "rows.csv" }} target: "hours" validation_fraction: 0.2
                table {{ date_column: "day" embedded_column: "shop" word_column: "note"
                         weight_column: "weight" bound_outliers: true }} }}
        layer {{ type: "columns" }}
        layer {{ type: "ensemble" ensemble_conf {{ num_output: 2 hidden: 8 members: 2 }} }}
        loss {{ type: "quantile" quantile: [0.1, 0.9] }} batch_size: 8 device: "cpu" {SETTINGS}""")
    return TRAIN


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def kill_after_a_save(folder, command, saves, signal_number):
    """Signals a run into broken/ once it has replaced its checkpoint that often."""

    def version():
        path = folder / "broken/checkpoint.safetensors"
        return path.read_bytes() if path.exists() else None

    seen = {version()}
    with subprocess.Popen([*command, "broken"], cwd=folder, stderr=subprocess.DEVNULL) as process:
        while len(seen) <= saves and process.poll() is None:
            seen.add(version())
        process.send_signal(signal_number)
    return process.returncode


@pytest.mark.parametrize("write_job", [text, lora, masks, table])
def test_a_killed_run_resumes_to_the_same_bits(tmp_path, write_job):
    command = [*write_job(tmp_path), "--out"]
    subprocess.run([*command, "whole"], cwd=tmp_path, check=True)
    assert kill_after_a_save(tmp_path, command, 1, signal.SIGKILL) == -signal.SIGKILL
    for saves in range(2, 7):
        kill_after_a_save(tmp_path, command, saves, signal.SIGKILL if saves % 2 else signal.SIGTERM)
    subprocess.run([*command, "broken"], cwd=tmp_path, check=True)
    assert files_in(tmp_path / "broken") == files_in(tmp_path / "whole")


@pytest.mark.parametrize(
    "call",
    [
        ["quantize", "BertModel", "--out", "kept.safetensors"],
        ["embed", "BertModel", "lines.txt", "--output", "kept.npy"],
        ["export", "BertModel", "--format", "transformers", "--out", "folder"],
    ],
)
def test_a_full_disk_leaves_the_earlier_files(tmp_path, call):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    checkpoint(tmp_path, "BertModel")
    for name in "kept.safetensors", "kept.npy", "lines.txt":
        (tmp_path / name).write_text("a cat\n" * 100)
    before = contents()
    outcome = run(tmp_path, *call, preexec_fn=fill_disk)
    assert outcome.returncode == 1
    assert call[-1] in outcome.stderr
    assert contents() == before
    assert run(tmp_path, *call).returncode == 0
