"""Where a case's running statistics wait between samples: in memory or, if too large, on disk."""

import pickle
import tempfile
import threading
import weakref

from howsure.segmentation.moments import Moments

IN_MEMORY = 2**26  # voxels × regions, at 16 to 36 bytes each. A BraTS subject has 27 million.


class Shelf:
    """The Moments of each slab, for any thread. One that has been changed must be put back."""

    def __init__(self, on_disk: bool, largest: int) -> None:
        """`largest` is a slab's voxels × regions."""
        self._held: dict[int, Moments] = {}
        self._room = 64 * largest + 2**16  # more than any can fill. Gaps cost nothing
        self._file = tempfile.TemporaryFile() if on_disk else None  # noqa: SIM115
        self._turn = threading.Lock()
        if self._file:
            weakref.finalize(self, self._file.close)

    def __setitem__(self, index: int, moments: Moments) -> None:
        if self._file is None:
            self._held[index] = moments
            return
        with self._turn:
            self._file.seek(index * self._room)
            pickle.dump(moments, self._file)

    def __getitem__(self, index: int) -> Moments:
        if self._file is None:
            return self._held[index]
        with self._turn:
            self._file.seek(index * self._room)
            return pickle.load(self._file)  # from a nameless file that only this process has open
