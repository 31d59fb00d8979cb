"""Fills the wheel by configure and make, which take CC, CPPFLAGS and the like from the environment."""

import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any, Dict

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Autotools(BuildHookInterface):  # type: ignore[type-arg]
    """Gives pip the layout of a prefix, in which the command and the library find their files."""

    def initialize(self, version: str, build_data: Dict[str, Any]) -> None:
        source = Path(self.root)
        self.scratch = tempfile.TemporaryDirectory()
        build = Path(self.scratch.name)
        jobs = os.environ.get("JOBS") or len(os.sched_getaffinity(0))

        if not (source / "configure").exists():
            subprocess.run([source / "autogen.sh"], check=True)
        subprocess.run([source / "configure", "--quiet", "--with-jansson"], cwd=build, check=True)
        subprocess.run(["make", "-s", f"-j{jobs}", "pgshim", "libpgshim.la"], cwd=build, check=True)

        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
        build_data["shared_scripts"] = {str(build / "pgshim"): "pgshim"}
        build_data["shared_data"] = {
            str(build / ".libs/libpgshim.so"): "lib/libpgshim.so",
            "man/pgshim.1": "share/man/man1/pgshim.1",
            **{str(page): f"share/man/man5/{page.name}" for page in source.glob("man/*.5")},
        }

    def finalize(self, version: str, build_data: Dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
