"""A `dotprof record` in the background."""

import signal

from .folded import Folded
from .process import Process

OUTPUT = "profile.folded"
STARTED = "Recording"


class Recording(Process):
    """Runs in `folder`, so that is where relative -o names end up."""

    def stop(self) -> "Recording":
        """Presses Ctrl-C, and expects success."""
        self.signal(signal.SIGINT)
        return self.finish()

    def finish(self) -> "Recording":
        """Waits for it to end by itself, and expects success."""
        assert self.wait() == 0, self.log()
        return self

    def profile(self, profile_type: str = "") -> Folded:
        """The result. The type is needed where several were recorded."""
        one_of_several = self.folder / OUTPUT.replace(".", f".{profile_type}.")
        return Folded.read(one_of_several if one_of_several.exists() else self.folder / OUTPUT)
