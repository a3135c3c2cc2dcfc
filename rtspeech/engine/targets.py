"""What a kernel is compiled for: a processor, and the switches that change the code."""

import functools
import os
from typing import Any, NamedTuple

import llvmlite.binding as llvm


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str = ""
    fastmath: bool = True
    boundscheck: bool = False
    is_far: bool = False  # its code and constants may be loaded over 2 GB apart, as LLVM's x86 loader can put them

    def machine(self) -> Any:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        target = llvm.Target.from_triple(self.triple)
        reloc, codemodel = ("static", "large") if self.is_far else ("pic", "small")
        return target.create_target_machine(self.cpu, self.features, opt=3, reloc=reloc, codemodel=codemodel)


@functools.cache
def host() -> Target:
    """This machine. RTSPEECH_FASTMATH=0 and RTSPEECH_BOUNDSCHECK=1 are for tests and debugging."""
    return Target(
        llvm.get_process_triple(),
        llvm.get_host_cpu_name(),
        llvm.get_host_cpu_features().flatten(),
        fastmath=os.environ.get("RTSPEECH_FASTMATH") != "0",
        boundscheck=os.environ.get("RTSPEECH_BOUNDSCHECK") == "1",
        is_far=llvm.get_process_triple().startswith("x86_64"),
    )
