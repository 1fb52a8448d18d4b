"""The files that the manual's reference pages suppose their reader to have. Each function that a
`<!-- given: NAME -->` comment names writes small ones into the working directory."""

import csv
import shutil
from pathlib import Path

import manual
import numpy as np
import program
from checkpoints import png
from messages import field, snapshot_record
from safetensors.numpy import save_file

import singa_like as sl

CLASSES = np.arange(60) % 3


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)


def command(line):
    done = program.run(".", *line.split())
    assert done.returncode == 0, done.stderr


def table(names, **columns):
    for name in names.split():
        with Path(name).open("w", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def flowers():
    length, width = (noise(2, 60) / 4 + CLASSES + 2).round(1)
    species = np.array(["setosa", "versicolor", "virginica"])[CLASSES]
    table("flowers.csv new_flowers.csv test.csv", length=length, width=width, species=species)


def flowers_job():
    flowers()
    command("init flowers.csv")


def prices():
    size, colour = (noise(60) + 4).round(2), np.array(["red", "green", "blue"])[CLASSES]
    price, days = (size * 100 + CLASSES * 50).round(), (size * 7).round()
    table("sales.csv new_sales.csv", size=size, colour=colour, price=price)
    table("trips.csv new_trips.csv", size=size, colour=colour, fare=price)
    table("houses.csv", size=size, colour=colour, price=price, days_to_sell=days)
    table("survey.csv", size=["n/a", *size[1:]], colour=colour)
    table("sold.csv test.csv", size=size, colour=colour, sold=np.where(size > 4, "yes", "no"))


def sold_job():
    prices()
    command("init sold.csv")


def tickets():
    topic = np.array(["card", "loan", "refund"])[CLASSES]
    text = [f"Please help me with my {each}, it is number {i}" for i, each in enumerate(topic)]
    table("tickets.csv new_tickets.csv", text=text, topic=topic)
    for name in "lines.txt", "reviews.txt":
        write(name, "A fine film.\nA dull one.\n")


def tickets_job():
    tickets()
    command("init tickets.csv --pretrained hf:sentence-transformers/all-MiniLM-L6-v2")


def notes():
    write("notes.txt", "".join(f"The note {i} is short.\n" for i in range(40)))


def sparse_rows():
    for name in "rows.svm", "new_rows.svm":
        write(
            name, "".join(f"{label} {label + 1}:1 {i + 4}:0.5\n" for i, label in enumerate(CLASSES))
        )


def picture(brightness, side=16):
    return png((noise(side, side, 3) * 9 + brightness).clip(0, 255).astype(np.uint8))


def photos():
    for i, label in enumerate(CLASSES[:30]):
        for folder in "photos", "test_photos":
            write(f"{folder}/{('cat', 'dog', 'fox')[label]}/{i}.png", picture(40 + 70 * label + i))
    for name in "photo.jpg", "new_photo.jpg":
        write(name, picture(100))


def photos_job():
    photos()
    command("init photos")


def roads():
    photos()
    for i in range(10):
        mask = np.broadcast_to(np.arange(16)[:, None, None] > i + 2, (16, 16, 3))
        for folder in "roads", "more":
            write(f"{folder}/images/{i}.png", png(mask.astype(np.uint8) * 100 + 50))
            write(f"{folder}/masks/{i}.png", png(mask.astype(np.uint8) * 255))


def arrays():
    """With the job that opens jobs.md."""
    np.save("images.npy", noise(60, 3, 8, 8))
    np.save("labels.npy", CLASSES)
    steps = manual.steps(manual.ROOT / "docs/jobs.md")
    write("job.prototxt", next(step.text for step in steps if step.kind == "prototxt"))


def dense_job():
    """For four features and two classes."""
    np.save("x.npy", noise(60, 4))
    np.save("y.npy", CLASSES % 2)
    write(
        "job.prototxt",
        """input_shape: 4
        data { train { path: "x.npy" labels: "y.npy" } }
        layer { name: "fc" type: "dense" dense_conf { num_output: 2 } }""",
    )


def run():
    """Of the job that is there."""
    command("train job.prototxt --out run --set epochs=2")


def saved_weights():
    """For dense_job's net."""
    weight, bias = noise(4, 2), noise(2)
    write("saved.bin", snapshot_record(b"fc/weight", weight) + snapshot_record(b"fc/bias", bias))
    command("import job.prototxt --weights saved.bin --out net.safetensors")
    command("export net.safetensors --format nncombinator-text --out net.txt")


def onnx_net():
    photos()
    layers = [sl.layers.Convolution(4, 3), sl.layers.ReLU(), sl.layers.Dense(3)]
    sl.Net(layers, input_shape=(3, 16, 16)).export("net.onnx")


def imported_model():
    onnx_net()
    command("import net.onnx --out model.safetensors")


def caffe_nets():
    photos()
    layer = """layer { name: "fc" type: "InnerProduct" bottom: "data" top: "fc"
                       inner_product_param { num_output: 3 bias_term: false } }"""
    write("deploy.prototxt", f'input: "data" input_dim: [1, 3, 16, 16]\n{layer}')
    blob = field(7, field(1, 3) + field(1, 768)) + field(5, noise(3, 768).tobytes())
    write("net.caffemodel", field(100, field(1, b"fc") + field(7, blob)))

    data = 'layer { name: "mnist" type: "Data" top: "data" top: "label" }'
    loss = 'layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" }'
    write("train_test.prototxt", f"{data}\n{layer}\n{loss}")
    for i, label in enumerate(CLASSES[:30]):
        write(f"digits/{label}/{i}.png", picture(40 + 70 * label + i, side=28))


def clone():
    """What the examples take from a clone of the repository."""
    for folder in "bench/jobs", "examples":
        shutil.copytree(manual.ROOT / folder, folder, ignore=shutil.ignore_patterns("data"))


def resnet_weights():
    clone()
    save_file({"conv1.weight": noise(64, 3, 7, 7)}, "resnet18.safetensors")
