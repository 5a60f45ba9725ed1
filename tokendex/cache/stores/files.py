"""The default store: a directory of files whose bytes never change, bounded in size."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator

from tokendex.cache.filenames import STORED_NAME
from tokendex.cache.stores import LAYOUT
from tokendex.cache.stores.eviction import (
    BLOCK,
    Stored,
    footprint,
    next_to_go,
    over_bound,
    with_unused_vocabularies,
)
from tokendex.cache.stores.locks import (
    BINARY,
    NO_LINKS,
    NO_WAIT,
    Claim,
    Descriptor,
    remove_quietly,
    try_lock,
)

_READ = os.O_RDONLY | BINARY | NO_WAIT
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT | BINARY | NO_WAIT
_CAN_TOUCH_DESCRIPTORS = os.utime in os.supports_fd
_WORK_FILE = rf"(?:{STORED_NAME}|evict|counters)\.[0-9a-f]+\.(?:tmp|lock)"
# Where there are no locks to tell whether a work file's owner lives, its age has to.
_ABANDONED_SECONDS = 600
_TIDY_SECONDS = 60
# A reader with a smaller bound than the writer's still hits, but a huge foreign file is never loaded.
_ALWAYS_READ = 1 << 30

# With these two files, a write seldom lists the directory. Each listing sets both right.
# One has a byte for each block in use. Writers append to it, which takes no lock.
_USAGE = "usage"
# The other has a line of fixed length for each of the files that go next, the very next one last.
_QUEUE, _QUEUE_LINE = "queue", 112


class FileStore:
    """A file's modification time is its last use. Unfinished files and locks lie in `work/`."""

    def __init__(
        self, directory: str, max_size: int, *, read_only: bool = False, private: bool = False
    ) -> None:
        self.directory, self.max_size, self.read_only = directory, max_size, read_only
        self.root = os.path.join(directory, LAYOUT, "")
        self._work = os.path.join(self.root, "work", "")
        self._private = private
        self._next_tidy = 0.0
        self.on_eviction: Callable[[int], None] = lambda files: None

    def get(self, name: str, *, touch: bool = True) -> bytes | None:
        try:
            descriptor = os.open(self.root + name, _READ)
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            size = os.fstat(descriptor).st_size
            if size > _ALWAYS_READ and size > self.max_size:
                raise OSError(errno.EFBIG, "it is larger than max_size")
            data = os.read(descriptor, size)
            while len(data) < size and (more := os.read(descriptor, size - len(data))):
                data += more
            if touch and not self.read_only:
                try:  # noqa: SIM105 (this is the path of a hit, and `suppress` takes longer)
                    os.utime(descriptor if _CAN_TOUCH_DESCRIPTORS else self.root + name)
                except OSError:
                    pass
            return data
        finally:
            os.close(descriptor)

    def put(self, name: str, data: bytes, claim: Claim | None = None) -> None:
        self.require_room(len(data))
        if time.monotonic() >= self._next_tidy:
            self._next_tidy = time.monotonic() + _TIDY_SECONDS
            self.prepare()
            self.tidy()
        replaced = self.size_of(name) or 0
        for attempts_left in reversed(range(4)):
            try:
                if claim is None or not claim.become(self.root + name, data):
                    self._write(name, data)
                break
            except FileNotFoundError:  # The cache was cleared or tidied under us.
                if not attempts_left:
                    raise
                with contextlib.suppress(FileNotFoundError):
                    self.prepare()
        self._charge(name, max(0, _blocks(len(data)) - _blocks(replaced)))

    def extend(self, name: str, size: int, data: bytes) -> None:
        """Append to a file, if it still has this size and nobody else is at it. That is no use of it."""
        with Descriptor(self.root + name, os.O_WRONLY | os.O_APPEND) as file:
            if not try_lock(file.number) or (status := os.fstat(file.number)).st_size != size:
                return
            if os.write(file.number, data) < len(data):  # The disk is full.
                return os.ftruncate(file.number, size)
        with contextlib.suppress(PermissionError):  # It is another user's.
            os.utime(self.root + name, ns=(status.st_atime_ns, status.st_mtime_ns))
        self._charge(name, _blocks(size + len(data)) - _blocks(size))

    def require_room(self, *sizes: int) -> None:
        """Raise OSError unless files of these sizes may be written, and fit together."""
        if self.read_only:
            raise OSError(errno.EROFS, "the cache is set to be read-only")
        if (needed := BLOCK * sum(map(_blocks, sizes))) > self.max_size:
            raise OSError(errno.EFBIG, f"it takes {needed:,} bytes, and max_size is {self.max_size:,}")

    def size_of(self, name: str) -> int | None:
        try:
            return os.stat(self.root + name).st_size
        except OSError:
            return None

    def touch(self, name: str) -> None:
        if not self.read_only:
            with contextlib.suppress(OSError):
                os.utime(self.root + name)

    def append(self, name: str, data: bytes) -> int:
        """Add to one of the store's own small files, and give its new size."""
        try:
            return append(self.root + name, data, NO_LINKS)
        except FileNotFoundError:
            if not os.path.isdir(self.directory):  # Counts at exit must not bring a removed cache back.
                raise
            self.prepare()
            return append(self.root + name, data, NO_LINKS)

    def scan(self) -> list[Stored]:
        files = []
        for item in _listing(self.root, STORED_NAME):
            with contextlib.suppress(FileNotFoundError):
                status = item.stat(follow_symlinks=False)
                files.append(Stored(status.st_mtime_ns, item.name, status.st_size))
        return files

    def remove(self, names: Collection[str]) -> None:
        if names:
            self._unlink([*names, _USAGE, _QUEUE])

    def clear(self, also: Iterable[str] = ()) -> list[Stored]:
        files = self.scan()
        self._unlink([*(file.name for file in with_unused_vocabularies(files, files)), *also, _USAGE, _QUEUE])
        self.tidy()
        for folder in self._work, self.root:
            with contextlib.suppress(OSError):
                os.rmdir(folder)
        return files

    def claim(self, name: str) -> Claim:
        return Claim(f"{self._work}{name}.lock", self.prepare)

    def chore(self, name: str) -> contextlib.closing[Claim]:
        """A claim that nobody waits for. It lapses each minute, in case its holder hangs."""
        return contextlib.closing(self.claim(f"{name}.{int(time.time()) // 60}"))

    def prepare(self) -> None:
        try:
            if self._private:
                os.makedirs(self.directory, stat.S_IRWXU, exist_ok=True)
                if os.name == "posix" and os.stat(self.directory).st_mode & 0o077:
                    os.chmod(self.directory, stat.S_IRWXU)
            os.makedirs(self._work, exist_ok=True)
        except FileExistsError:  # Either a file is in the way, or the folder has just been removed again.
            if any(map(os.path.isfile, [self.directory, os.path.dirname(self._work)])):
                raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR)) from None

    def tidy(self) -> None:
        """Remove what killed processes left behind. A living one holds a lock on its work files."""
        with contextlib.suppress(OSError):
            for item in _listing(self._work, _WORK_FILE):
                with contextlib.suppress(OSError):
                    with Descriptor(item.path, os.O_RDONLY) as file:
                        free = try_lock(file.number)
                        if free is None:
                            free = time.time() - item.stat().st_mtime > _ABANDONED_SECONDS
                        if free and os.name != "nt":
                            os.unlink(item.path)
                    if free and os.name == "nt":  # Windows removes only closed files.
                        os.unlink(item.path)

    def _write(self, name: str, data: bytes) -> None:
        # No fsync: what a power cut tears fails its checksum, and is a miss.
        temporary = f"{self._work}{name}.{os.urandom(6).hex()}.tmp"
        try:
            with Descriptor(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL) as file:
                try_lock(file.number)
                file.write(data)
            os.replace(temporary, self.root + name)
        except BaseException:
            remove_quietly(temporary)
            raise

    def _unlink(self, names: Iterable[str]) -> None:
        """Remove all that can be, then raise the first error if there was one."""
        errors = []
        for name in names:
            try:
                os.unlink(self.root + name)
            except (FileNotFoundError, NotADirectoryError):
                pass
            except OSError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def _charge(self, name: str, added: int) -> None:
        try:
            used = self.append(_USAGE, bytes(added))
        except OSError:  # It may be another user's. A listing will replace it.
            remove_quietly(self.root + _USAGE)
            used = added
        # A usage file that starts with us says nothing of what was here before.
        unknown = used == added
        if not unknown and used * BLOCK <= self.max_size:
            return
        # If the directory has been removed meanwhile, there is nothing to evict.
        with self.chore("evict") as claim, contextlib.suppress(FileNotFoundError):
            if claim.is_ours and unknown:
                self._evict_by_listing(name)
            # Others write on while we hold the claim, and leave the evicting to us.
            for _ in range(3 if claim.is_ours else 0):
                excess = (self.size_of(_USAGE) or 0) - self.max_size // BLOCK
                if excess <= 0:
                    break
                if not self._evict_from_queue(excess):
                    self._evict_by_listing(name)

    def _evict_from_queue(self, excess: int) -> bool:
        """Free this many blocks. False if the queue runs out first, or no longer matches the directory."""
        freed = 0
        with contextlib.suppress(OSError), Descriptor(self.root + _QUEUE, os.O_RDWR) as file:
            queue = file.number
            while freed < excess:
                start = os.lseek(queue, -_QUEUE_LINE, os.SEEK_END)
                line = re.fullmatch(
                    rf"(\d+) ({STORED_NAME}) *\n", os.read(queue, _QUEUE_LINE).decode("latin-1")
                )
                if line is None:
                    break
                os.ftruncate(queue, start)
                status = os.lstat(self.root + line[2])
                if status.st_mtime_ns == int(line[1]):  # It has not been used since it was queued.
                    os.unlink(self.root + line[2])
                    freed += _blocks(status.st_size)
                    self.on_eviction(1)
        self._adjust_usage(-freed)
        return freed >= excess

    def _evict_by_listing(self, newest: str) -> None:
        counted = self.size_of(_USAGE) or 0
        files = self.scan()
        victims = over_bound(files, self.max_size, newest)
        self._unlink([_QUEUE, *(file.name for file in victims)])
        self.on_eviction(len(victims))
        self._adjust_usage((footprint(files) - footprint(victims)) // BLOCK - counted)
        if victims:
            queued = next_to_go(set(files).difference(victims))
            lines = [f"{file.used_ns} {file.name}".ljust(_QUEUE_LINE - 1) + "\n" for file in reversed(queued)]
            with contextlib.suppress(OSError):
                self.append(_QUEUE, "".join(lines).encode())

    def _adjust_usage(self, change: int) -> None:
        with Descriptor(self.root + _USAGE, os.O_WRONLY | os.O_CREAT) as file:
            os.ftruncate(file.number, max(0, os.fstat(file.number).st_size + change))


def _blocks(size: int) -> int:
    return -(-size // BLOCK)


def append(path: str, data: bytes, flags: int = 0) -> int:
    """Add to a file in one write, which other processes' writes do not split, and give its new size."""
    descriptor = os.open(path, _APPEND | flags, 0o666)
    try:
        if os.write(descriptor, data) < len(data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return os.fstat(descriptor).st_size
    finally:
        os.close(descriptor)


def _listing(folder: str, pattern: str) -> Iterator[os.DirEntry[str]]:
    is_ours = re.compile(pattern).fullmatch
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as items:
        yield from (item for item in items if is_ours(item.name) and not item.is_dir(follow_symlinks=False))
