"""Fetch raw files. Nothing reaches the data folder until all of a data set has arrived and been checked."""

import functools
import os
import shutil
import tempfile
import tomllib
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

TIMEOUT = 30  # seconds of silence


@functools.cache
def checksums() -> dict[str, dict[str, str]]:
    """For each folder, the files whose published bytes are known."""
    return tomllib.loads(Path(__file__).with_name("checksums.toml").read_text(encoding="utf-8"))


def is_published(path: Path, checksum: str) -> bool:
    import pooch

    algorithm, _, digest = checksum.partition(":")
    return pooch.file_hash(path, algorithm) == digest


def _fetch(address: str, file: str, staging: Path, archives: Path) -> None:
    """`address` is that of the file, or of a zip archive in which one member's path ends as the file's does."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT, chunk_size=2**20)
    fetched, target = pooch.retrieve(address, None, path=archives, downloader=downloader), staging / file
    target.parent.mkdir(parents=True, exist_ok=True)
    if not address.partition("?")[0].endswith(".zip"):
        shutil.move(fetched, target)
        return
    with zipfile.ZipFile(fetched) as archive:
        members = [name for name in archive.namelist() if f"/{name}".endswith(f"/{file}")]
        if len(members) != 1:
            raise ValueError(f"the archive holds {len(members)} files named {file}")
        with archive.open(members[0]) as source, target.open("wb") as sink:
            shutil.copyfileobj(source, sink)


def download(folder: str, path: Path, addresses: Mapping[str, str], read: Callable[[Path], object]) -> None:
    """Bring the files that `path` lacks, from `DRFKIT_MIRROR` if set and then from their `addresses`.

    A file must have its checksum if one is known, and together they must `read`. Raises OSError with the cause.
    """
    mirror, offline = os.environ.get("DRFKIT_MIRROR", "").rstrip("/"), os.environ.get("DRFKIT_OFFLINE", "0")
    sources = [{file: f"{mirror}/{folder}/{file}" for file in addresses}] * bool(mirror)
    sources += [dict(addresses)] * (offline in ("", "0"))
    if not sources:
        raise OSError("DRFKIT_OFFLINE is set")
    path.mkdir(parents=True, exist_ok=True)
    absent, known, problems = (
        [file for file in addresses if not (path / file).is_file()],
        checksums().get(folder, {}),
        [],
    )
    for source in sources:
        with tempfile.TemporaryDirectory(prefix=".download-", dir=path) as scratch:
            staging = Path(scratch) / "files"
            try:
                for file in absent:
                    step = source[file]
                    _fetch(step, file, staging, Path(scratch))
                    if file in known and not is_published(staging / file, known[file]):
                        raise ValueError(f"its checksum is not the published {known[file]}")
                step = "what arrived cannot be read"
                for file in addresses.keys() - absent:
                    (staging / file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path / file, staging / file)
                read(staging)
            except Exception as error:
                problems.append(f"{step}: {error}")
                continue
            for file in absent:
                (path / file).parent.mkdir(parents=True, exist_ok=True)
                (staging / file).replace(path / file)
            return
    raise OSError("; ".join(problems))
