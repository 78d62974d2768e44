"""Game-independent utilities: input validation, file storage, seeds and text formatting."""

from . import checks, files
from .checks import (
    BadValue,
    Number,
    Schema,
    WholeNumber,
    check_function,
    integer_array,
    short_repr,
    unknown_name_message,
    whole_number,
)
from .files import (
    AnyPath,
    Arrays,
    arrays_with_prefix,
    check_format,
    checksum,
    decode_text,
    os_errors_with_path,
    pack_arrays,
    partial_path,
    pop_checksum,
    read_arrays,
    user_path,
    with_checksum,
    write_atomically,
)
from .seeds import Seed, check_seed, check_seeds, resolve_seed
from .text import format_count, format_list
from .view import View
