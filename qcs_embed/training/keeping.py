"""Training can take minutes, so no later failure may lose its model."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from qcs_embed import modelfile
from qcs_embed.model import Model


@contextmanager
def keeping(out: Path) -> Iterator[Callable[[Model], None]]:
    """Holds a trained model in a file beside `out`, until the block has succeeded."""
    beside, copies = out.resolve().parent, list[Path]()

    def keep(model: Model) -> None:
        folder = beside if os.access(beside, os.W_OK) else Path(tempfile.gettempdir())
        if not copies:
            copies.append(folder / f"{out.resolve().stem}-{model.id[:8]}.qcs")
        try:
            modelfile.save(model, copies[0])
        except OSError:  # That disk is full; another may not be.
            copies[0] = Path(tempfile.gettempdir(), copies[0].name)
            modelfile.save(model, copies[0])

    try:
        yield keep
    except BaseException as error:
        for path in filter(Path.exists, copies):
            error.add_note(f"The trained model is kept as {path}. Export that, with no need to train again.")
        raise
    for path in copies:
        path.unlink()
