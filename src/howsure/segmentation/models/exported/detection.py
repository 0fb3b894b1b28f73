"""Recognising an archive by its content. This runs at every start, so it has no torch."""

import zipfile

from howsure.files import StrPath


def is_export_archive(path: StrPath) -> bool:
    """Whether `torch.export.save` wrote the file, whatever its extension."""
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("/archive_format") for name in archive.namelist())
    except (OSError, zipfile.BadZipFile):  # the loader of weights reports these
        return False
