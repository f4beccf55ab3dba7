"""python -m runtime.serve"""

from .commands.cli import run
from .service.command import main

if __name__ == "__main__":
    run(main)
