"""Downloads, against a server that each test starts on loopback."""

import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from p2p_models import downloads
from p2p_models.errors import StudyError
from p2p_models.parcels.resources import fetch_atlas, files_in_resources

WEIGHTS, CORTICAL, SUBCORTICAL = (np.random.default_rng(seed).bytes(5000) for seed in range(3))
MAPS = {
    "HarvardOxford-cort-prob-1mm.nii.gz": CORTICAL,
    "HarvardOxford-cort-prob-2mm.nii.gz": b"not wanted",
    "HarvardOxford-sub-prob-1mm.nii.gz": SUBCORTICAL,
}
FETCHES = {
    "/weights": downloads.fetch_synthstrip,
    "/atlas": lambda resources: fetch_atlas("harvard-oxford", resources),
}


def archive(maps):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as tar:
        for name, data in maps.items():
            entry = tarfile.TarInfo(f"data/atlases/HarvardOxford/{name}")
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return content.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path not in self.server.files:
            self.send_error(404)
            return
        content = self.server.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: self.server.hang_up_after])


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {"/weights": WEIGHTS, "/atlas": archive(MAPS)}
        server.requests, server.hang_up_after = [], None
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(downloads, "SYNTHSTRIP_URL", f"{address}/weights")
        monkeypatch.setattr(downloads, "HARVARD_OXFORD_URL", f"{address}/atlas")
        monkeypatch.setattr(downloads, "SYNTHSTRIP_SHA256", hashlib.sha256(WEIGHTS).hexdigest())
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_what_is_missing_is_downloaded_once(server, tmp_path):
    resources = tmp_path / "l'étude 1"
    for fetch in [*FETCHES.values()] * 2:
        fetch(resources)
    maps = resources / "atlases/fsl/data/atlases/HarvardOxford"
    assert contents(resources) == {
        resources / "weights/synthstrip.1.pt": WEIGHTS,
        maps / "HarvardOxford-cort-prob-1mm.nii.gz": CORTICAL,
        maps / "HarvardOxford-sub-prob-1mm.nii.gz": SUBCORTICAL,
    }
    assert server.requests == ["/weights", "/atlas"]


def test_an_atlas_names_its_files_before_they_are_downloaded(tmp_path):
    named = files_in_resources("harvard-oxford", tmp_path)
    fetch_atlas("harvard-oxford", tmp_path)
    assert contents(tmp_path) == dict(zip(named, [CORTICAL, SUBCORTICAL], strict=True))


def test_a_filled_folder_is_only_read(server, tmp_path):
    for fetch in FETCHES.values():
        fetch(tmp_path)
    # The times show a write even to root, whom permissions do not stop.
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    for path in before:
        path.chmod(0o555)
    for fetch in FETCHES.values():
        fetch(tmp_path)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
    assert len(server.requests) == 2


def test_a_map_that_is_there_is_kept(tmp_path):
    cortical, subcortical = downloads.harvard_oxford_paths(tmp_path)
    cortical.parent.mkdir(parents=True)
    cortical.write_bytes(b"from FSL")
    downloads.fetch_harvard_oxford(tmp_path)
    assert contents(tmp_path) == {cortical: b"from FSL", subcortical: SUBCORTICAL}


@pytest.mark.parametrize("atlas", ["harvard-oxford-65", "neuromorphometrics"])
def test_packaged_atlases_download_nothing(server, tmp_path, atlas):
    fetch_atlas(atlas, tmp_path)
    assert not server.requests
    assert not list(tmp_path.iterdir())
    assert not files_in_resources(atlas, tmp_path)


@pytest.mark.parametrize("url", FETCHES)
@pytest.mark.parametrize("fault", ["not found", "hang-up", "flipped bit", "login page", "short"])
def test_a_bad_download_leaves_nothing(server, tmp_path, url, fault):
    good = server.files.pop(url)
    server.files |= {
        "not found": {},
        "hang-up": {url: good},
        "flipped bit": {url: good[:2000] + bytes([good[2000] ^ 1]) + good[2001:]},
        "login page": {url: b"<html>Please sign in</html>"},
        "short": {url: good[:-4]},
    }[fault]
    server.hang_up_after = 1000 if fault == "hang-up" else None
    with pytest.raises(StudyError, match="Could not download"):
        FETCHES[url](tmp_path)
    assert not contents(tmp_path)


def test_an_archive_without_a_map_is_refused(server, tmp_path):
    server.files["/atlas"] = archive({})
    with pytest.raises(StudyError, match="holds no HarvardOxford-cort-prob-1mm"):
        downloads.fetch_harvard_oxford(tmp_path)


@pytest.mark.parametrize(
    ("url", "name", "folder"),
    [
        ("/weights", "synthstrip.1.pt", "weights"),
        ("/atlas", "HarvardOxford-sub-prob-1mm.nii.gz", "atlases/fsl/data/atlases/HarvardOxford"),
    ],
)
def test_without_a_network_the_message_says_what_to_do(server, tmp_path, url, name, folder):
    server.shutdown()
    server.server_close()
    with pytest.raises(StudyError) as caught:
        FETCHES[url](tmp_path)
    for part in (name, str(tmp_path / folder), url, "deepbet", "harvard-oxford-65"):
        assert part in str(caught.value)


def test_wrong_weights_in_place_are_refused_and_left(server, tmp_path):
    path = downloads.synthstrip_path(tmp_path)
    path.parent.mkdir()
    path.write_bytes(WEIGHTS[:-1])
    with pytest.raises(StudyError, match="checksum"):
        downloads.fetch_synthstrip(tmp_path)
    assert path.read_bytes() == WEIGHTS[:-1]
    assert not server.requests


def test_the_real_weights_have_the_pinned_checksum(test_data, monkeypatch):
    monkeypatch.undo()
    weights = downloads.synthstrip_path(test_data / "resources").read_bytes()
    assert hashlib.sha256(weights).hexdigest() == downloads.SYNTHSTRIP_SHA256
