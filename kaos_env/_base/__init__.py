"""What knows no game: checks of input, stored files, seeds and small pieces of English."""

from . import checks, files
from .checks import BadValue, Number, Schema, Whole, brief, integer_array, unknown, whole_number
from .files import (
    AnyPath,
    Arrays,
    check_format,
    checksum,
    decode_text,
    errors_naming,
    pack_arrays,
    partial_path,
    pop_checksum,
    read_arrays,
    section,
    user_path,
    with_checksum,
    write_atomically,
)
from .seeds import Seed, check_seed, check_seeds, fixed_seed
from .view import View
from .words import counted, listed
