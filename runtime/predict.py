"""python -m runtime.predict"""

from .commands.cli import run
from .commands.predict import main

if __name__ == "__main__":
    run(main)
