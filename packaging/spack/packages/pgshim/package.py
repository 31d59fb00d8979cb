"""The Spack recipe. docs/install.md says how to use it."""

import os
from typing import List

from spack.package import *


class Pgshim(AutotoolsPackage):
    """A preload that makes the collectives of unchanged MPI programs faster."""

    url = f"file://{os.getcwd()}/pgshim-0.2.0.tar.gz"
    manual_download = True

    license("MIT")

    version("0.2.0")

    variant("verbs", default=True, description="The RDMA engine, for InfiniBand and RoCE")
    variant("cuda", default=False, description="NVIDIA GPUs and NCCL")
    variant("rocm", default=False, description="AMD GPUs and RCCL")

    depends_on("c", type="build")
    depends_on("autoconf", type="build")
    depends_on("automake@1.16:", type="build")
    depends_on("libtool", type="build")
    depends_on("mpi")
    depends_on("jansson")
    depends_on("rdma-core", when="+verbs")
    depends_on("cuda", when="+cuda")
    depends_on("nccl", when="+cuda")
    depends_on("hip@5.5:", when="+rocm")
    depends_on("rccl@5.5:", when="+rocm")
    depends_on("cmocka", type="test")
    depends_on("jq", type="test")

    def configure_args(self) -> List[str]:
        # Some MPIs keep their wrappers deeper than the prefix of their package.
        mpi_prefix = os.path.dirname(os.path.dirname(self.spec["mpi"].mpicc))
        args = [f"--with-mpi={mpi_prefix}", f"--with-jansson={self.spec['jansson'].prefix}"]
        for option, package, spec in [
            ("verbs", "rdma-core", "+verbs"),
            ("cuda", "cuda", "+cuda"),
            ("nccl", "nccl", "+cuda"),
            ("hip", "hip", "+rocm"),
        ]:
            if self.spec.satisfies(spec):
                args.append(f"--with-{option}={self.spec[package].prefix}")
            else:
                args.append(f"--without-{option}")
        return args
