"""Fetch raw files. Nothing reaches the data folder until all of a data set has arrived and been checked."""

import functools
import hashlib
import os
import shutil
import tempfile
import tomllib
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path

TIMEOUT = 30  # seconds of silence


@functools.cache
def checksums() -> dict[str, dict[str, str]]:
    """For each folder, the files whose published bytes are known."""
    return tomllib.loads(Path(__file__).with_name("checksums.toml").read_text(encoding="utf-8"))


def stamp(path: str | Path) -> tuple[str, int, int, int]:
    """What changes with a file's content, so that its hash can be remembered."""
    stat = os.stat(path)
    return str(path), stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size


@functools.cache
def _digest(algorithm: str, path: str, *_: int) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def is_published(path: Path, checksum: str) -> bool:
    algorithm, _, digest = checksum.partition(":")
    return _digest(algorithm, *stamp(path)) == digest


def _extract(archive_file: Path, file: str, target: Path) -> None:
    with zipfile.ZipFile(archive_file) as archive:
        members = [name for name in archive.namelist() if f"/{name}".endswith(f"/{file}")]
        if len(members) != 1:
            raise ValueError(f"the archive holds {len(members)} files named {file}")
        with archive.open(members[0]) as source, target.open("wb") as sink:
            shutil.copyfileobj(source, sink)


def _fetch(address: str, file: str, checksum: str | None, staging: Path, archives: Path) -> None:
    """`address` is that of the file, or of a zip archive in which one member's path ends as the file's does.

    An archive stays in `archives`, and is taken from there the next time, unless it is itself at fault.
    """
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT, chunk_size=2**20)
    target, zipped = staging / file, address.partition("?")[0].endswith(".zip")
    target.parent.mkdir(parents=True, exist_ok=True)
    place = {"path": archives} if zipped else {"path": target.parent, "fname": target.name}
    fetched = Path(pooch.retrieve(address, None, downloader=downloader, **place))
    try:
        if zipped:
            _extract(fetched, file, target)
        if checksum and not is_published(target, checksum):
            raise ValueError(f"its checksum is not the published {checksum}")
    except ValueError, zipfile.BadZipFile, zlib.error:
        fetched.unlink()
        raise


def download[T](folder: str, path: Path, addresses: Mapping[str, str], read: Callable[[Path], T]) -> T:
    """Bring the files that `path` lacks, from `DRFKIT_MIRROR` if set and then from their `addresses`.

    A file must have its checksum if one is known, and together they must `read`. Returns what was read, or raises
    OSError with the cause.
    """
    mirror, offline = os.environ.get("DRFKIT_MIRROR", "").rstrip("/"), os.environ.get("DRFKIT_OFFLINE", "0")
    sources = [{file: f"{mirror}/{folder}/{file}" for file in addresses}] * bool(mirror)
    sources += [dict(addresses)] * (offline in ("", "0"))
    if not sources:
        raise OSError("DRFKIT_OFFLINE is set")
    path.mkdir(parents=True, exist_ok=True)
    absent = [file for file in addresses if not (path / file).is_file()]
    known, archives, problems = checksums().get(folder, {}), path / "archives.partial", []
    for source in sources:
        with tempfile.TemporaryDirectory(prefix=".download-", dir=path) as scratch:
            staging = Path(scratch)
            try:
                for file in absent:
                    step = source[file]
                    _fetch(step, file, known.get(file), staging, archives)
                step = "what arrived cannot be read"
                for file in addresses.keys() - absent:
                    (staging / file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path / file, staging / file)
                content = read(staging)
            except Exception as error:
                problems.append(f"{step}: {error}")
                continue
            for file in absent:
                (path / file).parent.mkdir(parents=True, exist_ok=True)
                (staging / file).replace(path / file)
            shutil.rmtree(archives, ignore_errors=True)
            return content
    if any(archives.glob("*")):
        problems.append(f"the next try will use the archive in {archives}, unless you delete it")
    raise OSError("; ".join(problems))
