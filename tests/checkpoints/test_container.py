import json
import os
import random
import subprocess
import sys
import time

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

from lispllm.checkpoints import CheckpointError, read_image, write_image

TENSORS = {
    "matrix": np.arange(6, dtype="f4").reshape(2, 3).T,
    "scalar": np.float32(2),
    "empty": np.zeros((0, 3), "f4"),
}


@pytest.fixture
def path(tmp_path):
    write_image(tmp_path / "a.image", {"note": "é\udc80"}, TENSORS)
    return tmp_path / "a.image"


def test_an_image_reads_back_here_and_in_the_safetensors_library(path):
    contents, tensors = read_image(path)
    assert contents == {"note": "é\udc80"}
    with safe_open(path, "np") as library:
        assert library.metadata()["version"] == "1"
        for name, tensor in TENSORS.items():
            assert np.array_equal(tensors[name], tensor)
            assert np.array_equal(library.get_tensor(name), tensor)


def test_an_image_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(CheckpointError, match="truncated"):
            read_image(path)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"version": "2"}, "format version 2.*up to version 1"),
        ({"format": "pt"}, "not a lispllm image"),
        ({"version": "one"}, "damaged"),
        ({"contents": "[" * 100_000}, "damaged"),
        ({"contents": json.dumps([1])}, "damaged"),
    ],
)
def test_a_newer_foreign_or_hostile_file_is_refused(path, metadata, message):
    save_file({}, path, {"format": "lispllm-image", "version": "1", "contents": "{}"} | metadata)
    with pytest.raises(CheckpointError, match=message):
        read_image(path)


def test_a_file_of_another_kind_is_never_overwritten(tmp_path, make_checkpoint):
    (tmp_path / "corpus.txt").write_text("To be, or not to be")
    for other in tmp_path / "corpus.txt", make_checkpoint() / "model.safetensors":
        before = other.read_bytes()
        with pytest.raises(CheckpointError, match="not a lispllm image"):
            write_image(other, {}, {})
        assert other.read_bytes() == before
    with pytest.raises(CheckpointError, match="no folder"):
        write_image(tmp_path / "missing" / "a.image", {}, {})


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_saving_keeps_a_link_and_the_files_privacy(path):
    path.chmod(0o600)
    link = path.with_name("link.image")
    link.symlink_to(path)
    write_image(link, {"second": True}, {})
    assert read_image(path)[0] == {"second": True}
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_disk_that_fills_at_any_point_leaves_the_old_image(path):
    resource = pytest.importorskip("resource")
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in range(0, 40_000, 997):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(CheckpointError, match="cannot save"):
                write_image(path, {}, {"weights": np.ones(10_000, "f4")})
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert path.read_bytes() == before
        assert list(path.parent.iterdir()) == [path]


SAVE_FOREVER = """import itertools, sys, numpy as np
from lispllm.checkpoints import write_image
for n in itertools.count():
    write_image(sys.argv[1], {"n": n}, {"weights": np.full(1_000_000, n, "f4")})
    print(flush=True)"""


@pytest.mark.parametrize("kills", [3, pytest.param(60, marks=pytest.mark.slow)])
def test_a_killed_save_leaves_a_whole_image_and_no_pile_of_leftovers(path, kills):
    delays = random.Random(0)
    for _ in range(kills):
        command = [sys.executable, "-c", SAVE_FOREVER, path]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as saver:
            assert saver.stdout.readline()
            time.sleep(delays.uniform(0, 0.02))
            saver.kill()
        contents, tensors = read_image(path)
        assert np.array_equal(tensors["weights"], np.full(1_000_000, contents["n"]))
        assert len(list(path.parent.iterdir())) <= 2
