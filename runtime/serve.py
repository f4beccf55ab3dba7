"""python -m runtime.serve"""

from .commands.hangups import ignore_hangups

if __name__ == "__main__":
    ignore_hangups()  # Before the slow imports.

from .commands.cli import run
from .service.command import main

if __name__ == "__main__":
    run(main)
