"""A Peer's process: it answers each pickled call on standard input."""

import os
import pickle
import sys

with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as results:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a library prints must not mix with the results
    while sys.stdin.buffer.peek():
        function, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(function(*arguments), results)
        results.flush()
