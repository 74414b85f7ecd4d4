"""Makes a kernel of Conrod's read one element past the end of a tensor, which memcheck must report.

Its argument is the tensor's length.
"""

import sys

from c_api import Options, ask, build, call, make, sized, sizes, tensor
from small_models import floats, parse

length = int(sys.argv[1])
engine = build(parse("(float[n] x) => (float[n] y) { y = Neg(x) }"), sized(Options, device=b"cuda"))
first, second = make("context_create", engine), make("context_create", engine)
x = floats(length)
call("context_set_input", first, b"x", tensor(x))
call("context_enqueue", first, None)
on_the_card = ask("context_get_output", first, b"y")
on_the_card.shape = sizes([length + 1])
call("context_set_input", second, b"x", on_the_card)
call("context_run", second)
