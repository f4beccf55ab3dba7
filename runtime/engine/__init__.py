"""A model file and its session: a trip in, an answer out."""

from .compiled import use_build

LOOP = "compiled" if use_build() else "uncompiled"
