"""A tqdm progress bar that starts no helper process."""

import threading

from tqdm import tqdm


class ProgressBar(tqdm):
    """tqdm's default lock is a multiprocessing semaphore, which needs a resource tracker process.

    Stopping a run kills that process with the jobs, and Python then warns of leaked resources.
    """


ProgressBar.set_lock(threading.RLock())
