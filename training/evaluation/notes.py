"""What a command warns of, kept so that its report can say the same."""

from runtime.commands import cli


class Notes(list[str]):
    """Call it with "note: ..." or "warning: ...". Each is printed once, and kept as a sentence."""

    def __call__(self, line: str) -> None:
        text = line.removeprefix("note: ").removeprefix("warning: ")
        first, space, rest = text.partition(" ")
        # It may open with a file's name, whose case matters.
        sentence = f"{first.capitalize() if first.isalpha() else first}{space}{rest}."
        if sentence not in self:
            self.append(sentence)
            cli.notice(line)
